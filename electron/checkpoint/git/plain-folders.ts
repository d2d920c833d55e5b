// Which folders outside git may move, and where such a folder begins. Nothing here runs git.
import { realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { exists, listFolder, lstatIfExists, unlessMissing } from '../../system/files';

/** What only the engine knows about this computer's folders. */
export interface FolderFacts {
  /** Folders that hold keys or logins, each with the words for it. */
  privateFolders(): { path: string; name: string }[];
  /** Which of `folders` Lidhop already treats as a whole. They are a folder and those above it, the nearest first. */
  knownRoot(folders: readonly string[]): Promise<string | undefined>;
}

let facts: FolderFacts = { privateFolders: () => [], knownRoot: () => Promise.resolve(undefined) };

/** Called once, when a process creates its engine. */
export function useFolderFacts(given: FolderFacts): void {
  facts = given;
}

export const isKnownRoot = async (folder: string): Promise<boolean> => (await facts.knownRoot([folder])) === folder;

const upwardsFrom = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...upwardsFrom(dirname(folder))];

/** The same for every path to one folder, such as through a bind mount or macOS's /System/Volumes/Data. */
async function identityOf(folder: string): Promise<string> {
  const info = await unlessMissing(stat(folder, { bigint: true })).catch(logIgnored(`look at ${folder}`));
  // Some network disks give every file the inode 0.
  return info?.ino ? `${info.dev}:${info.ino}` : folder;
}

async function identitiesFrom(folder: string): Promise<string[]> {
  const real = await unlessMissing(realpath(folder)).catch(logIgnored(`look at ${folder}`));
  return Promise.all(upwardsFrom(real ?? folder).map(identityOf));
}

/** Why a folder is too wide to move, as a sentence: it is the top of a disk, the home folder, or above that. */
export async function whyTooWide(folder: string): Promise<string | undefined> {
  if (dirname(folder) === folder) return `${folder} is the whole disk, which never moves.`;
  const position = (await identitiesFrom(homedir())).indexOf(await identityOf(folder));
  if (position < 0) return undefined;
  return `${folder} ${position === 0 ? 'is' : 'holds'} your home folder, which never moves.`;
}

/** Why a folder may not move without a repo to say which of its files belong to a project, as a sentence. */
export async function whyRefused(folder: string): Promise<string | undefined> {
  const tooWide = await whyTooWide(folder);
  if (tooWide) return tooWide;
  const own = await identitiesFrom(folder);
  for (const { path, name } of facts.privateFolders()) {
    const other = await identitiesFrom(path);
    const holds = other.includes(own[0] ?? '');
    const isInside = own.includes(other[0] ?? '');
    if (holds && isInside) return `${folder} is ${name}, which never moves.`;
    if (holds || isInside) return `${folder} ${holds ? 'holds' : 'is inside'} ${name}, which never moves.`;
  }
  return undefined;
}

/**
 * Whether the folder has a `.git`, whole or damaged. An empty one doesn't count: Codex's own sandbox puts one wherever
 * it runs a command.
 */
export async function hasGitFiles(folder: string): Promise<boolean> {
  const path = join(folder, '.git');
  const info = await lstatIfExists(path);
  if (!info) return false;
  if (!info.isDirectory()) return info.size > 0;
  // One that can't be read is not known to be empty.
  return (await listFolder(path).catch(logIgnored(`list ${path}`)))?.length !== 0;
}

/** For the root of a repo or of a plain folder: whether it is the second. */
export const isPlainFolder = async (root: string): Promise<boolean> =>
  !(await hasGitFiles(root)) && (await exists(root));

export const looksBare = async (folder: string): Promise<boolean> =>
  (await exists(join(folder, 'objects', 'pack'))) && (await exists(join(folder, 'refs', 'heads')));

export type FolderLocation =
  | { kind: 'plain'; root: string; isKnown: boolean }
  | { kind: 'refused'; reason: string }
  /** `repo` has git's files, so only git can tell what this is. */
  | { kind: 'git-files'; repo: string };

/** `folder` is a real path. The search upwards ends below the home folder and, as git's does, at the top of a disk. */
export async function locateFolder(folder: string): Promise<FolderLocation> {
  const { dev } = await stat(folder);
  const candidates: string[] = [];
  for (const above of upwardsFrom(folder)) {
    if ((await stat(above)).dev !== dev || (await whyTooWide(above))) break;
    const isBare = (await looksBare(above)) && !(await isKnownRoot(above));
    if (isBare || (await hasGitFiles(above))) return { kind: 'git-files', repo: above };
    candidates.push(above);
  }
  const known = await facts.knownRoot(candidates);
  if (known !== undefined && !(await whyRefused(known))) return { kind: 'plain', root: known, isKnown: true };
  const reason = await whyRefused(folder);
  return reason ? { kind: 'refused', reason } : { kind: 'plain', root: folder, isKnown: false };
}
