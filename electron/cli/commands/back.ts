import { spawn } from 'node:child_process';
import { plainLine } from '../../../shared/text/plain-text';
import { listSome, plural } from '../../../shared/text/quantities';
import type { ReturnResult } from '../../../shared/view/views';
import { bringBack } from '../../engine/return/bring-back';
import { findRecord } from '../../engine/sandboxes/find';
import { ignore } from '../../system/async';
import { exitCodeOf } from '../../system/run';
import type { Context } from '../context';
import type { ReturnFlags } from '../flags';
import { requireYes } from '../questions';
import { showChanges } from '../show';
import { print, progress, warn } from '../terminal';

const NOT_FULLY_APPLIED = 3;

function showReturn(result: ReturnResult, isDryRun: boolean): void {
  const { id, files, conflicts, branch } = result;
  if (result.summary) print(['bold', 'The agent said: '], result.summary, '\n');
  print(['bold', `${id} changed ${plural(files.length, 'file')}`]);
  showChanges(files);
  if (result.worktrees.length > 0) print(`It worked in the worktree ${listSome(result.worktrees.map(plainLine))}.`);
  if (result.ignoredInSandbox.length > 0)
    print([
      'dim',
      `Ignored by git, and so not brought: ${listSome(result.ignoredInSandbox.map(plainLine))}. \`lidhop cp ${id}:PATH .\` copies one.`,
    ]);
  if (conflicts.length > 0) print(['red', `Conflicts, to resolve by hand: ${conflicts.map(plainLine).join(', ')}`]);
  if (result.refs.length > 0) print(`The agent’s own commits are kept under ${result.refs.join(', ')}`);
  if (isDryRun)
    return print(
      result.applied
        ? 'A return would apply this.'
        : `The repo has changed here, so a return would only fetch this. To merge: ${result.mergeCommand ?? ''}`,
    );

  if (!result.applied) {
    print(
      `\nThe repo has changed here since the handoff, so nothing was applied. The work is on the branch ${branch ?? ''}.`,
    );
    print('To merge it:  ', ['cyan', result.mergeCommand ?? '']);
  } else if (branch) print(`The sandbox’s side is on the branch ${branch}. \`lidhop undo\` reverses this return.`);
  else if (files.length > 0) print('Applied. `lidhop undo` reverses it.');
  if (result.leftInSandbox.length > 0)
    print(['yellow', `Some of the work is still in ${id}, as said above. \`lidhop rm\` refuses until it is home.`]);
  else if (result.applied && !result.home)
    print(['yellow', `${id} may have more. \`lidhop back ${id}\` brings the rest once its host answers.`]);
  for (const command of result.otherResumeCommands) print('Another conversation from there:  ', ['cyan', command]);
  if (result.localResumeCommand)
    print('The conversation went on here too, and both are kept. This computer’s:  ', [
      'cyan',
      result.localResumeCommand,
    ]);
  if (result.resumeCommand)
    print(result.localResumeCommand ? 'The sandbox’s:  ' : 'To carry on:  ', ['cyan', result.resumeCommand]);
}

export async function back(context: Context, id: string | undefined, flags: ReturnFlags): Promise<void> {
  const { engine, cwd } = context;
  const shown = new Set<string>();
  const showWarnings = (warnings: string[]): void =>
    warnings.filter((text) => !shown.has(text) && shown.add(text)).forEach((text) => warn(text));
  const result = await bringBack(engine, {
    ...flags,
    id,
    cwd,
    strategy: flags.merge ? 'merge' : flags.theirs ? 'theirs' : 'plain',
    progress,
    async confirm(warnings) {
      showWarnings(warnings.map(({ text }) => text));
      await requireYes('Bring it back anyway?', flags.yes, false);
    },
  });
  showWarnings(result.warnings);
  context.output(flags.dryRun ? { ...result, applied: false, home: false, wouldApply: result.applied } : result, () =>
    showReturn(result, flags.dryRun ?? false),
  );
  if (flags.dryRun) return;
  if (!result.applied || result.conflicts.length > 0 || result.leftInSandbox.length > 0)
    process.exitCode = NOT_FULLY_APPLIED;
  else if (flags.resume && result.resumeCommand) {
    const { repo } = await findRecord(engine, { id: result.id, cwd });
    await context.letGo();
    process.on('SIGINT', ignore);
    process.exitCode = await exitCodeOf(
      spawn(result.resumeCommand, { shell: true, cwd: repo?.root, stdio: 'inherit' }),
    );
  }
}
