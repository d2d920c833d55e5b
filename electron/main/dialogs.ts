import { clipboard, dialog, Notification } from 'electron';
import { describeNetwork } from '../../shared/describe';
import { reportOf } from '../../shared/errors';
import { plainLine, plainText } from '../../shared/plain-text';
import { formatBytes, formatDuration, formatUsd, listSome, plural } from '../../shared/quantities';
import { baseName } from '../../shared/repo-path';
import { AGENT_TITLES } from '../../shared/spec';
import type { Preview, ReturnResult } from '../../shared/views';

const paths = (files: readonly { path: string }[]): string =>
  listSome(
    files.map(({ path }) => plainLine(path)),
    8,
  );

/** The index of the button that was chosen. The last one is also what Escape means. */
async function choose(
  type: 'question' | 'warning' | 'info' | 'error',
  message: string,
  paragraphs: (string | false | null)[],
  buttons: string[],
): Promise<number> {
  const detail = plainText(paragraphs.filter(Boolean).join('\n\n'));
  const last = buttons.length - 1;
  const options = {
    type,
    title: 'Lidhop',
    message: plainLine(message),
    detail,
    buttons,
    cancelId: last,
    defaultId: type === 'warning' ? last : 0,
    noLink: true,
  };
  return (await dialog.showMessageBox(options)).response;
}

export async function confirmHandoff(preview: Preview): Promise<boolean> {
  const { moves, staysBehind, userFiles, budgetUsd } = preview;
  const paragraphs = [
    `Moves (about ${formatBytes(preview.bytes)}): the conversation, the repo’s history, and ${plural(moves.length, 'uncommitted change')}${moves.length > 0 ? `: ${paths(moves)}` : ''}.`,
    userFiles.length > 0 && `Your own files move too: ${paths(userFiles.map((path) => ({ path })))}.`,
    preview.variables.length > 0 && `Variables: ${preview.variables.join(', ')}.`,
    staysBehind.length > 0 && `Stays behind: ${paths(staysBehind)}.`,
    `Approvals: ${preview.approvals}. Deadline ${formatDuration(preview.deadlineSeconds * 1000)}, budget ${budgetUsd === null ? 'none' : formatUsd(budgetUsd)}, network ${describeNetwork(preview.network)}.`,
    preview.setup !== null && `Set-up: ${preview.setup}`,
    ...preview.warnings,
  ];
  return (
    (await choose(
      'question',
      `Hand off ${AGENT_TITLES[preview.agent]} in ${baseName(preview.repo)} to ${preview.host ?? ''}?`,
      paragraphs,
      ['Hand off', 'Cancel'],
    )) === 0
  );
}

export async function confirmWarnings(message: string, warnings: string[], action: string): Promise<boolean> {
  return (await choose('warning', message, warnings, [action, 'Cancel'])) === 0;
}

export async function offerMerge({ id, branch, files }: ReturnResult): Promise<boolean> {
  const paragraphs = [
    `Nothing was applied. The sandbox changed ${paths(files)}, and its work is on the branch ${branch ?? ''}.`,
  ];
  return (
    (await choose('question', `The repo has changed since ${id} was handed off.`, paragraphs, [
      'Merge',
      'Keep as a branch',
    ])) === 0
  );
}

export async function showReturn({
  id,
  files,
  conflicts,
  warnings,
  resumeCommand,
  localResumeCommand,
}: ReturnResult): Promise<void> {
  const paragraphs = [
    files.length > 0 ? `It changed ${paths(files)}.` : 'It changed no files.',
    conflicts.length > 0 && `Conflicts, to resolve by hand: ${listSome(conflicts.map(plainLine), 20)}.`,
    ...warnings,
    localResumeCommand && `The conversation went on here too, and is kept: ${localResumeCommand}`,
    resumeCommand && `To carry on: ${resumeCommand}`,
  ];
  const choice = await choose('info', `${id} is home.`, paragraphs, [
    ...(resumeCommand ? ['Copy the command'] : []),
    'Done',
  ]);
  if (resumeCommand && choice === 0) await clipboard.writeText(resumeCommand);
}

export async function showError(error: unknown): Promise<void> {
  const { message, hint } = reportOf(error);
  await choose('error', message, [hint], ['OK']);
}

export function notify(title: string, body: string): void {
  if (Notification.isSupported()) new Notification({ title, body }).show();
}
