import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import {
  type ObjectFormat,
  objectFormatSchema,
  OUTSIDE_WORKTREE_REFS,
  type RepoState,
} from '../../shared/model/manifest';
import type { TreeEntry } from '../../shared/model/tree';
import { exists, expandHome, lstatIfExists, readText, realPathOrSame, unlessMissing } from '../system/files';
import { git, gitLines, gitOrNull, type GitPlace, gitRecords, tryGit } from './git/command';
import { type GitConfig, impliedIdentity, readConfig, travellingConfig } from './git/config';
import { readOperation } from './operation';
import { blobId } from './store';

export interface IndexEntry extends TreeEntry {
  path: string;
  stage: string;
  /** `ls-files -v`'s letter: S for skip-worktree, and lower case for assume-unchanged. */
  tag: string;
}

/** One repo as git reports it, read without locks, hooks or filters. */
export interface RepoReading {
  place: GitPlace;
  format: ObjectFormat;
  gitFolder: string;
  /** The git folder that all worktrees share. It differs from `gitFolder` only in a linked worktree. */
  commonFolder: string;
  objectFolder: string;
  config: GitConfig;
  state: RepoState;
  index: IndexEntry[];
  /** A nested repo is listed as its folder, with a trailing slash. */
  untracked: string[];
  /** The folders that git could not look into. */
  unreadable: string[];
  stateFiles: Map<string, Buffer>;
}

export async function gitPath(place: GitPlace, name: string): Promise<string> {
  return resolve(place.cwd, await git(place, ['rev-parse', '--git-path', name]));
}

/**
 * Whether the folder is a repo. Having a `.git` isn't enough: Codex's own sandbox puts an empty one wherever it runs a
 * command.
 */
export async function isRepoFolder(folder: string): Promise<boolean> {
  const info = await lstatIfExists(join(folder, '.git'));
  return info?.isFile() ? info.size > 0 : exists(join(folder, '.git', 'HEAD'));
}

export async function readIndex(place: GitPlace): Promise<IndexEntry[]> {
  return (await gitRecords(place, ['ls-files', '--stage', '-v', '-z'])).map((record) => {
    // A record is `TAG MODE OID STAGE<tab>PATH`, and the tag and the stage are one character each.
    const tab = record.indexOf('\t');
    const modeEnd = record.indexOf(' ', 2);
    return {
      tag: record.charAt(0),
      mode: record.slice(2, modeEnd),
      oid: record.slice(modeEnd + 1, tab - 2),
      stage: record.charAt(tab - 1),
      path: record.slice(tab + 1),
    };
  });
}

/** In the index, "intent to add" looks like an empty file. Only a diff tells them apart. */
async function intentToAdd(place: GitPlace, format: ObjectFormat, index: IndexEntry[]): Promise<string[]> {
  const emptyBlob = blobId(format, Buffer.alloc(0));
  const empty = index.filter((entry) => entry.oid === emptyBlob && entry.stage === '0');
  if (empty.length === 0) return [];
  const emptyTree = await git(place, ['hash-object', '-t', 'tree', '--stdin']);
  const args = ['diff-index', '--cached', '--ita-invisible-in-index', '--name-only', '-z', emptyTree];
  const staged = new Set(await gitRecords(place, args));
  return empty.map((entry) => entry.path).filter((path) => !staged.has(path));
}

/**
 * Local branches and tags, what they track, and in a sandbox the agent's stash, its other worktrees, and which of HEAD's
 * commits a remote has. The user's stash stays home.
 */
async function readRefs(place: GitPlace, isSandbox: boolean): Promise<Record<string, string>> {
  const format = '--format=%(refname) %(objectname) %(upstream) %(symref)';
  const rows = (await gitLines(place, ['for-each-ref', format])).map((line) => line.split(' '));
  const tracked = new Set(rows.flatMap(([, , upstream, target]) => [upstream, target]));
  if (isSandbox && rows.some(([name = '']) => name.startsWith('refs/remotes/') && !tracked.has(name))) {
    // This fails while HEAD has no commit.
    const merged = await tryGit(place, ['for-each-ref', '--format=%(refname)', '--merged=HEAD', 'refs/remotes']);
    for (const name of merged.stdout.toString().split('\n')) tracked.add(name);
  }
  const isSent = (name: string): boolean =>
    /^refs\/(?:heads\/(?!lidhop\/)|tags\/)/.test(name) ||
    tracked.has(name) ||
    (isSandbox && (name === 'refs/stash' || name.startsWith(OUTSIDE_WORKTREE_REFS)));
  return Object.fromEntries(
    rows.filter(([name = '', , , target]) => isSent(name) && !target).map(([name = '', oid = '']) => [name, oid]),
  );
}

async function readExcludes(place: GitPlace, config: GitConfig, commonFolder: string): Promise<Buffer> {
  const standard = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', 'ignore');
  const global = expandHome(config.get('core.excludesfile') ?? standard);
  // The last match wins, and the repo's own list outranks the global one.
  const files = [global && resolve(place.cwd, global), join(commonFolder, 'info', 'exclude')].filter(Boolean);
  const texts = await Promise.all(files.map(readText));
  return Buffer.from(texts.filter(Boolean).join('\n'));
}

/** Also lists the folders that git could not open, which it skips with only a warning. */
export async function listUntracked(
  place: GitPlace,
  most = Infinity,
): Promise<Pick<RepoReading, 'untracked' | 'unreadable'>> {
  let warnings = '';
  const args = ['ls-files', '--others', '--exclude-standard', '-z'];
  const untracked = await gitRecords(place, args, { most, onWarnings: (text) => (warnings = text) });
  const unreadable = Array.from(
    warnings.matchAll(/could not open directory '(.+)\/': Permission denied/g),
    ([, path]) => path ?? '',
  );
  return { untracked, unreadable };
}

interface ReadingOptions {
  isSandbox?: boolean;
  mostFiles?: number;
  env?: Record<string, string>;
  /** Given these, it reads only git's own files, and does not search the working tree. */
  others?: Pick<RepoReading, 'untracked' | 'unreadable'>;
}

export async function readRepo(
  root: string,
  path: string,
  { isSandbox = false, mostFiles = Infinity, env = {}, others: knownOthers }: ReadingOptions = {},
): Promise<RepoReading> {
  const cwd = join(root, path);
  // Without the ceiling, git would answer for the outer repo when a nested repo's .git is damaged.
  const place = { cwd, env: { GIT_CEILING_DIRECTORIES: resolve(cwd, '..'), ...env } };
  const [gitFolder, common, branch, head, refs, config, index, { untracked, unreadable }] = await Promise.all([
    git(place, ['rev-parse', '--absolute-git-dir']),
    git(place, ['rev-parse', '--git-common-dir']),
    gitOrNull(place, ['symbolic-ref', '-q', 'HEAD']),
    gitOrNull(place, ['rev-parse', '-q', '--verify', 'HEAD']),
    readRefs(place, isSandbox),
    readConfig(place),
    readIndex(place),
    knownOthers ?? listUntracked(place, mostFiles),
  ]);
  const commonFolder = await realPathOrSame(resolve(cwd, common));
  const format = objectFormatSchema.parse(config.get('extensions.objectformat') ?? 'sha1');
  const operation = await readOperation(place, gitFolder);

  const stateFiles = new Map(operation.files).set('info/exclude', await readExcludes(place, config, commonFolder));
  for (const [folder, name] of [
    [commonFolder, 'info/attributes'],
    [gitFolder, 'info/sparse-checkout'],
  ] as const) {
    const bytes = await unlessMissing(readFile(join(folder, name)));
    if (bytes) stateFiles.set(name, bytes);
  }

  const flagged = (tag: RegExp): string[] =>
    index.filter((entry) => entry.tag !== 'H' && entry.stage === '0' && tag.test(entry.tag)).map((entry) => entry.path);
  const state: RepoState = {
    path,
    branch,
    head,
    refs: branch && head ? { ...refs, [branch]: head } : refs,
    shallow: ((await readText(join(commonFolder, 'shallow'))) ?? '').split('\n').filter(Boolean).sort(),
    partial: [...config.keys()].some((key) => /^(?:remote\..*\.promisor|extensions\.partialclone)$/.test(key)),
    operation: operation.name,
    operationObjects: operation.objects,
    intentToAdd: await intentToAdd(place, format, index),
    skipWorktree: flagged(/s/i),
    assumeUnchanged: flagged(/[a-z]/),
    config: [...travellingConfig(config), ...(await impliedIdentity(place, config))],
    filtered: [],
  };
  const folders = {
    gitFolder: await realPathOrSame(gitFolder),
    commonFolder,
    objectFolder: join(commonFolder, 'objects'),
  };
  return { place, format, ...folders, config, state, index, untracked, unreadable, stateFiles };
}
