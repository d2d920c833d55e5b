// Which hooks can run in a sandbox, and in what form. Both agents list hooks as { Event: [{ matcher, hooks: […] }] }.
import { homedir } from 'node:os';
import type { SetupItem } from '../../shared/model/agent-setup';
import { asRow, keysAt, listAt, type Row, textAt, textsAt } from '../system/json-rows';
import { commandInSandbox, commandNeeds } from './command-needs';
import { isFence } from './hook-file';
import { asLine, type SetupCollector } from './setup-collector';
import { maskSecrets, secretsGap } from './setup-secrets';
import { callsIn, type Variables } from './shell-calls';
import { whyUnreachable } from './url-reach';

export interface ListedHook {
  event: string;
  matcher: string | undefined;
  hook: Row;
}

export interface CarriedHook extends ListedHook {
  /** What the preview calls it. */
  name: string;
  /** It would not have run in a sandbox as it was written. */
  isChanged: boolean;
}

export interface HookOptions {
  canBlock: boolean;
  /** What the agent sets for a hook's command. */
  variables?: Variables;
  /** Whose hook it is, as in "the plugin kit", if it is not the user's own. */
  owner?: string;
  /** The agent reads it from a file that travels as it is, so it runs there unchanged. */
  isInPlace?: boolean;
}

/** The hooks of a table, without Lidhop's own. */
export const hooksIn = (table: unknown): ListedHook[] =>
  keysAt(table).flatMap((event) =>
    listAt(table, event).flatMap((group) =>
      listAt(group, 'hooks').flatMap((each) => {
        const hook = asRow(each);
        return hook && !isFence(hook) ? [{ event, matcher: textAt(group, 'matcher'), hook }] : [];
      }),
    ),
  );

export function hookTable(hooks: readonly ListedHook[]): Row {
  const table = new Map<string, Row[]>();
  for (const { event, matcher, hook } of hooks)
    table.set(event, [...(table.get(event) ?? []), { matcher, hooks: [hook] }]);
  return Object.fromEntries(table);
}

/** Replaces each `${NAME}` that `variables` has. */
export const withVariables = (text: string, variables: Variables): string =>
  text.replace(/\$\{([\w.]+)\}/g, (all, name: string) => variables[name] ?? all);

export function hookItem({ event, hook }: ListedHook, owner?: string): SetupItem {
  const [what = ''] = ['command', 'url', 'tool', 'prompt'].flatMap((key) => textAt(hook, key) ?? []);
  const name = `${event}: ${maskSecrets([what, ...textsAt(hook, 'args')].join(' '))}`;
  return asLine({ kind: 'hook', name: owner ? `${name} (${owner})` : name });
}

const NOTIFIER =
  /^(?:\S*\/)?(?:afplay|say|terminal-notifier|notify-send|true|osascript -e (?:beep|display notification))(?: |$)/;

/** A sound or a banner at the end of a turn is the commonest hook, and it restricts nothing. */
function onlyNotifies(hook: Row): boolean {
  const calls = callsIn(textAt(hook, 'command') ?? '', {});
  return calls.length > 0 && calls.every(({ words }) => NOTIFIER.test(words.map(({ value }) => value).join(' ')));
}

/** A hook that has arguments is run without a shell. */
const hasArguments = (hook: Row): boolean => Array.isArray(hook.args);
const withWords = (hook: Row, [command, ...args]: string[]): Row => ({ ...hook, command, args });

/**
 * Sends what a hook needs, and returns it as the sandbox should have it. Undefined, with a gap, if it can't work there.
 */
export async function carryHook(
  setup: SetupCollector,
  listed: ListedHook,
  { canBlock, variables = {}, owner, isInPlace }: HookOptions,
): Promise<CarriedHook | undefined> {
  const item = hookItem(listed, owner);
  const isRule = canBlock && !onlyNotifies(listed.hook);
  const { value: hook, missing } = setup.secrets.hide(listed.hook, item);
  if (missing.length > 0 && !isInPlace) return void setup.gaps.push(secretsGap(item, missing, isRule));

  const url = textAt(hook, 'url');
  const unreachable = url === undefined ? undefined : whyUnreachable(url, setup.request.network);
  if (unreachable) return void setup.gaps.push({ ...item, ...unreachable, isRule });

  const command = textAt(hook, 'command');
  if (command === undefined) {
    setup.carried.push(item);
    return { ...listed, name: item.name, hook, isChanged: false };
  }
  const place = { ...setup.place, home: homedir(), variables };
  const words = [command, ...textsAt(hook, 'args')].map((word) => withVariables(word, variables));
  const needs = await (hasArguments(hook) ? commandNeeds(words, place) : commandNeeds(command, place));
  if (!(await setup.sendNeeds(needs, item, isRule))) return undefined;
  setup.carried.push(item);
  return {
    ...listed,
    name: item.name,
    hook: typeof needs.command === 'string' ? { ...hook, command: needs.command } : withWords(hook, needs.command),
    isChanged: needs.replacedPaths.length > 0 && missing.length === 0,
  };
}

/** In the sandbox: a hook from `carryHook`, with the sandbox's paths. */
export function hookInSandbox(hook: Row, pathThere: (path: string) => string): Row {
  const command = textAt(hook, 'command');
  if (command === undefined) return hook;
  if (!hasArguments(hook)) return { ...hook, command: commandInSandbox(command, pathThere) };
  return withWords(hook, commandInSandbox([command, ...textsAt(hook, 'args')], pathThere));
}
