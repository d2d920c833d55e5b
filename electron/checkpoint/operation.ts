import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { listFolder, lstatIfExists, unlessMissing } from '../system/files';
import { asLines, gitLines, type GitPlace } from './git/command';

const MARKERS = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  sequencer: 'cherry-pick',
};

/** Everything in a git folder that belongs to an operation under way. */
export const OPERATION_FILES = [
  ...Object.keys(MARKERS),
  'MERGE_MSG',
  'MERGE_MODE',
  'MERGE_AUTOSTASH',
  'REBASE_HEAD',
  'ORIG_HEAD',
];

/** A merge, rebase, cherry-pick or revert that is under way. `name` is null if there is none. */
export interface GitOperation {
  name: string | null;
  files: Map<string, Buffer>;
  /** The commits that the files name. Some may be on no branch, such as those still to be picked. */
  objects: string[];
}

export async function readOperation(place: GitPlace, gitFolder: string): Promise<GitOperation> {
  const present = new Set(await listFolder(gitFolder));
  const name = Object.entries(MARKERS).find(([file]) => present.has(file))?.[1] ?? null;
  const files = new Map<string, Buffer>();
  if (!name) return { name, files, objects: [] };

  const add = async (path: string): Promise<void> => {
    const info = await lstatIfExists(join(gitFolder, path));
    if (info?.isDirectory()) for (const child of await listFolder(join(gitFolder, path))) await add(`${path}/${child}`);
    const bytes = info?.isFile() ? await unlessMissing(readFile(join(gitFolder, path))) : undefined;
    if (bytes) files.set(path, bytes);
  };
  for (const file of OPERATION_FILES) await add(file);

  const named = [...files.values()].flatMap((bytes) => [
    ...bytes.toString().matchAll(/^(?:[a-z]+ (?:-[cC] )?)?([0-9a-f]{7,64})\b/gm),
  ]);
  const candidates = new Set(named.map((match) => match[1] ?? ''));
  const objects = await gitLines(place, ['cat-file', '--batch-check=%(objectname) %(objecttype)'], asLines(candidates));
  return {
    name,
    files,
    objects: objects.filter((line) => line.endsWith(' commit')).map((line) => line.split(' ')[0] ?? ''),
  };
}
