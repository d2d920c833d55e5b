import { plainLine } from '../../../shared/text/plain-text';
import { listSome, plural } from '../../../shared/text/quantities';
import type { ReturnedSessionView, ReturnResult } from '../../../shared/view/return-views';
import { sessionLabel } from '../../../shared/view/session-names';
import { print } from '../terminal';
import { showChanges } from './lists';

function showSummaries({ sessions, summary }: ReturnResult): void {
  if (sessions.length <= 1 && summary) print(['bold', 'The agent said: '], summary, '\n');
  for (const session of sessions.length > 1 ? sessions : [])
    if (session.summary) print(['bold', `${sessionLabel(sessions, session)} said: `], session.summary, '\n');
}

function showSession({ id, sessions }: ReturnResult, session: ReturnedSessionView): void {
  const { question, setAside, resumeCommand, localResumeCommand } = session;
  if (sessions.length > 1) print(['bold', `\n${sessionLabel(sessions, session)}`]);
  if (setAside) print(['dim', `What the agent wrote here by itself after the move is saved in ${setAside}`]);
  if (question) {
    print(['yellow', 'It was waiting for you: '], question.text);
    question.options.forEach((option, position) => print(`  ${position + 1}. ${plainLine(option)}`));
  }
  if (session.isFollowed && !localResumeCommand) return print('It reopens in its own terminal.');
  if (!localResumeCommand)
    return print(question ? 'To answer, and carry on:  ' : 'To carry on:  ', ['cyan', resumeCommand]);
  print('The conversation went on here too, and both are kept.');
  print('[on this computer]  ', ['cyan', localResumeCommand]);
  print(`[in ${id}]  `, ['cyan', resumeCommand]);
}

export function showReturn(result: ReturnResult, isDryRun: boolean): void {
  const { id, files, conflicts, branch } = result;
  showSummaries(result);
  print(['bold', `${id} changed ${plural(files.length, 'file')}`]);
  showChanges(files);
  if (result.worktrees.length > 0) print(`It worked in the worktree ${listSome(result.worktrees.map(plainLine))}.`);
  if (result.ignoredInSandbox.length > 0)
    print([
      'dim',
      `Ignored by git, and so not brought: ${listSome(result.ignoredInSandbox.map(plainLine))}. \`lidhop cp ${id}:PATH .\` copies one.`,
    ]);
  if (conflicts.length > 0) print(['red', `Conflicts, to resolve by hand: ${conflicts.map(plainLine).join(', ')}`]);
  if (result.commits > 0)
    print(`Your branch ${isDryRun ? 'would get' : 'has'} the agent’s ${plural(result.commits, 'commit')}.`);
  if (result.refs.length > 0) print(`The agent’s own commits are kept under ${result.refs.join(', ')}`);
  if (isDryRun)
    return print(
      result.applied
        ? 'A return would apply this.'
        : `The repo has changed here, so a return would only fetch this. To merge: ${result.mergeCommand ?? ''}`,
    );

  if (!result.applied) {
    print(
      branch
        ? `\nThe repo has changed here since the handoff, so nothing was applied. The work is on the branch ${branch}.`
        : '\nThe folder has changed here since the handoff, so nothing was applied. The work is kept on this computer.',
    );
    print('To merge it:  ', ['cyan', result.mergeCommand ?? '']);
  } else if (branch) print(`The sandbox’s side is on the branch ${branch}. \`lidhop undo\` reverses this return.`);
  else if (conflicts.length > 0)
    print(`\`lidhop undo\` reverses this return, and \`lidhop back ${id} --theirs\` then takes the sandbox’s side.`);
  else if (files.length > 0) print('Applied. `lidhop undo` reverses it.');
  if (result.leftInSandbox.length > 0)
    print(['yellow', `Some of the work is still in ${id}, as said above. \`lidhop rm\` refuses until it is home.`]);
  else if (result.applied && !result.home)
    print(['yellow', `${id} may have more. \`lidhop back ${id}\` brings the rest once its host answers.`]);
  for (const command of result.otherResumeCommands) print('Another conversation from there:  ', ['cyan', command]);
  for (const session of result.sessions) showSession(result, session);
}
