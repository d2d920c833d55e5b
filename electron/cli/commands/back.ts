import { spawn } from 'node:child_process';
import type { Option } from 'commander';
import { type ErrorReport, LidhopError } from '../../../shared/model/errors';
import type { Strategy } from '../../../shared/rules/return-plan';
import type { TextPiece } from '../../../shared/view/log-text';
import type { ReturnResult } from '../../../shared/view/return-views';
import { sessionLabel } from '../../../shared/view/session-names';
import { noop } from '../../system/async';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, yesFlag } from '../flags';
import { askToChoose, canAsk, requireYes } from '../questions';
import { showReturn } from '../show/return';
import { print, printError, printNote, progress, warn } from '../terminal';

const EXIT_FAILED = 1;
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

function strategyOf({ merge, theirs }: ReturnFlags): Strategy {
  if (merge) return 'merge';
  return theirs ? 'theirs' : 'plain';
}

async function resumeAgentHere(context: Context, { id, sessions }: ReturnResult): Promise<void> {
  const closed = sessions.filter(({ isFollowed }) => !isFollowed);
  const session =
    closed.length > 1 && canAsk()
      ? await askToChoose('Which one goes on in this terminal?', closed, (one) => sessionLabel(sessions, one))
      : closed[0];
  if (!session) return;
  const { findRecord } = await import('../../engine');
  const { exitCodeOf } = await import('../../system/run');
  const { repo } = await findRecord(context.engine, { id, cwd: context.cwd });
  await context.releaseHosts();
  // From here on, Ctrl-C is meant for the agent.
  process.on('SIGINT', noop);
  process.exitCode = await exitCodeOf(spawn(session.resumeCommand, { shell: true, cwd: repo?.root, stdio: 'inherit' }));
}

/** Returns the result as `--json` prints it. Without that flag, it has been shown. */
async function bringOneBack(
  context: Context,
  target: { id: string | undefined; cwd: string },
  flags: ReturnFlags,
): Promise<ReturnResult & { wouldApply?: boolean }> {
  const { bringBack } = await import('../../engine');
  const shownWarnings = new Set<string>();
  const warnOnce = (text: string): void => {
    if (!shownWarnings.has(text)) warn(text);
    shownWarnings.add(text);
  };
  const result = await bringBack(context.engine, {
    ...flags,
    ...target,
    strategy: strategyOf(flags),
    progress,
    async confirm(warnings) {
      for (const { text } of warnings) warnOnce(text);
      await requireYes('Bring it back anyway?', flags.yes, false);
    },
  });
  for (const text of result.warnings) warnOnce(text);
  if (!context.wantsJson) showReturn(result, flags.dryRun ?? false);
  return flags.dryRun ? { ...result, applied: false, home: false, wouldApply: result.applied } : result;
}

const isFullyApplied = ({ applied, conflicts, leftInSandbox }: ReturnResult): boolean =>
  applied && conflicts.length === 0 && leftInSandbox.length === 0;

export async function bringWorkBack(context: Context, id: string | undefined, flags: ReturnFlags): Promise<void> {
  (await import('../../engine')).useGuardConnections(context.engine);
  const result = await bringOneBack(context, { id, cwd: context.cwd }, flags);
  context.output(result);
  if (flags.dryRun) return;
  if (!isFullyApplied(result)) process.exitCode = EXIT_NOT_FULLY_APPLIED;
  else if (flags.resume) await resumeAgentHere(context, result);
}

async function bringAllBack(context: Context, flags: ReturnFlags): Promise<void> {
  const { log, workThatIsAway } = await import('../../engine');
  const results: ({ repo: string } & (ReturnResult | { id: string; error: ErrorReport }))[] = [];
  for (const { id, repo } of await workThatIsAway(context.engine)) {
    const heading: TextPiece = ['bold', `${results.length > 0 ? '\n' : ''}${repo} (${id})`];
    (context.wantsJson ? printNote : print)(heading);
    try {
      // The work of a repo that is gone must not land in whichever one the user is in.
      results.push({ ...(await bringOneBack(context, { id, cwd: '/' }, flags)), repo });
    } catch (caught) {
      const error = printError(caught);
      log(context.engine.home, `back --all: ${id}: [${error.code}] ${error.message}`);
      results.push({ id, repo, error });
    }
  }
  const failed = results.filter((result) => 'error' in result);
  const unfinished = results.filter((result) => 'error' in result || (!flags.dryRun && !isFullyApplied(result)));
  context.output(results, () => {
    if (results.length === 0) print('No work is away.');
    else if (unfinished.length > 0) print(['yellow', `\nNot home yet: ${unfinished.map(({ id }) => id).join(', ')}`]);
  });
  if (unfinished.length > 0) process.exitCode = failed.length > 0 ? EXIT_FAILED : EXIT_NOT_FULLY_APPLIED;
}

export const back: CommandDefinition = {
  syntax: 'back [id]',
  description: 'bring the work and the conversation home',
  flags: [
    flag('--all', 'every sandbox whose work is away').conflicts('resume'),
    ...returnOnlyFlags(),
    flag('--dry-run', 'show what would change, and leave the agent working'),
    yesFlag(),
  ],
  examples: ['back', 'back calm-otter --merge --resume', 'back --all'],
  async run(context, id: string | undefined, flags: ReturnFlags & { all?: boolean }) {
    if (flags.all && id !== undefined) throw new LidhopError('usage', 'Give either a sandbox’s id or --all.');
    await (flags.all ? bringAllBack(context, flags) : bringWorkBack(context, id, flags));
  },
};
