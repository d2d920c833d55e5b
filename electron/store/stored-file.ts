import { rename } from 'node:fs/promises';
import type * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { isNewerThan } from '../../shared/rules/versions';
import { logDebug, logIgnored } from '../system/debug-log';
import { readText, writeJson } from '../system/files';
import { parseRow, type Row } from '../system/json-rows';

/** Turns a file's contents into those of the next version. Throws if they are not what that version held. */
export type Migration = (older: Row) => object;

/** A word that is not in one of this release's lists, such as a new state, in a file that is otherwise in order. */
const isUnknownValue = (issue: z.core.$ZodIssue): boolean =>
  issue.code === 'invalid_key' ||
  issue.code === 'unrecognized_keys' ||
  (issue.code === 'invalid_value' && typeof issue.input === 'string');

/** One kind of file that Lidhop keeps on the laptop. Each kind has a version of its own, which starts at 1. */
export class StoredFormat<T extends object> {
  readonly version: number;

  constructor(
    private readonly schema: z.ZodType<T>,
    /** From version 1 to 2, from 2 to 3, and so on. */
    private readonly migrations: readonly Migration[] = [],
  ) {
    this.version = migrations.length + 1;
  }

  private migrated(value: Row | undefined): object | undefined {
    const version = typeof value?.version === 'number' ? value.version : 1;
    try {
      return this.migrations.slice(version - 1).reduce<object | undefined>((older, next) => next(older as Row), value);
    } catch (error) {
      logIgnored('migrate a stored file')(error);
      return undefined;
    }
  }

  /**
   * An older file is migrated in memory, and changes on disk only with the next write. A newer one is refused and left
   * alone. A damaged one is set aside, never deleted, and then reads as absent.
   */
  async read(path: string): Promise<T | undefined> {
    const text = await readText(path);
    // An empty file may be in the middle of being restored from a backup, and setting it aside would take its contents
    // along.
    if (!text) return undefined;
    const value = parseRow(text);
    const newer = (why: string): Error => new LidhopError('newer_format', `${path} ${why}.`);
    if (isNewerThan(this.version, value)) throw newer('was written by a newer Lidhop');
    const { data, error } = this.schema.safeParse(this.migrated(value), { reportInput: true });
    if (!error) return data;
    if (error.issues.every(isUnknownValue))
      throw newer(`has a value that this Lidhop doesn’t know, at "${error.issues[0]?.path.join('.') ?? ''}"`);
    logDebug(`${path} is damaged, and is being set aside.`);
    await rename(path, `${path}.damaged-${Date.now()}`).catch(logIgnored('set a damaged file aside'));
    return undefined;
  }

  write(path: string, value: T): Promise<void> {
    return writeJson(path, { ...value, version: this.version });
  }
}
