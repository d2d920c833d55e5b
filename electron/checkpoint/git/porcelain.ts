// Ordinary git queries on the laptop, through simple-git, with the settings and environment of command.ts.
// simple-git holds the whole output as text. So whatever lists file names, streams, takes input, or runs for every
// checkpoint uses command.ts instead. So does all that the keeper runs, which keeps simple-git out of its bundle.
import { GitConstructError, simpleGit } from 'simple-git';
import { LidhopError } from '../../../shared/model/errors';
import type { Exit } from '../../system/run';
import { gitEnvironment, GitError, type GitPlace, SAFE_CONFIG } from './command';

/** What a command printed and how it ended, or why git could not be started. */
export type PorcelainResult = ({ kind: 'ran'; stdout: string } & Exit) | { kind: 'missing-folder' | 'no-git' };

/** simple-git refuses these keys unless they are listed, even to turn them off. private-git.ts sets the last. */
const allowConfig = [...SAFE_CONFIG.map((setting) => setting.replace(/=.*/, '')), 'core.excludesFile'];
/** Node gives a process that was killed no exit code. */
const KILLED = 128;

export const gitNotInstalled = (): LidhopError =>
  new LidhopError('git_failed', 'git is not installed.', 'Install git 2.31 or later.');

export const missingFolder = (folder: string): LidhopError =>
  new LidhopError(
    'not_a_repo',
    `There is no folder ${folder}.`,
    'Check the path, or run this in your project’s folder.',
  );

/** For commands whose exit code is an answer. */
export async function tryPorcelain(place: GitPlace, args: string[]): Promise<PorcelainResult> {
  const env = gitEnvironment(place);
  let exit: Exit = { code: 0, stderr: '' };
  try {
    const client = simpleGit({
      baseDir: place.cwd,
      config: SAFE_CONFIG,
      allowConfig,
      allowEnvironment: Object.keys(env),
      // Its default gives up on the output 50 ms after git has exited, which a busy machine can exceed.
      completion: { onClose: true, onExit: false },
      // Its default takes a failure with nothing on standard error for a success, and drops the exit code.
      errors(_error, { exitCode, stdErr }) {
        exit = { code: Number.isInteger(exitCode) ? exitCode : KILLED, stderr: Buffer.concat(stdErr).toString() };
        return undefined;
      },
    });
    // simple-git waits 50 ms more for a command that has printed nothing. An empty chunk counts as output.
    client.outputHandler((_program, stdout) => queueMicrotask(() => stdout.emit('data', Buffer.alloc(0))));
    const stdout = await client.env(env).raw(args);
    return /^Error: spawn git ENOENT/.test(exit.stderr) ? { kind: 'no-git' } : { kind: 'ran', stdout, ...exit };
  } catch (error) {
    if (error instanceof GitConstructError) return { kind: 'missing-folder' };
    throw error;
  }
}

async function runPorcelain(place: GitPlace, args: string[]): Promise<Exit & { stdout: string }> {
  const result = await tryPorcelain(place, args);
  if (result.kind === 'ran') return { ...result, stdout: result.stdout.replace(/\n$/, '') };
  throw result.kind === 'no-git' ? gitNotInstalled() : missingFolder(place.cwd);
}

/** The output without its last line break. */
export async function porcelain(place: GitPlace, args: string[]): Promise<string> {
  const result = await runPorcelain(place, args);
  if (result.code !== 0) throw new GitError(args, result);
  return result.stdout;
}

/** For lookups that exit with 1 when there is no such thing. */
export async function porcelainOrNull(place: GitPlace, args: string[]): Promise<string | null> {
  const result = await runPorcelain(place, args);
  if (result.code === 1) return null;
  if (result.code !== 0) throw new GitError(args, result);
  return result.stdout;
}

export async function porcelainLines(place: GitPlace, args: string[]): Promise<string[]> {
  return (await porcelain(place, args)).split('\n').filter(Boolean);
}
