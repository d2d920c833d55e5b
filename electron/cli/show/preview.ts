import { AGENT_TITLES } from '../../../shared/model/agents';
import { plainLine } from '../../../shared/text/plain-text';
import { formatBytes, formatDuration, formatUsd, listSome, plural } from '../../../shared/text/quantities';
import { describeMostCost, describeNetwork, describeSize } from '../../../shared/view/describe';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import {
  describeMissingVariables,
  describePrograms,
  hasMissingProgram,
  INSTALL_FIX,
  nameOfItem,
  summarizeCarried,
  titleOfItem,
} from '../../../shared/view/setup-text';
import { describePushTarget } from '../../../shared/view/push-view';
import { type Printer, printTable, warn } from '../terminal';
import { factRows, showChanges, showSome } from './lists';

const MOST_LISTED = 25;

const describePatience = (seconds: number | null): string =>
  seconds === null
    ? 'waits until you answer'
    : `waits ${formatDuration(seconds * 1000)} for your answer, and then the agent decides`;

function showCarried({ carried }: HandoffPreview, printer: Printer, isComplete: boolean): void {
  if (carried.length === 0) return;
  printer(`  The agent’s set-up: ${plainLine(summarizeCarried(carried))}`);
  if (isComplete) for (const item of carried) printer(['dim', `    ${plainLine(nameOfItem(item))}`]);
}

function showGaps(
  { gaps, programs, missingVariables, sessions }: HandoffPreview,
  printer: Printer,
  most: number,
): void {
  const lacksProgram = hasMissingProgram(programs);
  if (gaps.length === 0 && !lacksProgram && missingVariables.length === 0) return;
  printer(['bold', 'Won’t be there']);
  showSome(gaps, printer, most, (gap) => {
    const fix = gap.fix ? ` ${plainLine(gap.fix)}` : '';
    printer(['yellow', gap.isRule ? '  ! ' : '  '], plainLine(`${titleOfItem(gap)}: ${gap.reason}.`), ['cyan', fix]);
  });
  if (lacksProgram) printer(`  ${describePrograms(programs, sessions.length) ?? ''} `, ['cyan', INSTALL_FIX]);
  for (const sentence of describeMissingVariables(missingVariables, most)) printer(`  ${plainLine(sentence)}`);
}

/** Long lists are shortened unless `isComplete`. */
export function showPreview(preview: HandoffPreview, printer: Printer, isComplete: boolean): void {
  const { moves, staysBehind, sessionId, userFiles } = preview;
  const most = isComplete ? Infinity : MOST_LISTED;
  for (const { agent, sessionId: id, activity, question } of preview.sessions) {
    const session = id
      ? `session ${id}${activity && preview.isLive ? ' (live; it is ended here)' : ''}`
      : 'in a new session';
    printer(['bold', `${AGENT_TITLES[agent]} ${session}`]);
    if (question) printer(`  It goes on waiting for your answer: ${plainLine(question.text).slice(0, 200)}`);
  }
  printer(
    plainLine(
      `${preview.repo}${preview.hasHistory ? ` on ${preview.branch ?? 'a detached HEAD'}` : ''} → ${preview.host ?? 'no host yet'}`,
    ),
    '\n',
  );

  const what = preview.hasHistory
    ? `the history of your branches and tags, and ${plural(moves.length, 'uncommitted change')}`
    : `this folder, with ${plural(moves.length, 'file')}`;
  printer(['bold', 'Moves'], ` (about ${formatBytes(preview.bytes)}): ${what}`);
  showChanges(moves, printer, most);
  if (sessionId)
    printer(
      `  The conversation${preview.sessions.length > 1 ? 's' : ''}, in ${plural(preview.sessionFiles.length, 'file')}`,
    );
  if (userFiles.length > 0)
    printer(`  Your own files: ${listSome(userFiles.map(plainLine), isComplete ? Infinity : 5)}`);
  if (preview.variables.length > 0) printer(`  Variables: ${preview.variables.join(', ')}`);
  showCarried(preview, printer, isComplete);
  if (staysBehind.length > 0) printer(['bold', 'Stays behind']);
  showSome(staysBehind, printer, most, ({ path, reason }) => printer(`  ${plainLine(path)}  `, ['dim', reason]));
  showGaps(preview, printer, most);

  printer(['bold', 'In the sandbox']);
  const budget = preview.budgetUsd === null ? 'none' : formatUsd(preview.budgetUsd);
  const limits = `deadline ${formatDuration(preview.deadlineSeconds * 1000)}, budget ${budget}, size ${describeSize(preview.size, preview.sizeEnforced)}`;
  printTable(
    factRows([
      ['approvals', preview.approvals],
      ['a choice', describePatience(preview.patienceSeconds)],
      ['notifies', preview.notifies.join(', ') || 'nobody. `lidhop notify add ntfy` reaches your phone.'],
      ['limits', limits],
      ['cost', describeMostCost({ ...preview, deadlineMs: preview.deadlineSeconds * 1000 })],
      ['network', describeNetwork(preview.network)],
      ['may push', preview.hasHistory && describePushTarget(preview.push)],
      ['set-up', preview.setup],
      ['programs', !hasMissingProgram(preview.programs) && describePrograms(preview.programs, preview.sessions.length)],
    ]),
    printer,
  );
  printer();
  for (const warning of preview.warnings) warn(warning, printer);
}

/** A few lines that name all that moves, stays or is missing, for where the user hasn't asked for the details. */
export function showBriefPreview(preview: HandoffPreview, printer: Printer): void {
  const { moves, staysBehind, carried, gaps, programs, missingVariables, variables, userFiles, network, push } =
    preview;
  const moving = [
    'the conversation',
    preview.hasHistory
      ? `the repo’s history, ${plural(moves.length, 'uncommitted change')}`
      : plural(moves.length, 'file'),
    userFiles.length > 0 && `${plural(userFiles.length, 'file')} of your own`,
    carried.length > 0 && summarizeCarried(carried),
    variables.length > 0 && `the variables ${variables.join(', ')}`,
  ];
  const missing = [
    ...gaps.map(nameOfItem),
    ...programs.filter(({ status }) => status === 'missing').map(({ name }) => `the program ${name}`),
    ...missingVariables.map(({ name }) => `the variable ${name}`),
  ];
  printTable(
    factRows([
      ['moves', `${moving.filter(Boolean).join(', ')} (about ${formatBytes(preview.bytes)})`],
      ['stays behind', listSome(staysBehind.map(({ path }) => path))],
      ['won’t be there', listSome(missing)],
      ['network', describeNetwork(network)],
      ['may push', push && describePushTarget(push)],
    ]),
    printer,
  );
  for (const warning of preview.warnings) warn(warning, printer);
}
