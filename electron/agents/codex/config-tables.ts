// Codex's settings as nested tables: reading, merging, and writing them as flags.
import { parse } from 'smol-toml';
import { readText } from '../../system/files';
import { asRow, type Row } from '../../system/json-rows';

/** A missing file has no settings. Undefined if the file can't be read: the parser's message may quote a key, so none is kept. */
export async function readToml(path: string): Promise<Row | undefined> {
  try {
    // Through JSON, as the spec will take it.
    return JSON.parse(JSON.stringify(parse((await readText(path)) ?? ''))) as Row;
  } catch {
    return undefined;
  }
}

/** As Codex merges its layers: tables key by key, and any other value whole. A later table outranks an earlier one. */
export function mergeTables(...tables: readonly Row[]): Row {
  const merged = new Map<string, unknown>();
  for (const [key, value] of tables.flatMap((table) => Object.entries(table))) {
    const lower = asRow(merged.get(key));
    const upper = asRow(value);
    merged.set(key, lower && upper ? mergeTables(lower, upper) : value);
  }
  return Object.fromEntries(merged);
}

/** An entry for which `change` gives undefined is left out. */
export function mapTable(table: unknown, change: (value: unknown, key: string) => unknown): Row {
  const entries = Object.entries(asRow(table) ?? {}).map(([key, value]) => [key, change(value, key)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export const without = (table: unknown, keys: readonly string[]): Row =>
  mapTable(table, (value, key) => (keys.includes(key) ? undefined : value));

export const isEmpty = (table: Row): boolean => Object.keys(table).length === 0;

/** The settings that hold a path. `*` is each entry of a table or list. */
const PATH_SETTINGS = [
  'model_instructions_file',
  'experimental_compact_prompt_file',
  'model_catalog_json',
  'agents.*.config_file',
  'skills.config.*.path',
  'sandbox_workspace_write.writable_roots.*',
].map((path) => path.split('.'));

function changeAt(value: unknown, [key, ...rest]: readonly string[], change: (path: string) => string): unknown {
  if (key === undefined) return typeof value === 'string' ? change(value) : value;
  if (Array.isArray(value)) return value.map((item) => changeAt(item, rest, change));
  if (!asRow(value)) return value;
  return mapTable(value, (inner, name) => (key === '*' || key === name ? changeAt(inner, rest, change) : inner));
}

export const withPaths = (settings: Row, change: (path: string) => string): Row =>
  PATH_SETTINGS.reduce((changed, path) => changeAt(changed, path, change) as Row, settings);

/** The table that `-c a.b=value` sets. A value that isn't TOML is a string. */
export function tableOfFlag(assignment: string): Row {
  const [, path = '', text = ''] = /^(.*?)=(.*)$/s.exec(assignment) ?? [];
  let value: unknown;
  try {
    ({ value } = parse(`value = ${text}`));
  } catch {
    value = text.trim().replace(/^["']+|["']+$/g, '');
  }
  const keys = path.trim().split('.');
  return path ? (keys.reduceRight((inner, key) => ({ [key]: inner }), value) as Row) : {};
}

/** A value as TOML on one line. */
function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join()}]`;
  const table = asRow(value);
  if (!table) return JSON.stringify(value);
  const pairs = Object.entries(table).map(([name, inner]) => `${JSON.stringify(name)}=${inlineToml(inner)}`);
  return `{${pairs.join()}}`;
}

/** Each table is given whole, since a dotted path can't name a server with a dot in its name. */
export const configFlags = (settings: Row): string[] =>
  Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${inlineToml(value)}`]);
