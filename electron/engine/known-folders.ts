import { AGENT_TITLES, AGENTS } from '../../shared/model/agents';
import type { SandboxRecord } from '../../shared/model/sandbox-record';
import { AGENT_DEFINITIONS } from '../agents/registry';
import type { FolderFacts } from '../checkpoint/git/plain-folders';
import { readConsents } from '../store/consents';
import { readHistory } from '../store/history';
import { allRecords } from '../store/records';
import { inodeOf } from './handoff/contents';

/**
 * A plain folder has no `.git` to mark where it begins, so its sandbox, its consent or its history does. A folder that
 * is away or protected outranks a nearer one that only once was.
 */
async function knownRoot(home: string, folders: readonly string[]): Promise<string | undefined> {
  const [records, consents, inodes] = await Promise.all([
    allRecords(home),
    readConsents(home),
    Promise.all(folders.map(inodeOf)),
  ]);
  // The inode finds a folder that was renamed.
  const recordsAt = (position: number): SandboxRecord[] =>
    records.filter(({ repo }) => repo?.root === folders[position] || (repo?.inode && repo.inode === inodes[position]));
  const inUse = folders.find(
    (folder, position) =>
      recordsAt(position).some(({ phase }) => phase !== 'home') || consents.some(({ repo }) => repo === folder),
  );
  if (inUse !== undefined) return inUse;
  for (const [position, folder] of folders.entries())
    if (recordsAt(position).length > 0 || (await readHistory(home, folder)).length > 0) return folder;
  return undefined;
}

export const folderFactsOf = (home: string): FolderFacts => ({
  privateFolders: () => [
    { path: home, name: 'Lidhop’s own folder' },
    ...AGENTS.map((agent) => ({ path: AGENT_DEFINITIONS[agent].home(), name: `${AGENT_TITLES[agent]}’s own folder` })),
  ],
  knownRoot: (folders) => knownRoot(home, folders),
});
