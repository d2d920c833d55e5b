import { logIgnored } from '../system/debug-log';
import { openMacosProcessWords, type ProcessWords } from '../system/macos-process-words';
import { readProcFile } from '../system/processes';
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

let macosWords: Promise<((pid: number) => ProcessWords | undefined) | undefined> | undefined;

/** Undefined where the system doesn't tell them. */
export async function exactWordsOf(pid: number, kind: keyof ProcessWords): Promise<string[] | undefined> {
  if (process.platform !== 'darwin')
    return (await readProcFile(pid, kind === 'args' ? 'cmdline' : 'environ'))?.split('\0');
  macosWords ??= openMacosProcessWords().catch(logIgnored('ask the kernel for command lines'));
  return (await macosWords)?.(pid)?.[kind];
}

export const commandLineFromPs = async (pid: number): Promise<string[]> =>
  splitCommandLine((await outputOf('ps', ['-ww', '-o', 'args=', '-p', String(pid)])) ?? '');

export const commandLineOf = async (pid: number): Promise<string[]> =>
  (await exactWordsOf(pid, 'args')) ?? commandLineFromPs(pid);
