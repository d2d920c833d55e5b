import { existsSync } from 'node:fs';
import { delimiter, dirname, extname, join } from 'node:path';
import { sync as readCmdShim } from 'read-cmd-shim';
import { hasCode, LidhopError } from '../../shared/model/errors';

/** The names that a program's file may have, in order of preference. */
export const fileNamesOf = (name: string): string[] =>
  process.platform === 'win32' ? [`${name}.exe`, `${name}.cmd`] : [name];

export const searchPath = (): string[] => (process.env.PATH ?? '').split(delimiter).filter(Boolean);

const onPath = (name: string): string | undefined =>
  searchPath()
    .flatMap((folder) => fileNamesOf(name).map((file) => join(folder, file)))
    .find((path) => existsSync(path));

function targetOf(script: string): string {
  try {
    return join(dirname(script), readCmdShim(script));
  } catch (error) {
    if (!hasCode(error, 'ENOTASHIM')) throw error;
    const hint = 'Install the program with npm, or put its .exe earlier on your PATH.';
    throw new LidhopError('agent_missing', `${script} is not one of npm’s scripts, so Lidhop can’t start it.`, hint);
  }
}

/**
 * The program and arguments to give to `spawn`. On Windows, npm installs a program as NAME.cmd, which only cmd.exe can run,
 * and cmd.exe reads arguments as code. So the program that the script names is started in its place.
 */
export function spawnable(program: string, args: readonly string[]): [string, string[]] {
  if (process.platform !== 'win32') return [program, [...args]];
  const script = extname(program) === '' ? onPath(program) : program;
  if (!script?.endsWith('.cmd')) return [program, [...args]];
  const target = targetOf(script);
  return target.endsWith('.exe') ? [target, [...args]] : ['node', [target, ...args]];
}
