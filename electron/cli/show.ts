import { AGENT_TITLES } from '../../shared/model/agents';
import { describeLeftovers } from '../../shared/model/leftovers';
import { formatAllowRule } from '../../shared/model/network-policy';
import type { FileChange } from '../../shared/model/tree';
import type { Check } from '../../shared/protocol/calls';
import { plainLine } from '../../shared/text/plain-text';
import { formatBytes, formatDuration, formatUsd, listSome, plural } from '../../shared/text/quantities';
import {
  describeAge,
  describeCost,
  describeMostCost,
  describeNetwork,
  describeRetry,
  describeSize,
  describeState,
  describeTimeLeft,
  describeVm,
  isUnfinished,
} from '../../shared/view/describe';
import type { Colour } from '../../shared/view/log-text';
import type { Preview, SandboxView } from '../../shared/view/views';
import { print, type Printer, printTable, warn } from './terminal';

const CHANGE_MARKS: Record<FileChange['change'], [Colour, string]> = {
  added: ['green', '  A '],
  modified: ['yellow', '  M '],
  deleted: ['red', '  D '],
};
const CHECK_MARKS: Record<Check['status'], [Colour, string]> = {
  ok: ['green', '  ✓ '],
  warn: ['yellow', '  ! '],
  fail: ['red', '  ✗ '],
};
const MOST_LISTED = 25;

function showSome<T>(items: readonly T[], printer: Printer, most: number, show: (item: T) => void): void {
  items.slice(0, most).forEach(show);
  if (items.length > most) printer(['dim', `  and ${items.length - most} more (--dry-run lists all)`]);
}

export function showChanges(files: readonly FileChange[], printer: Printer = print, most = Infinity): void {
  showSome(files, printer, most, ({ path, change }) => printer(CHANGE_MARKS[change], plainLine(path)));
}

export function showChecks(checks: readonly Check[], printer: Printer = print): void {
  for (const { name, status, detail, fix } of checks) {
    printer(CHECK_MARKS[status], name.padEnd(11), detail);
    if (fix) printer(' '.repeat(15), ['cyan', `fix: ${fix}`]);
  }
}

const facts = (rows: [string, string | null | false][]): string[][] =>
  rows.flatMap(([name, value]) => (value ? [[`  ${name}`, value]] : []));

export function showPreview(preview: Preview, printer: Printer, isComplete: boolean): void {
  const { moves, staysBehind, sessionId, userFiles } = preview;
  const most = isComplete ? Infinity : MOST_LISTED;
  const session = sessionId
    ? `session ${sessionId}${preview.isLive ? ' (live; it is ended here)' : ''}`
    : 'in a new session';
  printer(['bold', `${AGENT_TITLES[preview.agent]} ${session}`]);
  printer(
    plainLine(`${preview.repo} on ${preview.branch ?? 'a detached HEAD'} → ${preview.host ?? 'no host yet'}`),
    '\n',
  );

  printer(
    ['bold', 'Moves'],
    ` (about ${formatBytes(preview.bytes)}): the history of your branches and tags, and ${plural(moves.length, 'uncommitted change')}`,
  );
  showChanges(moves, printer, most);
  if (sessionId) printer(`  The conversation, in ${plural(preview.sessionFiles.length, 'file')}`);
  if (userFiles.length > 0)
    printer(`  Your own files: ${listSome(userFiles.map(plainLine), isComplete ? Infinity : 5)}`);
  if (preview.variables.length > 0) printer(`  Variables: ${preview.variables.join(', ')}`);
  if (staysBehind.length > 0) printer(['bold', 'Stays behind']);
  showSome(staysBehind, printer, most, ({ path, reason }) => printer(`  ${plainLine(path)}  `, ['dim', reason]));

  printer(['bold', 'In the sandbox']);
  const budget = preview.budgetUsd === null ? 'none' : formatUsd(preview.budgetUsd);
  const limits = `deadline ${formatDuration(preview.deadlineSeconds * 1000)}, budget ${budget}, size ${describeSize(preview.size, preview.sizeEnforced)}`;
  printTable(
    facts([
      ['approvals', preview.approvals],
      ['limits', limits],
      ['cost', describeMostCost({ ...preview, deadlineMs: preview.deadlineSeconds * 1000 })],
      ['network', describeNetwork(preview.network)],
      ['set-up', preview.setup],
    ]),
    printer,
  );
  printer();
  for (const warning of preview.warnings) warn(warning, printer);
}

function nextStep(view: SandboxView): string | undefined {
  const { id, state, agentState } = view;
  if (view.partlyHome)
    return `The rest is home. Try again with \`lidhop back ${id}\`, or give these up with \`lidhop rm ${id} --force\`.`;
  if (view.work === 'fetched') return `The work is fetched but not applied: lidhop back ${id} --merge`;
  if (view.outdated && !view.handedOff)
    return `It may have taken the session over. \`lidhop back ${id}\` settles that.`;
  if (view.automatic && !view.handedOff) return 'This is a standby. The session is still on this computer.';
  if (view.work === 'home') return undefined;
  if (view.returnedTo)
    return `${view.returnedTo} has brought this session back. Don’t resume it here; \`lidhop rm ${id}\` lets it go.`;
  if (state === 'lost')
    return `Continue with \`lidhop recover ${id}\`, or take the last checkpoint with \`lidhop back ${id}\`.`;
  const home = `home with \`lidhop back ${id}\`.`;
  if (state === 'paused') return `Go on with \`lidhop resume ${id}\`.`;
  if (view.cutOff) return `Go on with \`lidhop resume ${id}\`. The app or the guard does that by itself.`;
  if (isUnfinished(view)) {
    const raise = view.stopReason === 'budget' ? `\`lidhop extend ${id} --budget USD\` and ` : '';
    return `Go on with ${raise}\`lidhop resume ${id}\`.`;
  }
  if (agentState === 'waiting') return `Answer it with \`lidhop attach ${id}\`, or bring it ${home}`;
  return agentState === 'working' ? `Watch with \`lidhop logs ${id} -f\`. Bring it ${home}` : `Bring it ${home}`;
}

export function showSandbox(view: SandboxView): void {
  const now = Date.now();
  const left = describeTimeLeft(view, now);
  const isolated = view.isolation !== 'none';
  print(['bold', view.id], `  ${describeState(view, now)}, agent ${view.agentState}`);
  printTable(
    facts([
      [
        'repo',
        `${view.repo}${view.branch ? ` (${view.branch})` : ''}${view.startedBy ? `, from ${view.startedBy}` : ''}`,
      ],
      ['agent', `${AGENT_TITLES[view.agent]} ${view.sessionId ?? ''}`],
      ['host', `${view.host}, ${describeSize(view.size, view.sizeEnforced)}`],
      ['network', isolated ? describeNetwork(view.network) : 'the host’s own (not isolated)'],
      [
        'denied',
        listSome(
          view.denied.map((denial) => `${formatAllowRule(denial)} (${denial.count}×)`),
          10,
        ),
      ],
      ['deadline', left && view.deadline && `in ${left} (${new Date(view.deadline).toLocaleString()})`],
      [
        'cost',
        `${describeCost(view)} (compute ${formatUsd(view.cost.computeUsd)}, tokens ${formatUsd(view.cost.tokensUsd)}${view.cost.estimated ? ', estimated' : ''})`,
      ],
      ['VM', describeVm(view)],
      ['checkpoint', view.checkpointAt && describeAge(view.checkpointAt, now)],
      ['history', view.historyPending && view.work === 'away' && 'not there yet, so the repo is shallow'],
      ['last step', view.lastStep],
      ['queued', view.queued > 0 && plural(view.queued, 'instruction')],
    ]),
  );
  const setupFailure =
    view.setup?.ok === false &&
    `The set-up failed, and the agent was told:\n${view.setup.output.split('\n').slice(-12).join('\n')}`;
  const checkpointFailure = view.checkpointError && `Checkpoints are failing: ${view.checkpointError}`;
  const leftovers = describeLeftovers(
    view.id,
    view.leftInSandbox.filter(({ reason }) => reason !== 'not-saved'),
  );
  for (const note of [
    view.unreachableBecause,
    view.detail,
    describeRetry(view, now),
    setupFailure,
    checkpointFailure,
    ...leftovers,
  ])
    if (note) warn(note, print);
  if (view.denied.length > 0 && view.work === 'away')
    print(['dim', `Allow a host with \`lidhop network ${view.id} --allow HOST\`.`]);
  const next = nextStep(view);
  if (next) print(['dim', next]);
}
