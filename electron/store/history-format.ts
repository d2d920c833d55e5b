import { createHash } from 'node:crypto';
import * as z from 'zod';
import { objectFormatSchema, oidSchema } from '../../shared/model/manifest';
import { StoredFormat } from './stored-file';

const fileSchema = z.object({ mode: z.string(), oid: oidSchema }).optional();
const changesSchema = z.array(z.object({ path: z.string(), from: fileSchema, to: fileSchema }));

/**
 * A change to one repo's git state: the repo gets the HEAD and index that it has in the checkpoint `to`, or is removed.
 */
const repoStepSchema = z.object({ path: z.string(), action: z.enum(['move', 'create', 'remove']), to: oidSchema });
export type RepoStep = z.infer<typeof repoStepSchema>;

const folderStepSchema = z.object({ path: z.string(), changes: changesSchema });
export type FolderStep = z.infer<typeof folderStepSchema>;

/**
 * A return or an undo. The entry is written before anything changes, as the list of what to do, and later serves to
 * reverse it.
 */
const entrySchema = z.object({
  id: z.string(),
  kind: z.enum(['return', 'undo']),
  at: z.number(),
  sandbox: z.string().nullable(),
  store: z.string(),
  format: objectFormatSchema,
  isFinished: z.boolean(),
  /** The laptop's checkpoint from just before. */
  before: oidSchema,
  changes: changesSchema,
  repos: z.array(repoStepSchema),
  /** The changes in the extra folders, each of which has its absolute path. */
  folders: z.array(folderStepSchema).optional(),
  /** The paths that don't hold what was wanted: a return's conflicts, or what was in an undo's way. */
  conflicts: z.array(z.string()),
  /** Of a return: the sandbox's checkpoint, and when the handoff that it belongs to began. */
  source: oidSchema.optional(),
  handoffAt: z.number().optional(),
  /** Of an undo: the earliest entry that it reversed, and whether it overwrote work that no `back` can bring again. */
  undid: z.string().optional(),
  holdsOnlyCopy: z.boolean().optional(),
});
export type HistoryEntry = z.infer<typeof entrySchema>;

/** The changes in the repo and in the extra folders, for their contents. The paths are from different folders. */
export const allChanges = ({ changes, folders = [] }: HistoryEntry): HistoryEntry['changes'] => [
  ...changes,
  ...folders.flatMap((folder) => folder.changes),
];

const historySchema = z.object({
  /** Null in a file from version 1, until its next entry. The inode identifies the folder after it has been moved. */
  repo: z.object({ root: z.string(), inode: z.string().nullable() }).nullable(),
  /** Oldest first. */
  entries: z.array(entrySchema),
});
export type History = z.infer<typeof historySchema>;

/** Short enough to type, and never the same for two entries of one repo. */
export const entryId = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 8);

const version1Steps = entrySchema
  .pick({ at: true, sandbox: true, store: true, format: true, isFinished: true, before: true, conflicts: true })
  .extend({ after: oidSchema, changes: changesSchema, movedRepos: z.array(z.string()), newRepos: z.array(z.string()) });
const version1 = version1Steps.extend({ isPartlyUndone: z.boolean().optional(), redo: version1Steps.optional() });

/** Version 1 held one point: the last return, or with no sandbox what the last undo overwrote. */
function fromUndoPoint(older: unknown): History {
  const { after, movedRepos, newRepos, isPartlyUndone, redo, ...point } = version1.parse(older);
  const steps = (paths: string[], action: RepoStep['action']): RepoStep[] =>
    paths.map((path) => ({ path, action, to: after }));
  const first: HistoryEntry = {
    ...point,
    id: entryId(point.at, point.before),
    isFinished: point.isFinished || isPartlyUndone === true,
    repos: [...steps(newRepos, 'create'), ...steps(movedRepos, 'move')],
    ...(point.sandbox === null ? { kind: 'undo', holdsOnlyCopy: true } : { kind: 'return', source: after }),
  };
  if (!isPartlyUndone) return { repo: null, entries: [first] };
  // An undo of that return was cut short, or found something in its way. `redo` is what that undo had saved.
  const undo: HistoryEntry = {
    ...point,
    id: entryId(first.id),
    kind: 'undo',
    at: redo?.at ?? point.at,
    before: redo?.before ?? point.before,
    changes: redo?.changes ?? [],
    repos: [],
    conflicts: point.isFinished ? point.changes.map(({ path }) => path) : [],
    undid: first.id,
    holdsOnlyCopy: redo !== undefined,
  };
  return { repo: null, entries: [first, undo] };
}

export const historyFormat = new StoredFormat(historySchema, [fromUndoPoint]);
