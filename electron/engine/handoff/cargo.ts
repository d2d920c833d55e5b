import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { AgentName } from '../../../shared/spec';
import type { SessionPlace } from '../../agents/adapter';
import { LOCAL_AGENTS } from '../../agents/local';
import { type Capture, capture, type CaptureOptions, checkBytes } from '../../git/capture';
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
  /** A linked worktree shares the memory of the repo that it was made from. */
  mainRepo: string;
}

export async function inodeOf(folder: string): Promise<string | null> {
  const info = await unlessMissing(stat(folder, { bigint: true }));
  return info ? `${info.ino}@${info.birthtimeNs}` : null;
}

export async function repoPlace({ root, format }: RepoInfo): Promise<RepoPlace> {
  return { root, format, inode: await inodeOf(root), store: storeName(root, format) };
}

export async function mainRepoOf(root: string): Promise<string> {
  const objects = await gitPath({ cwd: root }, 'objects');
  return /[/\\]\.git[/\\]objects$/.test(objects) ? dirname(dirname(objects)) : root;
}

export async function sideFilesOf({ agent, place, mainRepo, selection, settings }: Cargo): Promise<SideFile[]> {
  const adapter = LOCAL_AGENTS[agent];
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

export function captureOptionsOf(
  { repo, store, selection: { leave, alsoTake }, settings }: Cargo,
  sideFiles: SideFile[],
): CaptureOptions {
  return { root: repo.root, store, limits: settings.limits, leave, alsoTake, sideFiles };
}

export const captureCargo = (cargo: Cargo, sideFiles: SideFile[], earlier?: Checkpoint): Promise<Capture> =>
  capture({ ...captureOptionsOf(cargo, sideFiles), earlier });
