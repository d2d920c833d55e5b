import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { hasCode } from '../../shared/model/errors';
import { NEWLINE, split } from './byte-reader';
import { logIgnored } from './debug-log';
import { unlessMissing } from './files';
import type { Bytes } from './run';

/** A line of a transcript or event stream. Agents add kinds and fields in every release, so nothing is assumed. */
export type Row = Record<string, unknown>;

/** Longer rows are pasted files and images. They are copied in full, but not parsed. */
export const LONGEST_ROW = 4 * 1024 * 1024;
const TAIL = 2 * 1024 * 1024;

export function asRow(value: unknown): Row | undefined {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Row) : undefined;
}

export function parseRow(line: string | Buffer): Row | undefined {
  try {
    return asRow(JSON.parse(line.toString()));
  } catch (error) {
    // A line that isn't JSON is expected: the agent may still be writing it, or it is plain output.
    if (!(error instanceof SyntaxError)) logIgnored('parse a row')(error);
    return undefined;
  }
}

export function at(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => asRow(inner)?.[key], value);
}

export function textAt(value: unknown, ...path: string[]): string | undefined {
  const inner = at(value, ...path);
  return typeof inner === 'string' ? inner : undefined;
}

export function numberAt(value: unknown, ...path: string[]): number | undefined {
  const inner = at(value, ...path);
  return typeof inner === 'number' ? inner : undefined;
}

export function listAt(value: unknown, ...path: string[]): unknown[] {
  const inner = at(value, ...path);
  return Array.isArray(inner) ? inner : [];
}

export const textsAt = (value: unknown, ...path: string[]): string[] =>
  listAt(value, ...path).filter((item) => typeof item === 'string');

export const keysAt = (value: unknown, ...path: string[]): string[] => Object.keys(asRow(at(value, ...path)) ?? {});

export function pick(row: Row | undefined, keys: readonly string[]): Row {
  return Object.fromEntries(Object.entries(row ?? {}).filter(([key, value]) => keys.includes(key) && value !== null));
}

/**
 * With `mentioning`, only rows that hold one of those words are parsed. A row that is too long is skipped, or replaced
 * by `tooLong`.
 */
export async function* rowsIn(bytes: Bytes, mentioning?: readonly string[], tooLong?: Row): AsyncGenerator<Row> {
  for await (const line of split(bytes, NEWLINE, LONGEST_ROW)) {
    const row = !mentioning || mentioning.some((word) => line.includes(word)) ? parseRow(line) : undefined;
    if (row) yield row;
    else if (tooLong && line.length === LONGEST_ROW) yield tooLong;
  }
}

export async function* rowsOf(
  path: string | undefined,
  mentioning?: readonly string[],
  start = 0,
): AsyncGenerator<Row> {
  try {
    if (path) yield* rowsIn(createReadStream(path, { start }), mentioning);
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
  }
}

export async function firstOf(rows: AsyncIterable<Row>): Promise<Row | undefined> {
  for await (const row of rows) return row;
  return undefined;
}

/** The rows near the end of a file. */
export async function* lastRowsOf(path: string, mentioning?: readonly string[]): AsyncGenerator<Row> {
  const size = (await unlessMissing(stat(path)))?.size ?? 0;
  yield* rowsOf(path, mentioning, Math.max(0, size - TAIL));
}
