import { rename } from 'node:fs/promises';
import type * as z from 'zod';
import { LidhopError } from '../../../shared/errors';
import { isNewerThan } from '../../../shared/versions';
import { parseRow } from '../../agents/rows';
import { ignore } from '../../system/async';
import { readText, writeJson } from '../../system/files';

/** Of every file that Lidhop keeps on the laptop. */
export const STORE_VERSION = 1;

/** A damaged file is set aside, never deleted, and then reads as absent. */
export async function readStored<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const text = await readText(path);
  if (text === undefined) return undefined;
  const value = parseRow(text);
  if (isNewerThan(STORE_VERSION, value))
    throw new LidhopError('newer_format', `${path} was written by a newer Lidhop.`);
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  await rename(path, `${path}.damaged-${Date.now()}`).catch(ignore);
  return undefined;
}

export function writeStored(path: string, value: object): Promise<void> {
  return writeJson(path, { version: STORE_VERSION, ...value });
}
