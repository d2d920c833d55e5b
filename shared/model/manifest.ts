import * as z from 'zod';
import { sessionIdSchema } from './agent-schemas';
import { isSafePath } from './repo-path';

/**
 * Version 2 can hold worktrees, plain folders, current sessions and unreadable files. Version 3 can hold extra folders,
 * so a release that would leave their changes behind refuses it. Earlier versions need no conversion.
 */
export const MANIFEST_VERSION = 3;

/** In a sandbox, the refs under this prefix hold the work of each worktree that is outside the repo. */
export const OUTSIDE_WORKTREE_REFS = 'refs/outside-worktrees/';

export const oidSchema = z.string().regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/);
export const safePathSchema = z.string().refine(isSafePath, 'not a safe path');
export const objectFormatSchema = z.enum(['sha1', 'sha256']);
export type ObjectFormat = z.infer<typeof objectFormatSchema>;

// eslint-disable-next-line no-control-regex -- git forbids exactly these in a ref's name
const refNameSchema = z.string().regex(/^refs\/(?!.*(?:\.\.|@\{|\/\/))[^\x00-\x20\x7f~^:?*[\\]+$/);

const repoStateSchema = z.object({
  /** Empty for the repo itself; otherwise a submodule's or nested repo's folder. */
  path: z.union([z.literal(''), safePathSchema]),
  /** Only for a linked worktree: the path of the repo that it is linked to, or null if that did not move with it. */
  worktreeOf: z
    .union([z.literal(''), safePathSchema])
    .nullable()
    .optional(),
  /** Only for the top folder, when that is not a git repo. It then has no branch, refs or index. */
  isPlainFolder: z.literal(true).optional(),
  /** The ref that HEAD names, or null when it is detached. */
  branch: refNameSchema.nullable(),
  /** Null before the first commit. */
  head: oidSchema.nullable(),
  refs: z.record(refNameSchema, oidSchema),
  shallow: z.array(oidSchema),
  partial: z.boolean(),
  /** The merge, rebase or the like that is under way, and the objects that its files name. */
  operation: z.string().nullable(),
  operationObjects: z.array(oidSchema),
  intentToAdd: z.array(z.string()),
  skipWorktree: z.array(z.string()),
  assumeUnchanged: z.array(z.string()),
  config: z.array(z.tuple([z.string(), z.string()])),
  /** For each unchanged file that has a filter: its bytes on disk, and what the clean filter makes of them. */
  filtered: z.array(z.object({ filter: z.string(), raw: oidSchema, clean: oidSchema })),
});
export type RepoState = z.infer<typeof repoStateSchema>;

const leftBehindSchema = z.object({
  path: z.string(),
  reason: z.enum(['env', 'committed-env', 'large', 'unsafe-name', 'special-file', 'secret', 'unreadable']),
});
export type LeftBehind = z.infer<typeof leftBehindSchema>;

export const manifestSchema = z.object({
  version: z.literal([1, 2, MANIFEST_VERSION]),
  repos: z.tuple([repoStateSchema], repoStateSchema),
  leftBehind: z.array(leftBehindSchema),
  /** The other folders that the agents work in, by their paths on the laptop. */
  extraFolders: z.array(z.object({ path: z.string(), leftBehind: z.array(leftBehindSchema) })).optional(),
  /** How far each of the session's and the user's files had got, in bytes. */
  files: z.record(safePathSchema, z.number().int().nonnegative()),
  /** The conversation that was open last, if that is one that was begun in the sandbox, as by /clear. */
  currentSession: sessionIdSchema.optional(),
  /** The same for each of the other sessions, by the id that it was handed off with. */
  otherCurrentSessions: z.record(sessionIdSchema, sessionIdSchema).optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

/** Gives the contents the lowest version that can hold them, so that an older release reads whatever it could. */
export function manifestOf(contents: Omit<Manifest, 'version'>): Manifest {
  if (contents.extraFolders) return { version: 3, ...contents };
  const needsVersion2 =
    contents.currentSession !== undefined ||
    contents.otherCurrentSessions !== undefined ||
    contents.repos.some(({ worktreeOf, isPlainFolder }) => worktreeOf !== undefined || isPlainFolder) ||
    contents.leftBehind.some(({ reason }) => reason === 'unreadable');
  return { version: needsVersion2 ? 2 : 1, ...contents };
}

/** A plain folder, or a repo with no commit yet. A return gives neither a branch, a ref or a commit. */
export const hasNoHistory = ({ path, head, refs }: RepoState): boolean =>
  path === '' && head === null && Object.keys(refs).length === 0;

/** Whether a repo shares its refs and objects with another repo of the same checkpoint. */
export const isInnerWorktree = (repo: RepoState): repo is RepoState & { worktreeOf: string } =>
  typeof repo.worktreeOf === 'string';

/** For each repo, by its path, the commit that a sandbox's history begins at until the rest has arrived. */
export const shallowBoundarySchema = z.record(z.string(), oidSchema);
export type ShallowBoundary = z.infer<typeof shallowBoundarySchema>;

/** The commit at which the history of the repo at `path` ends, or undefined if it has all of it. */
export const oldestCommit = (boundary: ShallowBoundary, path: string): string | undefined =>
  Object.hasOwn(boundary, path) ? boundary[path] : undefined;

/** The objects whose history a checkpoint needs. */
export function historyTips(repos: readonly RepoState[]): string[] {
  const tips = repos.flatMap((repo) => [repo.head ?? [], Object.values(repo.refs), repo.operationObjects].flat());
  return [...new Set(tips)];
}

export function branchName(ref: string | null): string | null {
  return ref?.replace(/^refs\/heads\//, '') ?? null;
}
