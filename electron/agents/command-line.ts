/** How many words a flag takes: none, the next one, the next one unless that is a flag, or all up to the next flag. */
export type Arity = 'none' | 'one' | 'optional' | 'many';

export interface ParsedFlag {
  name: string;
  values: string[];
  /** The flag and its values, as they were written. */
  words: string[];
}

export const withArity = (arity: Arity, names: string): Record<string, Arity> =>
  Object.fromEntries(names.split(/\s+/).flatMap((name) => (name ? [[name, arity]] : [])));

export const isFlag = (word: string): boolean => /^--?[a-z]/i.test(word) || word === '--';

/** A flag with its value in the same word, as in `--model=opus` or `-mgpt`. */
function splitWord(word: string, arities: Record<string, Arity>): [name: string, value?: string] {
  if (word.startsWith('--'))
    return word.includes('=') ? [word.split('=', 1)[0] ?? '', word.replace(/^.*?=/s, '')] : [word];
  return word.length > 2 && word.slice(0, 2) in arities ? [word.slice(0, 2), word.slice(2).replace(/^=/, '')] : [word];
}

/**
 * The flags of a command line that `arities` knows. Everything else is left out: subcommands, prompts, and the flags of
 * other releases, whose values can't be told from a prompt.
 */
export function parseFlags(line: readonly string[], arities: Record<string, Arity>): ParsedFlag[] {
  const flags: ParsedFlag[] = [];
  const rest = [...line];
  for (let word = rest.shift(); word !== undefined && word !== '--'; word = rest.shift()) {
    const [name, attached] = splitWord(word, arities);
    const arity = isFlag(word) ? arities[name] : undefined;
    if (!arity) continue;
    if (attached !== undefined) {
      flags.push({ name, values: [attached], words: [word] });
      continue;
    }
    const beforeNextFlag = [...rest, '--'].findIndex(isFlag);
    const count = { none: 0, one: 1, optional: Math.min(1, beforeNextFlag), many: Math.max(1, beforeNextFlag) }[arity];
    if (count > rest.length) break;
    const values = rest.splice(0, count);
    flags.push({ name, values, words: [word, ...values] });
  }
  return flags;
}
