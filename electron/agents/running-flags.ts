// The flags of a running agent. Linux and macOS give a process's exact words. Without those, `ps` joins them with spaces, so a
// value may have been cut up, and a prompt may hold what looks like a flag.
import { resolve } from 'node:path';
import { exists } from '../system/files';
import { type Arity, isFlag, parseFlags } from './command-line';
import { commandLineFromPs, exactWordsOf } from './process-words';

export interface FlagSyntax {
  arities: Record<string, Arity>;
  /** The flags whose values are paths, or else JSON. */
  paths: readonly string[];
  /** The flags whose value is free text, which can't be told from a prompt after it. */
  texts: readonly string[];
}

/** The words from the start of `words` that together name something that exists. */
async function wordsOfPath(words: readonly string[], cwd: string): Promise<string[] | undefined> {
  if (words[0]?.startsWith('{')) return words.slice(0, 1);
  for (let count = [...words, '--'].findIndex(isFlag); count > 0; count--)
    if (await exists(resolve(cwd, words.slice(0, count).join(' ')))) return words.slice(0, count);
  return undefined;
}

/** The flags of a line from `ps` that are beyond doubt, with their paths put together again. It ends at the prompt. */
export async function certainFlags(line: readonly string[], syntax: FlagSyntax, cwd: string): Promise<string[]> {
  const rest = line.flatMap((word) => {
    const name = [...syntax.paths, ...syntax.texts].find((flag) => word.startsWith(`${flag}=`));
    return name ? [name, word.slice(name.length + 1)] : [word];
  });
  // The program, its script, and a subcommand with a session's id.
  do rest.shift();
  while (/^(?:\S*\/\S*|resume|fork|exec|[0-9a-f-]{36})$/.test(rest[0] ?? '') && !isFlag(rest[0] ?? ''));

  const kept: string[] = [];
  while (isFlag(rest[0] ?? '') && rest[0] !== '--') {
    const [name = ''] = rest;
    if (syntax.texts.includes(name)) break;
    if (syntax.paths.includes(name)) {
      rest.shift();
      for (let path = await wordsOfPath(rest, cwd); path; path = await wordsOfPath(rest, cwd)) {
        kept.push(name, rest.splice(0, path.length).join(' '));
        if (syntax.arities[name] !== 'many') break;
      }
      continue;
    }
    const [flag] = parseFlags(rest.slice(0, [...rest.slice(1), '--'].findIndex(isFlag) + 1), syntax.arities);
    // Any other flag may have one word for a value.
    const words = rest.splice(0, flag?.words.length ?? (isFlag(rest[1] ?? '--') ? 1 : 2));
    const isCutInQuotes = words.join().split('"').length % 2 === 0;
    if (flag && !isCutInQuotes) kept.push(...words);
  }
  return kept;
}

export async function flagsOfProcess(pid: number, syntax: FlagSyntax, cwd: string): Promise<string[]> {
  const line = await exactWordsOf(pid, 'args');
  if (!line) return certainFlags(await commandLineFromPs(pid), syntax, cwd);
  return parseFlags(line, syntax.arities).flatMap(({ words }) => words);
}
