import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import type { RepoPlace } from '../../../shared/model/sandbox-record';
import type { SideFile } from '../../../shared/model/side-file';
import type { SessionPlace } from '../../agents/session-place';
import { HOME_PREFIX, SESSION_PREFIX } from '../../agents/definition';
import { folderOfOtherSession, parseOtherSessionName } from '../../agents/other-sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { AgentSetup } from '../../agents/setup';
import { LAPTOP_PREFIX, sideFilesUnder } from '../../agents/side-folders';
import { type Capture, capture, type CaptureOptions, checkBytes } from '../../checkpoint/capture';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { isPlainFolder } from '../../checkpoint/git/plain-folders';
import type { RepoInfo } from '../../checkpoint/git/queries';
import { gitPath } from '../../checkpoint/read-repo';
import type { Store } from '../../checkpoint/store';
import { storeName } from '../../store/repos';
import type { Settings } from '../../store/settings';
import { mapLimited } from '../../system/async';
import { unlessMissing } from '../../system/files';
import type { FileSelection } from './selection';

export interface SessionToMove {
  agent: AgentName;
  /** The session's id is empty if the session is yet to start. */
  place: SessionPlace;
  /** As it was last read, so that the files match the spec. Absent if the user's consent doesn't cover it. */
  setup?: AgentSetup;
}

/** In the order of `movedSessions`. */
export type SessionsToMove<Session = SessionToMove> = readonly [Session, ...Session[]];

/** Everything that decides what a handoff's checkpoints hold. */
export interface HandoffContents {
  repo: RepoPlace;
  store: Store;
  sessions: SessionsToMove;
  selection: FileSelection;
  settings: Settings;
  /** For a linked worktree, the repo that it was made from, whose agent memory it shares. */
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
  if (await isPlainFolder(root)) return root;
  const objects = await gitPath({ cwd: root }, 'objects');
  return /[/\\]\.git[/\\]objects$/.test(objects) ? dirname(dirname(objects)) : root;
}

/** Whether a side file is part of a conversation, and not one of the user's own. */
export const isSessionFile = (name: string): boolean =>
  (parseOtherSessionName(name)?.name ?? name).startsWith(SESSION_PREFIX);

async function filesOf(
  { agent, place, setup }: SessionToMove,
  isFirst: boolean,
  mainRepo: string,
): Promise<SideFile[]> {
  const definition = AGENT_DEFINITIONS[agent];
  const lists = await Promise.all([
    place.id ? definition.files(place) : [],
    definition.userFiles(place, mainRepo),
    sideFilesUnder(setup?.fileRoots ?? {}),
  ]);
  const isShared = (name: string): boolean => name.startsWith(HOME_PREFIX) || name.startsWith(LAPTOP_PREFIX);
  return lists.flat().map(({ name, path }) => ({
    name: isFirst || isShared(name) ? name : `${folderOfOtherSession(agent, place.id)}/${name}`,
    path,
  }));
}

export async function sideFilesOf({ sessions, mainRepo, selection, settings }: HandoffContents): Promise<SideFile[]> {
  const lists = await Promise.all(sessions.map((session, position) => filesOf(session, position === 0, mainRepo)));
  const files = [...new Map([...lists.flat(), ...selection.homeFiles].map((file) => [file.name, file])).values()];
  const sizes = await mapLimited(files, async ({ path }) => (await unlessMissing(stat(path)))?.size ?? 0);
  checkBytes(
    sizes.reduce((sum, size) => sum + size, 0),
    settings.limits,
    `The session${sessions.length > 1 ? 's' : ''} with your own files`,
  );
  return files;
}

export function captureOptionsOf(
  { repo, store, selection: { leave, alsoTake }, settings }: HandoffContents,
  sideFiles: SideFile[],
): CaptureOptions {
  return { root: repo.root, store, limits: settings.limits, leave, alsoTake, sideFiles };
}

export const captureContents = (
  contents: HandoffContents,
  sideFiles: SideFile[],
  earlier?: Checkpoint,
): Promise<Capture> => capture({ ...captureOptionsOf(contents, sideFiles), earlier });
