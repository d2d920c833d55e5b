// Codex runs a hook only if its settings hold the hook's hash, under a key that says where the hook is written.
import { createHash } from 'node:crypto';
import { asRow, keysAt, listAt, numberAt, type Row, textAt } from '../../system/json-rows';
import type { ListedHook } from '../hook-setup';
import { mapTable } from './config-tables';

const IGNORES_MATCHER = ['UserPromptSubmit', 'Stop', 'Interrupt', 'PreModelRequest'];
/** Codex is ending a turn or a session, and waits only a moment for these. */
const HURRIED = ['SessionEnd', 'Interrupt'];
const ADDS_CONTEXT = ['PreToolUse', 'PostToolUse', 'SessionStart', 'UserPromptSubmit', 'SubagentStart'];
const USUAL_CONTEXT_LIMIT = 2500;

export interface KeyedHook extends ListedHook {
  /** Follows the name of the hook's file in its key, as in `:pre_tool_use:0:1`. */
  position: string;
}

const snakeCase = (event: string): string => event.replace(/\B[A-Z]/g, '_$&').toLowerCase();

export const positionOf = (event: string, group: number, index: number): string =>
  `:${snakeCase(event)}:${group}:${index}`;

/** All the hooks of a table, Lidhop's own included. */
export const keyedHooksIn = (table: unknown): KeyedHook[] =>
  keysAt(table).flatMap((event) =>
    listAt(table, event).flatMap((group, groupIndex) =>
      listAt(group, 'hooks').map((hook, index) => ({
        event,
        matcher: textAt(group, 'matcher'),
        hook: mapTable(hook, (value) => value ?? undefined),
        position: positionOf(event, groupIndex, index),
      })),
    ),
  );

/** Codex's JSON library turns a number of a tool's input into a table before it is hashed. */
function withWrappedNumbers(value: unknown): unknown {
  if (typeof value === 'number') return { '$serde_json::private::Number': String(value) };
  if (Array.isArray(value)) return value.map(withWrappedNumbers);
  return asRow(value) ? mapTable(value, withWrappedNumbers) : value;
}

/** A hook with Codex's defaults filled in, and without what has no effect. */
function normalHook({ event, hook }: ListedHook): Row {
  const isHurried = HURRIED.includes(event);
  const timeout = Math.max(1, numberAt(hook, 'timeout') ?? (isHurried ? 1 : 600));
  const { type, command, server, tool, statusMessage, onFailure, additionalContextLimit: limit } = hook;
  const common = { type, statusMessage, onFailure, timeout: isHurried ? Math.min(timeout, 3) : timeout };
  if (type !== 'command') return { ...common, server, tool, input: withWrappedNumbers(hook.input ?? {}) };
  const hasLimit = ADDS_CONTEXT.includes(event) && limit !== USUAL_CONTEXT_LIMIT;
  return { ...common, command, async: hook.async === true, additionalContextLimit: hasLimit ? limit : undefined };
}

function withSortedKeys(_key: string, value: unknown): unknown {
  const table = asRow(value);
  return table ? Object.fromEntries(Object.entries(table).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

export function hookHash(listed: ListedHook): string {
  const { event, matcher } = listed;
  const identity = {
    event_name: snakeCase(event),
    matcher: IGNORES_MATCHER.includes(event) ? undefined : matcher,
    hooks: [normalHook(listed)],
  };
  return `sha256:${createHash('sha256').update(JSON.stringify(identity, withSortedKeys)).digest('hex')}`;
}
