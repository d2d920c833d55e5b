import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import type { RepoPlace } from '../../../shared/model/sandbox-record';
import type { SideFile } from '../../../shared/model/side-file';
import type { AgentSetup } from '../../agents/setup';
import type { SessionPlace } from '../../agents/session-place';
import { HOME_PREFIX, SESSION_PREFIX } from '../../agents/definition';
import { folderOfOtherSession, parseOtherSessionName } from '../../agents/other-sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { LAPTOP_PREFIX } from '../../agents/side-folders';
import { type Capture, capture, type CaptureOptions, checkBytes } from '../../checkpoint/capture';
import { isPlainFolder } from '../../checkpoint/git/plain-folders';
import type { RepoInfo } from '../../checkpoint/git/queries';
import { gitPath } from '../../checkpoint/read-repo';
import type { Store } from '../../checkpoint/store';
import { storeName } from '../../store/repos';
import type { Settings } from '../../store/settings';
import { mapLimited } from '../../system/async';
import { unlessMissing } from '../../system/files';
import { extraFoldersOf, folderToCapture } from '../extra-folders/choose';
import type { FileSelection } from './selection';
import type { SetupFileFilter } from './setup-file-filter';

export interface SessionSetup extends AgentSetup {
  /** What is under `fileRoots`. Plugins can have thousands of files, so this is not listed again for each checkpoint. */
  files: SideFile[];
}

export interface SessionToMove {
  agent: AgentName;
  /** The session's id is empty if the session is yet to start. */
  place: SessionPlace;
  /** As it was last read, so that the files match the spec. Absent if the user's consent doesn't cover it. */
  setup?: SessionSetup;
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
  /** For a handoff that nobody is asked about. */
  setupFilter?: SetupFileFilter;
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

/** The name of one session's file in a checkpoint. All sessions share the sandbox's home, and the files at laptop paths. */
function inCheckpoint({ agent, place }: SessionToMove, isFirst: boolean, { name, path }: SideFile): SideFile {
  const isShared = name.startsWith(HOME_PREFIX) || name.startsWith(LAPTOP_PREFIX);
  return { name: isFirst || isShared ? name : `${folderOfOtherSession(agent, place.id)}/${name}`, path };
}

async function ownFilesOf({ sessions, mainRepo }: HandoffContents): Promise<SideFile[]> {
  const lists = sessions.map(async (session, position) => {
    const { agent, place } = session;
    const definition = AGENT_DEFINITIONS[agent];
    const files = [
      ...(place.id ? await definition.files(place) : []),
      ...(await definition.userFiles(place, mainRepo)),
    ];
    return files.map((file) => inCheckpoint(session, position === 0, file));
  });
  return (await Promise.all(lists)).flat();
}

const setupFilesOf = ({ sessions }: HandoffContents): SideFile[] =>
  sessions.flatMap((session, position) =>
    (session.setup?.files ?? []).map((file) => inCheckpoint(session, position === 0, file)),
  );

/** The paths in which a change may change the side files. */
export async function sidePathsOf(contents: HandoffContents): Promise<string[]> {
  return [...(await ownFilesOf(contents)), ...setupFilesOf(contents), ...contents.selection.homeFiles].map(
    ({ path }) => path,
  );
}

export async function sideFilesOf(contents: HandoffContents): Promise<SideFile[]> {
  const { sessions, selection, settings, setupFilter } = contents;
  const ofSetup = setupFilesOf(contents);
  const lists = await Promise.all([ownFilesOf(contents), setupFilter?.allowed(ofSetup) ?? ofSetup]);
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
  { repo, store, sessions, selection: { leave, alsoTake }, settings }: HandoffContents,
  sideFiles: SideFile[],
): CaptureOptions {
  const extraFolders = extraFoldersOf(sessions).map((path) => folderToCapture(path, leave));
  return { root: repo.root, store, limits: settings.limits, leave, alsoTake, sideFiles, extraFolders };
}

export const captureContents = (
  contents: HandoffContents,
  sideFiles: SideFile[],
  known: Pick<CaptureOptions, 'earlier' | 'owned' | 'repos'> = {},
): Promise<Capture> => capture({ ...captureOptionsOf(contents, sideFiles), ...known });
