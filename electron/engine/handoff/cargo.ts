import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { AgentName } from '../../../shared/spec';
import type { SessionPlace } from '../../agents/adapter';
import { LOCAL_AGENTS } from '../../agents/local';
import { type Capture, capture, checkBytes } from '../../git/capture';
import type { Checkpoint } from '../../git/checkpoint';
import type { RepoInfo } from '../../git/queries';
import { gitPath } from '../../git/read-repo';
import type { SideFile } from '../../git/side-files';
import type { Store } from '../../git/store';
import { mapLimited } from '../../system/async';
import { unlessMissing } from '../../system/files';
import { type RepoPlace, storeName } from '../store/records';
import type { Settings } from '../store/settings';
import type { Selection } from './selection';

/** Everything that decides what a handoff's checkpoints hold. */
export interface Cargo {
  repo: RepoPlace;
  store: Store;
  agent: AgentName;
  /** Its id is empty for a session that is yet to start. */
  place: SessionPlace;
  selection: Selection;
  settings: Settings;
}

export async function inodeOf(folder: string): Promise<string | null> {
  const info = await unlessMissing(stat(folder, { bigint: true }));
  return info ? `${info.ino}@${info.birthtimeNs}` : null;
}

export async function repoPlace({ root, format }: RepoInfo): Promise<RepoPlace> {
  return { root, format, inode: await inodeOf(root), store: storeName(root, format) };
}

export async function sideFilesOf({ agent, place, repo, selection, settings }: Cargo): Promise<SideFile[]> {
  const adapter = LOCAL_AGENTS[agent];
  // A linked worktree shares the memory of the repo that it was made from.
  const objects = await gitPath({ cwd: repo.root }, 'objects');
  const mainRepo = /[/\\]\.git[/\\]objects$/.test(objects) ? dirname(dirname(objects)) : repo.root;
  const files = [
    ...(place.id ? await adapter.files(place) : []),
    ...(await adapter.userFiles(place, mainRepo)),
    ...selection.homeFiles,
  ];
  const sizes = await mapLimited(files, async ({ path }) => (await unlessMissing(stat(path)))?.size ?? 0);
  checkBytes(
    sizes.reduce((sum, size) => sum + size, 0),
    settings.limits,
    'The session with your own files',
  );
  return files;
}

export function captureCargo(
  { repo, store, selection, settings }: Cargo,
  sideFiles: SideFile[],
  earlier?: Checkpoint,
): Promise<Capture> {
  return capture({
    root: repo.root,
    store,
    limits: settings.limits,
    leave: selection.leave,
    alsoTake: selection.alsoTake,
    sideFiles,
    earlier,
  });
}
