import { AGENT_TITLES } from '../../../shared/model/agents';
import { plainLine } from '../../../shared/text/plain-text';
import { formatDuration, formatUsd } from '../../../shared/text/quantities';
import { describeAge, shortSessionId } from '../../../shared/view/short-forms';
import type { AutoStatus } from '../../engine';
import { hasShellInit, shellInitLine, usersShell } from '../../system/shell-profile';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, type HandoffFlags, handoffFlags, promptFlag, yesFlag } from '../flags';
import { askText, canAsk } from '../questions';
import { print, printNote, printTable, warn } from '../terminal';

function showThisRepo(status: AutoStatus): void {
  const { on, host, takeover, autoReturn, deadlineSeconds, budgetUsd } = status;
  if (status.refusal) return print(plainLine(status.refusal));
  if (!on) return print(`Automatic handoff is off in ${status.repo}. \`lidhop auto on\` turns it on.`);
  const terms = [
    `to ${host ?? ''} on ${takeover === 'sleep' ? 'sleep' : 'sleep or silence'}`,
    `deadline ${formatDuration((deadlineSeconds ?? 0) * 1000)}`,
    `budget ${budgetUsd === null ? 'none' : formatUsd(budgetUsd)}`,
    ...(autoReturn ? ['returns by itself'] : []),
  ];
  print(`Automatic handoff is on in ${status.repo}: ${terms.join(', ')}.`);
  printTable(
    status.sessions
      .filter(({ state }) => state !== 'unprotected')
      .map(({ sessionId, state, detail, checkpointAt, standbyUsd }) => [
        `  ${shortSessionId(sessionId)}`,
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
  for (const warning of new Set([...status.warnings, ...status.sessions.flatMap(({ warnings }) => warnings)]))
    warn(warning, print);
  if (!status.guardRunning) warn('Nothing is protected until the Lidhop app or `lidhop guard` runs.', print);
}

function showAutoStatus(status: AutoStatus): void {
  print([status.safeToClose ? 'green' : 'yellow', status.answer]);
  if (status.fix) print(['cyan', status.fix]);
  showThisRepo(status);
  if (status.unprotected.length > 0) print(['bold', 'Not protected']);
  for (const { agent, sessionId, activity, repo, detail, fix } of status.unprotected) {
    print(plainLine(`  ${shortSessionId(sessionId)}  ${AGENT_TITLES[agent]}, ${activity ?? 'idle'} in ${repo}`));
    print(`    ${plainLine(detail)} `, ['cyan', plainLine(fix ?? '')]);
  }
}

/** `changeWarnings` are those from turning automatic handoff on or off just now. */
async function outputStatus(context: Context, changeWarnings: string[] = []): Promise<void> {
  const { autoStatus } = await import('../../engine');
  for (const warning of changeWarnings) warn(warning);
  const status = await autoStatus(context.engine, context.cwd);
  context.output({ ...status, warnings: [...changeWarnings, ...status.warnings] }, () => showAutoStatus(status));
}

async function showShellTip(): Promise<void> {
  const shell = usersShell() ?? 'zsh';
  if (!(await hasShellInit(shell)))
    printNote(['dim', `To have this terminal follow the session and reopen it, add to ${shellInitLine(shell)}`]);
}

/** Asks only when automatic handoff is being turned on, not when its terms are being changed. */
async function askForDeadline(context: Context, flags: HandoffFlags): Promise<string | undefined> {
  const { autoStatus, NIGHT_MS } = await import('../../engine');
  if (!canAsk() || flags.yes || flags.dryRun || (await autoStatus(context.engine, context.cwd)).on) return undefined;
  const night = formatDuration(NIGHT_MS);
  return askText(`How long may the agent work on its own? A night is ${night}.`, night);
}

const on: CommandDefinition = {
  syntax: 'on',
  description: 'turn it on for this repo and its worktrees, or change its terms',
  flags: [
    ...handoffFlags('10h'),
    flag('--agent <name>', 'preview this agent’s session; every agent’s is protected'),
    flag('--session <id>', 'preview this session'),
    promptFlag('the instruction that the agent gets when it has moved'),
    flag('--takeover <when>', 'silence (default): also when the laptop is not heard from; sleep: only when it says so'),
    flag('--auto-return', 'bring finished work home by itself, if it merges with no conflict'),
    flag('--details', 'list everything that you would agree to, and then ask'),
  ],
  async run(context, flags: HandoffFlags & { takeover?: string; autoReturn?: boolean; details?: boolean }) {
    const { parseChoice, TAKEOVERS } = await import('../../../shared/model/terms');
    const { offerAuto, turnAutoOn, withObstacles } = await import('../../engine');
    const { handoffRequestOf } = await import('../handoff-request');
    const { showAutoOffer } = await import('../show/auto-offer');
    const { requireYesToRules } = await import('../confirm-rules');
    const takeover =
      flags.takeover === undefined ? undefined : parseChoice(TAKEOVERS, 'kind of takeover', flags.takeover);
    const deadline = flags.deadline ?? (await askForDeadline(context, flags));
    const request = { ...handoffRequestOf(context, { ...flags, deadline }), takeover, autoReturn: flags.autoReturn };
    const { notes, consent, ...dryRun } = await offerAuto(context.engine, request);
    const preview = withObstacles(dryRun);
    if (flags.dryRun)
      return context.output({ ...preview, notes: [...notes.main, ...notes.more] }, () =>
        showAutoOffer(preview, notes, print, true),
      );
    showAutoOffer(preview, notes, printNote, flags.details ?? false);
    if (!flags.details) printNote(['dim', '`lidhop auto on --details` lists everything.']);
    await requireYesToRules('Turn automatic handoff on', preview.gaps, flags.yes);
    await outputStatus(context, await turnAutoOn(context.engine, consent));
    if (!context.wantsJson) await showShellTip();
  },
};

const off: CommandDefinition = {
  syntax: 'off',
  description: 'turn it off, and remove the standby',
  flags: [yesFlag()],
  async run(context) {
    const { turnAutoOff } = await import('../../engine');
    await outputStatus(context, await turnAutoOff(context.engine, context.cwd));
  },
};

const status: CommandDefinition = {
  syntax: 'status',
  description: 'say whether the lid can be closed',
  run: (context) => outputStatus(context),
};

export const auto: CommandDefinition = {
  syntax: 'auto',
  description: 'hand off by itself when the lid closes',
  subcommands: [on, off, status],
  examples: ['auto on --deadline 8h --auto-return', 'auto status'],
};
