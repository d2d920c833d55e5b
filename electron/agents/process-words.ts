import { readFile } from 'node:fs/promises';
import { logIgnored } from '../system/debug-log';
import { unlessMissing } from '../system/files';
import { outputOf } from '../system/run';

/** `ps` joins a command's words with spaces. A space between brackets or braces, as in a rule or JSON, ends no word. */
export function splitCommandLine(line: string): string[] {
  const words: string[] = [];
  let depth = 0;
  // A list after `=` may have had spaces too.
  for (const piece of line.replace(/(--disallowed-?tools)=/gi, '$1 ').split(' ')) {
    // A prompt may leave a bracket open, which must not hide the flags after it.
    if (/^--(?:disallowed-?tools|tools|settings|restricted)(?:=|$)/i.test(piece)) depth = 0;
    words.push(depth > 0 ? `${words.pop() ?? ''} ${piece}` : piece);
    depth = Math.max(0, depth + piece.split(/[({]/).length - piece.split(/[)}]/).length);
  }
  return words;
}

export const readProc = async (pid: number, name: string): Promise<string[] | undefined> =>
  (await unlessMissing(readFile(`/proc/${pid}/${name}`, 'utf8')).catch(logIgnored(`read an agent’s ${name}`)))?.split(
    '\0',
  );

export async function commandLineOf(pid: number): Promise<string[]> {
  const words = await readProc(pid, 'cmdline');
  return words ?? splitCommandLine((await outputOf('ps', ['-ww', '-o', 'args=', '-p', String(pid)])) ?? '');
}
