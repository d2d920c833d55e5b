import { parseChoice, TAKEOVERS } from '../../../shared/model/terms';
import { formatDuration, formatUsd } from '../../../shared/text/quantities';
import { describeAge } from '../../../shared/view/describe';
import { withObstacles } from '../../engine/handoff/plan';
import { type AutoStatus, autoStatus, NIGHT_MS, offerAuto, turnAutoOff, turnAutoOn } from '../../guard/auto';
import type { Context } from '../context';
import type { HandoffFlags } from '../flags';
import { askText, canAsk, requireYes } from '../questions';
import { requestOf } from '../request';
import { showPreview } from '../show';
import { print, printTable, tell, warn } from '../terminal';

function showStatus(status: AutoStatus): void {
  const { on, host, takeover, autoReturn, deadlineSeconds, budgetUsd } = status;
  print([status.safeToClose ? 'green' : 'yellow', status.answer]);
  if (status.fix) print(['cyan', status.fix]);
  if (!on) return print(`Automatic handoff is off in ${status.repo}. \`lidhop auto on\` turns it on.`);
  const terms = [
    `to ${host ?? ''} on ${takeover === 'sleep' ? 'sleep' : 'sleep or silence'}`,
    `deadline ${formatDuration((deadlineSeconds ?? 0) * 1000)}`,
    `budget ${budgetUsd === null ? 'none' : formatUsd(budgetUsd)}`,
    ...(autoReturn ? ['returns by itself'] : []),
  ];
  print(`Automatic handoff is on in ${status.repo}: ${terms.join(', ')}.`);
  printTable(
    status.sessions.map(({ sessionId, state, detail, checkpointAt, standbyUsd }) => [
      `  ${sessionId.slice(0, 8)}…${sessionId.slice(-4)}`,
      state,
      [
        detail,
        checkpointAt && `checkpoint ${describeAge(checkpointAt, Date.now())}`,
        standbyUsd > 0 && `standby ${formatUsd(standbyUsd)}`,
      ]
        .filter(Boolean)
        .join('; '),
    ]),
  );
  for (const { path, reason } of status.sessions[0]?.staysBehind ?? []) warn(`${path} stays behind: ${reason}`, print);
  for (const warning of [...status.warnings, ...status.sessions.flatMap(({ warnings }) => warnings)])
    warn(warning, print);
  if (!status.guardRunning) warn('Nothing is protected until the Lidhop app or `lidhop guard` runs.', print);
}

export async function status(context: Context): Promise<void> {
  context.output(await autoStatus(context.engine, context.cwd), showStatus);
}

async function report(context: Context, warnings: string[]): Promise<void> {
  warnings.forEach((text) => warn(text));
  const now = await autoStatus(context.engine, context.cwd);
  context.output({ ...now, warnings: [...warnings, ...now.warnings] }, () => showStatus(now));
}

export async function on(
  context: Context,
  flags: HandoffFlags & { takeover?: string; autoReturn?: boolean },
): Promise<void> {
  const takeover =
    flags.takeover === undefined ? undefined : parseChoice(TAKEOVERS, 'kind of takeover', flags.takeover);
  const mayAsk = canAsk() && !flags.yes && !flags.dryRun && !(await autoStatus(context.engine, context.cwd)).on;
  const question = 'How long may the agent work on its own? A night is';
  const deadline =
    flags.deadline ??
    (mayAsk ? await askText(`${question} ${formatDuration(NIGHT_MS)}.`, formatDuration(NIGHT_MS)) : undefined);
  const request = { ...requestOf(context, { ...flags, deadline }), takeover, autoReturn: flags.autoReturn };
  const { notes, consent, ...dryRun } = await offerAuto(context.engine, request);
  const preview = withObstacles(dryRun);
  const show = (printer: typeof print): void => {
    showPreview(preview, printer, flags.dryRun ?? false);
    printer();
    for (const note of notes) printer(note);
  };
  if (flags.dryRun) return context.output({ ...preview, notes }, () => show(print));
  show(tell);
  await requireYes('Turn automatic handoff on?', flags.yes);
  await report(context, await turnAutoOn(context.engine, consent));
}

export async function off(context: Context): Promise<void> {
  await report(context, await turnAutoOff(context.engine, context.cwd));
}
