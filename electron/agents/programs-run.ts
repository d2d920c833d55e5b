// Which programs a session has run, going by the shell commands in its transcripts.
import { stat } from 'node:fs/promises';
import { basename, isAbsolute } from 'node:path';
import { MEGABYTE } from '../../shared/text/quantities';
import { logIgnored } from '../system/debug-log';
import { unlessMissing } from '../system/files';
import { type Row, rowsOf } from '../system/json-rows';
import { BUILT_IN, unwrapped } from './command-needs';
import { isInstalled } from './program-files';
import { callsIn, type Command, innerCommand } from './shell-calls';

export interface ShellCommandRows {
  marks: readonly string[];
  in(row: Row): Command[];
}

/** Every Linux has these, or the agents bring them, so they tell the user nothing. */
const EVERYWHERE = new Set(
  `apply_patch awk basename bash cat chmod cmp comm cp cut date df diff dirname du egrep env expr find git grep gzip head id
  ln ls mkdir mktemp mv nl od paste readlink realpath rg rm rmdir sed seq sh sleep sort stat sudo tac tail tar tee touch tr
  uname uniq wc which whoami xargs`.split(/\s+/),
);
const PROGRAM_NAME = /^[A-Za-z][\w.+-]{0,39}$/;
/** As bash and dash put it, or as zsh does. */
const NOT_FOUND = /command not found: ([\w.+-]+)|: ([\w.+-]+): (?:command )?not found/g;
/** How much of the transcripts' ends is read at one time, newest first. */
const MOST_BYTES = 16 * MEGABYTE;
/** The last row may have been half written when it was read. */
const OVERLAP_BYTES = 64 * 1024;
const REMEMBERED_FILES = 500;

/** The programs that a command looks up on the PATH, or runs from where programs are installed. */
export function programsIn(command: Command): string[] {
  const programs: string[] = [];
  for (const call of callsIn(command, {})) {
    // `command -v` only looks for a program.
    if (call.words[0]?.value === 'command' && call.words[1]?.value?.startsWith('-')) continue;
    const words = unwrapped(call.words);
    const [program = '', argument = ''] = words.map(({ value }) => value);
    // What follows is found in the project's own environment, which the set-up makes anew.
    if (['.', 'source'].includes(program) && basename(argument) === 'activate') break;
    const inner = innerCommand({ ...call, words })?.value;
    if (inner) programs.push(...programsIn(inner));
    else programs.push(isAbsolute(program) && isInstalled(program) ? basename(program) : program);
  }
  return programs.filter((name) => PROGRAM_NAME.test(name) && !BUILT_IN.has(name) && !EVERYWHERE.has(name));
}

/** A process that runs on, such as the guard, reads only what a transcript has gained. */
const readings = new Map<string, { size: number; programs: Set<string> }>();

async function readFrom(path: string, start: number, rows: ShellCommandRows, programs: Set<string>): Promise<void> {
  for await (const row of rowsOf(path, [...rows.marks, 'not found'], start)) {
    const commands = rows.in(row);
    for (const name of commands.flatMap(programsIn)) programs.add(name);
    // A program that the laptop lacks too is no difference between the two sides.
    if (commands.length === 0)
      for (const [, inZsh, inBash] of JSON.stringify(row).matchAll(NOT_FOUND)) programs.delete(inZsh ?? inBash ?? '');
  }
}

export async function programsRunIn(transcripts: readonly string[], rows: ShellCommandRows): Promise<string[]> {
  const files = await Promise.all(transcripts.map(async (path) => ({ path, info: await unlessMissing(stat(path)) })));
  files.sort((a, b) => (b.info?.mtimeMs ?? 0) - (a.info?.mtimeMs ?? 0));
  if (readings.size > REMEMBERED_FILES) readings.clear();
  const all = new Set<string>();
  let bytesLeft = MOST_BYTES;
  for (const { path, info } of files) {
    const size = info?.size ?? 0;
    const earlier = readings.get(path);
    const { size: readSize, programs } =
      earlier && earlier.size <= size ? earlier : { size: 0, programs: new Set<string>() };
    if (size > readSize && bytesLeft > 0) {
      const start = Math.max(0, readSize - OVERLAP_BYTES, size - bytesLeft);
      bytesLeft -= size - start;
      await readFrom(path, start, rows, programs).catch(logIgnored(`read the commands in ${path}`));
    }
    readings.set(path, { size, programs });
    for (const name of programs) all.add(name);
  }
  return [...all].sort();
}
