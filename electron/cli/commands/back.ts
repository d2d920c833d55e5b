import { spawn } from 'node:child_process';
import type { Option } from 'commander';
import type { Strategy } from '../../../shared/rules/return-plan';
import { plainLine } from '../../../shared/text/plain-text';
import { listSome, plural } from '../../../shared/text/quantities';
import type { ReturnResult } from '../../../shared/view/return-views';
import { noop } from '../../system/async';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, yesFlag } from '../flags';
import { requireYes } from '../questions';
import { showChanges } from '../show/lists';
import { print, progress, warn } from '../terminal';

const EXIT_NOT_FULLY_APPLIED = 3;

export interface ReturnFlags {
  merge?: boolean;
  theirs?: boolean;
  commits?: boolean;
  keep?: boolean;
  resume?: boolean;
  offline?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

export const returnOnlyFlags = (): Option[] => [
  flag('--merge', 'merge three ways with local changes').conflicts('theirs'),
  flag('--theirs', 'take the sandbox’s side of every file that it changed'),
  flag('--commits', 'keep the agent’s commits as commits'),
  flag('--keep', 'leave the sandbox up, with its agent ended'),
  flag('--resume', 'reopen the agent here afterwards').conflicts(['json', 'dryRun']),
  flag('--offline', 'take the last checkpoint that reached this computer'),
];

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
  if (result.localResumeCommand)
    print('The conversation went on here too, and both are kept. This computer’s:  ', [
      'cyan',
      result.localResumeCommand,
    ]);
  if (result.resumeCommand)
    print(result.localResumeCommand ? 'The sandbox’s:  ' : 'To carry on:  ', ['cyan', result.resumeCommand]);
}

function strategyOf({ merge, theirs }: ReturnFlags): Strategy {
  if (merge) return 'merge';
  return theirs ? 'theirs' : 'plain';
}

async function resumeAgentHere(context: Context, id: string, command: string): Promise<void> {
  const { findRecord } = await import('../../engine');
  const { exitCodeOf } = await import('../../system/run');
  const { repo } = await findRecord(context.engine, { id, cwd: context.cwd });
  await context.releaseHosts();
  // From here on, Ctrl-C is meant for the agent.
  process.on('SIGINT', noop);
  process.exitCode = await exitCodeOf(spawn(command, { shell: true, cwd: repo?.root, stdio: 'inherit' }));
}

export async function bringWorkBack(context: Context, id: string | undefined, flags: ReturnFlags): Promise<void> {
  const { bringBack } = await import('../../engine');
  const shownWarnings = new Set<string>();
  const warnOnce = (text: string): void => {
    if (!shownWarnings.has(text)) warn(text);
    shownWarnings.add(text);
  };
  const result = await bringBack(context.engine, {
    ...flags,
    id,
    cwd: context.cwd,
    strategy: strategyOf(flags),
    progress,
    async confirm(warnings) {
      for (const { text } of warnings) warnOnce(text);
      await requireYes('Bring it back anyway?', flags.yes, false);
    },
  });
  for (const text of result.warnings) warnOnce(text);
  if (flags.dryRun) {
    const json = { ...result, applied: false, home: false, wouldApply: result.applied };
    return context.output(json, () => showReturn(result, true));
  }
  context.output(result, () => showReturn(result, false));
  if (!result.applied || result.conflicts.length > 0 || result.leftInSandbox.length > 0)
    process.exitCode = EXIT_NOT_FULLY_APPLIED;
  else if (flags.resume && result.resumeCommand) await resumeAgentHere(context, result.id, result.resumeCommand);
}

export const back: CommandDefinition = {
  syntax: 'back [id]',
  description: 'bring the work and the conversation home',
  flags: [...returnOnlyFlags(), flag('--dry-run', 'show what would change, and leave the agent working'), yesFlag()],
  examples: ['back', 'back calm-otter --merge --resume'],
  run: bringWorkBack,
};
