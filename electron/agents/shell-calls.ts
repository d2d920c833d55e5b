// Reads a command, or a shell script, without running it.
import { basename } from 'node:path';
import { forEachChild, parse, type SyntaxNode, type Word, type WordPart } from 'unbash';
import { shellQuote } from '../../shared/text/shell-quote';

/** A line for a shell, or a program and its arguments. */
export type Command = string | readonly string[];
export type Variables = Readonly<Record<string, string | undefined>>;

export interface CallWord {
  /** Undefined where only running the command would tell. */
  value: string | undefined;
  /** Its offset in a line, or its index among arguments. */
  start: number;
  end: number;
}

/** One run of a program. `words` begins with the program, and `inputs` are the files that it reads with `<`. */
export interface Call {
  words: CallWord[];
  inputs: CallWord[];
}

function partValue(part: WordPart, variables: Variables): string | undefined {
  if (part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted') return part.value;
  if (part.type === 'DoubleQuoted') return joinParts(part.parts, variables);
  if (part.type === 'SimpleExpansion') return variables[part.text.slice(1)];
  if (part.type !== 'ParameterExpansion' || part.prefix || part.index) return undefined;
  if (!part.operation) return variables[part.parameter];
  if (part.operation.type !== 'Default' || !part.operation.operator.endsWith('-')) return undefined;
  return variables[part.parameter] ?? wordValue(part.operation.operand, variables);
}

function joinParts(parts: readonly WordPart[], variables: Variables): string | undefined {
  const values = parts.map((part) => partValue(part, variables));
  return values.includes(undefined) ? undefined : values.join('');
}

function wordValue(word: Word, variables: Variables): string | undefined {
  const value = word.parts ? joinParts(word.parts, variables) : word.value;
  if (value === undefined || !/^~(?:\/|$)/.test(word.text)) return value;
  return variables.HOME === undefined ? undefined : variables.HOME + value.slice(1);
}

/** Every call in a command, in order, but for those of its own functions. */
export function callsIn(command: Command, given: Variables): Call[] {
  if (typeof command !== 'string')
    return [{ words: command.map((value, start) => ({ value, start, end: start + 1 })), inputs: [] }];
  const variables = { ...given };
  const functions = new Set<string | undefined>();
  const calls: Call[] = [];
  const read = (word: Word): CallWord => ({ value: wordValue(word, variables), start: word.pos, end: word.end });
  const visit = (node: SyntaxNode): void => {
    // The offsets inside such a script are not the command's own.
    if (node.type === 'Script' && node.source !== undefined) return;
    if (node.type === 'Function') functions.add(node.name.value);
    if (node.type === 'Assignment' && node.value.type === 'Word')
      variables[node.name] = wordValue(node.value, variables);
    if (node.type === 'Command' && node.name)
      calls.push({
        words: [node.name, ...node.args.filter((word) => word.type === 'Word')].map(read),
        inputs: node.redirects.flatMap((one) => (one.operator === '<' && one.target ? [read(one.target)] : [])),
      });
    forEachChild(node, visit);
  };
  visit(parse(command));
  return calls.filter(({ words }) => words[0]?.value === undefined || !functions.has(words[0].value));
}

/** Puts other words in the place of some of a command's. All else stays as it was written. */
export function replaceWords(command: Command, changes: ReadonlyMap<CallWord, string[]>): Command {
  const lastFirst = [...changes].sort(([a], [b]) => b.start - a.start);
  if (typeof command === 'string')
    return lastFirst.reduce(
      (line, [{ start, end }, words]) => line.slice(0, start) + shellQuote(...words) + line.slice(end),
      command,
    );
  return lastFirst.reduce(
    (all, [{ start, end }, words]) => [...all.slice(0, start), ...words, ...all.slice(end)],
    [...command],
  );
}

export const isShell = (program: string): boolean => /^(?:ba|da|z|k)?sh$/.test(basename(program));

/** The word of a call such as `bash -lc "…"` that is itself a command. */
export function innerCommand({ words }: Call): CallWord | undefined {
  const flag = words.findIndex(({ value }) => /^-[a-z]*c$/.test(value ?? ''));
  return isShell(words[0]?.value ?? '') && flag > 0 ? words[flag + 1] : undefined;
}

/** Splits `--config=/path` before its value. Any other word is all value. */
export function splitOption(word: string): [option: string, value: string] {
  const option = /^--?[\w-]+=|^[A-Za-z_]\w*=/.exec(word)?.[0] ?? '';
  return [option, word.slice(option.length)];
}
