// Decides which of the sessions' extra folders move. One that can't is a gap, and doesn't stop the handoff.
import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { SetupGap } from '../../../shared/model/agent-setup';
import { messageOf } from '../../../shared/model/errors';
import { isSafePath, treePathOf } from '../../../shared/model/repo-path';
import type { Limits } from '../../../shared/model/spec';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { isAway } from '../../../shared/rules/sandbox-record';
import { formatBytes, plural } from '../../../shared/text/quantities';
import { isPrivate, privatePaths } from '../../agents/private-paths';
import type { AgentSetup } from '../../agents/setup';
import type { LeaveRule } from '../../checkpoint/candidates';
import { type ExtraFolder, inspectExtraFolder } from '../../checkpoint/extra-folders';
import { looksBare, whyRefused } from '../../checkpoint/git/plain-folders';
import { findRepo } from '../../checkpoint/git/queries';
import { allRecords } from '../../store/records';
import { storeName, storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { realPathOrSame, relativeInside, unlessMissing } from '../../system/files';

/** For all the extra folders together. They are listed again every few seconds while a repo is protected. */
const MOST_FILES = 50_000;
const SHARED_FOLDERS = ['/tmp', '/var/tmp', '/dev', '/proc', '/sys'];

const holds = (folder: string, path: string): boolean => relativeInside(folder, path) !== null;

/** The extra folders that move with these sessions, once `withMovableFolders` has chosen them. */
export const extraFoldersOf = (sessions: readonly { setup?: Pick<AgentSetup, 'extraFolders'> }[]): string[] =>
  [...new Set(sessions.flatMap(({ setup }) => setup?.extraFolders ?? []))].sort();

/** A folder as it is captured. `leave` is given absolute paths. `--include-env` is for the repo's own .env files only. */
export const folderToCapture = (path: string, leave: LeaveRule): ExtraFolder => ({
  path,
  leave: (file) => (isEnvFile(file.path) ? 'env' : leave({ ...file, path: join(path, file.path) })),
});

async function whyItStays(home: string, root: string, folder: string): Promise<string | undefined> {
  if (!(await unlessMissing(stat(folder)))?.isDirectory()) return 'there is no such folder';
  const refusal = await whyRefused(folder);
  if (refusal) return `it${refusal.slice(folder.length, -1)}`;
  if (holds(folder, root)) return 'it holds the repo';
  const shared = await Promise.all([tmpdir(), ...SHARED_FOLDERS].map(realPathOrSame));
  if (shared.some((other) => holds(folder, other))) return 'all programs on this computer share it';
  if (!isSafePath(treePathOf(folder)) || (await looksBare(folder))) return 'it holds git’s own files';
  const privates = await privatePaths();
  if (isPrivate(privates, folder) || privates.some((path) => holds(folder, path)))
    return 'it is a place for logins and keys, which never move';
  const away = (await allRecords(home)).find(
    (record) => isAway(record) && record.repo && (holds(record.repo.root, folder) || holds(folder, record.repo.root)),
  );
  return away && `${away.repo?.root ?? folder} is handed off to ${away.id}`;
}

interface Choice {
  moving: string[];
  /** By the folder that each is about. */
  gaps: Map<string, SetupGap>;
}

async function choose(home: string, root: string, wanted: readonly string[]): Promise<Choice> {
  const [{ format }, { limits, untrackedFileBytes }] = await Promise.all([findRepo(root), readSettings(home)]);
  const store = await storeOf(home, { store: storeName(root, format), format });
  const leave: LeaveRule = ({ tracked, size }) => (!tracked && size > untrackedFileBytes ? 'large' : null);
  // The other half is for the repo, which travels in the same pack.
  const most: Limits = { files: Math.min(limits.files, MOST_FILES), bytes: limits.bytes / 2 };
  const room = { ...most };
  const choice: Choice = { moving: [], gaps: new Map() };
  const addGap = (folder: string, name: string, reason: string): void =>
    void choice.gaps.set(folder, { kind: 'folder', name, reason, isRule: false });

  const consider = async (folder: string): Promise<void> => {
    const refusal = await whyItStays(home, root, folder);
    if (refusal) return addGap(folder, folder, refusal);
    const options = { mostFiles: room.files, isThorough: false };
    const { taken, left, parts } = await inspectExtraFolder(store, folderToCapture(folder, leave), options);
    const bytes = [...taken.values()].reduce((sum, { size }) => sum + size, 0);
    if (taken.size + left.size > room.files || bytes > room.bytes) {
      const limit = `${plural(most.files, 'file')} and ${formatBytes(most.bytes)}`;
      return addGap(folder, folder, `it is too large: the extra folders together may have ${limit}`);
    }
    room.files -= taken.size;
    room.bytes -= bytes;
    choice.moving.push(folder);
    if (parts.some(({ isInRepo }) => isInRepo))
      addGap(folder, join(folder, '.git'), 'an extra folder’s files move, but not its git history');
  };
  // A folder sorts before those inside it, which then move with it.
  for (const folder of [...wanted].sort())
    if (![root, ...choice.moving].some((outer) => holds(outer, folder)))
      await consider(folder).catch((error: unknown) =>
        addGap(folder, folder, `it can’t be read (${messageOf(error)})`),
      );
  return choice;
}

/** The set-ups, each with only those extra folders that move, and with a gap for each that doesn't. */
export async function withMovableFolders(
  home: string,
  root: string,
  setups: readonly AgentSetup[],
): Promise<AgentSetup[]> {
  const wanted = [...new Set(setups.flatMap(({ extraFolders }) => extraFolders))];
  if (wanted.length === 0) return [...setups];
  const { moving, gaps } = await choose(home, root, wanted);
  return setups.map((setup) => {
    const extraFolders = moving.filter((folder) => setup.extraFolders.some((inner) => holds(folder, inner)));
    return {
      ...setup,
      extraFolders,
      carried: [
        ...setup.carried.filter(({ kind }) => kind !== 'folder'),
        ...extraFolders.map((name) => ({ kind: 'folder' as const, name })),
      ],
      gaps: [...setup.gaps, ...setup.extraFolders.flatMap((folder) => gaps.get(folder) ?? [])],
    };
  });
}
