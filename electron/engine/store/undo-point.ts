import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { objectFormatSchema, oidSchema } from '../../../shared/manifest';
import { listFolder, unlessMissing } from '../../system/files';
import { repoKey } from './records';
import { readStored, writeStored } from './stored-file';

const entrySchema = z.object({ mode: z.string(), oid: oidSchema }).optional();

/** Written before a return changes anything. It is the list of what is left to do, and afterwards the way back. */
const stepsSchema = z.object({
  /** Null when it was saved by an undo that overwrote later edits. */
  sandbox: z.string().nullable(),
  at: z.number(),
  store: z.string(),
  format: objectFormatSchema,
  isFinished: z.boolean(),
  /** The laptop's checkpoint from before, and the one whose HEAD and index `movedRepos` and `newRepos` get. */
  before: oidSchema,
  after: oidSchema,
  changes: z.array(z.object({ path: z.string(), from: entrySchema, to: entrySchema })),
  conflicts: z.array(z.string()),
  movedRepos: z.array(z.string()),
  newRepos: z.array(z.string()),
});
/** While an undo is under way, `redo` is the point that it will leave. */
const pointSchema = stepsSchema.extend({ isPartlyUndone: z.boolean().optional(), redo: stepsSchema.optional() });
export type UndoPoint = z.infer<typeof pointSchema>;

const folderOf = (home: string): string => join(home, 'undo');
const fileOf = (home: string, root: string): string => join(folderOf(home), `${repoKey(root)}.json`);

export const readUndoPoint = (home: string, root: string): Promise<UndoPoint | undefined> =>
  readStored(fileOf(home, root), pointSchema);

export const saveUndoPoint = (home: string, root: string, point: UndoPoint): Promise<void> =>
  writeStored(fileOf(home, root), point);

export const forgetUndoPoint = (home: string, root: string): Promise<void> => rm(fileOf(home, root), { force: true });

export const moveUndoPoint = (home: string, from: string, to: string): Promise<void> =>
  unlessMissing(rename(fileOf(home, from), fileOf(home, to)));

/** Drops the finished points from before `time`, and returns the stores that the others need. */
export async function expireUndoPoints(home: string, time: number): Promise<string[]> {
  const stores: string[] = [];
  for (const name of (await listFolder(folderOf(home))).filter((file) => file.endsWith('.json'))) {
    const point = await readStored(join(folderOf(home), name), pointSchema);
    if (point?.isFinished && point.at < time) await rm(join(folderOf(home), name), { force: true });
    else if (point) stores.push(point.store);
  }
  return stores;
}
