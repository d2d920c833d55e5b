import { commandLineOf, exactWordsOf } from '../process-words';

const HOOKLESS_FLAGS = ['--bare', '--safe-mode', '--restricted'];
const HOOKLESS_VARIABLE = /^(CLAUDE_CODE_(?:SIMPLE|SAFE_MODE))=(?:1|true|yes|on)$/i;

const optionsIn = (words: readonly string[]): string[] =>
  words.slice(0, words.includes('--') ? words.indexOf('--') : undefined);

export function flagValue(words: readonly string[], flag: string): string | undefined {
  const options = optionsIn(words);
  return options.includes(flag)
    ? (options[options.indexOf(flag) + 1] ?? '')
    : options.find((word) => word.startsWith(`${flag}=`))?.slice(flag.length + 1);
}

export const hasFlag = (words: readonly string[], flag: string): boolean => optionsIn(words).includes(flag);

/** The tools that every use of a flag lists, such as `Edit,Write "Bash(git push *)"`. Undefined if the flag is absent. */
export function toolsAfter(words: readonly string[], ...flags: string[]): string[] | undefined {
  let values: string[] | undefined;
  let isListing = false;
  for (const word of optionsIn(words)) {
    const flag = flags.find((name) => word === name || word.startsWith(`${name}=`));
    if (flag) values = [...(values ?? []), word.slice(flag.length + 1)];
    else if (isListing && !word.startsWith('-')) values?.push(word);
    if (word.startsWith('-')) isListing = word === flag;
  }
  return values && (values.join(' ').match(/[^\s,(]+(?:\((?:[^()]|\([^()]*\))*\))?/g) ?? []);
}

/** What in a command line or an environment makes Claude Code skip the hooks in the user's settings. */
export function hooklessCause(words: readonly string[], variables: readonly string[]): string | undefined {
  if (flagValue(words, '--setting-sources')?.includes('user') === false) return '--setting-sources';
  if (/"disableAllHooks"\s*:\s*true/.test(flagValue(words, '--settings') ?? ''))
    return '--settings with "disableAllHooks"';
  return (
    HOOKLESS_FLAGS.find((flag) => hasFlag(words, flag)) ??
    variables.map((pair) => HOOKLESS_VARIABLE.exec(pair)?.[1]).find(Boolean)
  );
}

export async function hooklessCauseOf(pid: number): Promise<string | undefined> {
  return hooklessCause(await commandLineOf(pid), (await exactWordsOf(pid, 'variables')) ?? []);
}
