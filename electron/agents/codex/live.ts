import { mkdir, readFile, readlink, rename, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { pollUntil } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { listFolder, realPathOrSame, relativeInside, unlessMissing } from '../../system/files';
import { lastRowsOf, listAt, textAt } from '../../system/json-rows';
import { endProcess, type ProcessInfo, processInfo } from '../../system/processes';
import { outputOf } from '../../system/run';
import type { LocalSession } from '../definition';
import type { Activity, SessionPlace } from '../session-place';
import { requireUuid } from '../uuid';
import { loadedThreads, withDaemon } from './daemon';
import { activityAfter, ARCHIVE, datedPath, findRollout, isSubagent, metaOf, type Rollout, TURN_MARKS } from './format';

export const LOCKS = 'thread-writer-locks';
const GRACE_MS = 10_000;

async function hasOpen(pid: number, path: string): Promise<boolean> {
  const descriptors = (await listFolder(`/proc/${pid}/fd`).catch(logIgnored('list a process’s open files'))) ?? [];
  const targetOf = (fd: string): Promise<string | undefined> =>
    unlessMissing(readlink(`/proc/${pid}/fd/${fd}`)).catch(logIgnored('read the name of an open file'));
  return (await Promise.all(descriptors.map(targetOf))).includes(path);
}

/** The process that holds a thread's writer lock: Codex's own record of who runs it. */
export async function lockHolder(home: string, id: string): Promise<ProcessInfo | undefined> {
  const path = await realPathOrSame(join(home, LOCKS, `${id}.lock`));
  const info = await unlessMissing(stat(path, { bigint: true }));
  if (!info) return undefined;
  if (process.platform !== 'linux') {
    const pid = parseInt((await outputOf('lsof', ['-t', '--', path])) ?? '', 10);
    return pid ? processInfo(pid) : undefined;
  }
  const locks = (await readFile('/proc/locks', 'utf8')).matchAll(/^\d+: +FLOCK +\S+ +WRITE +(\d+) +\w+:\w+:(\d+) /gm);
  for (const [, pid, inode] of locks) {
    // Inode numbers repeat across disks, and the device numbers here don't match stat's on every file system.
    if (inode === String(info.ino) && (await hasOpen(Number(pid), path))) return processInfo(Number(pid));
  }
  return undefined;
}

/** Windows names no holder, but its locks keep readers out. */
const isHeldOnWindows = async (home: string, id: string): Promise<boolean> =>
  process.platform === 'win32' &&
  readFile(join(home, LOCKS, `${id}.lock`)).then(
    () => false,
    (error: unknown) => hasCode(error, 'EBUSY'),
  );

async function activityFromRollout({ path }: Rollout): Promise<Activity> {
  let activity: Activity = 'working';
  for await (const row of lastRowsOf(path, Object.keys(TURN_MARKS))) activity = activityAfter(row) ?? activity;
  return activity;
}

/** A thread that was resumed elsewhere names its new folder only in its later rows. */
export async function describeRollout(rollout: Rollout): Promise<LocalSession | undefined> {
  const [meta, info] = await Promise.all([metaOf(rollout), unlessMissing(stat(rollout.path))]);
  let cwd = textAt(meta, 'cwd');
  if (!cwd || !info || isSubagent(meta)) return undefined;
  for await (const row of lastRowsOf(rollout.path, ['"thread_settings_applied"']))
    cwd = textAt(row, 'payload', 'thread_settings', 'cwd') ?? cwd;
  return { agent: 'codex', id: rollout.id, cwd, activity: null, updatedAt: info.mtimeMs };
}

/** What was last read of each open thread, so that a thread whose rollout has not grown costs a single `stat`. */
const lastRead = new Map<string, { rollout: Rollout; session: LocalSession | undefined; size: number }>();

async function readOpenThread(home: string, id: string): Promise<LocalSession | undefined> {
  const key = join(home, id);
  const last = lastRead.get(key);
  const size = last && (await unlessMissing(stat(last.rollout.path)))?.size;
  if (last && size === last.size) return last.session;
  const rollout = last && size !== undefined ? last.rollout : await findRollout(home, id);
  if (!rollout) return undefined;
  const sizeRead = size ?? (await stat(rollout.path)).size;
  const described = await describeRollout(rollout);
  const session = described && { ...described, activity: await activityFromRollout(rollout) };
  lastRead.set(key, { rollout, session, size: sizeRead });
  return session;
}

export async function liveCodexes(home: string): Promise<LocalSession[]> {
  const ids = (await listFolder(join(home, LOCKS))).flatMap((name) => /^([^.].*)\.lock$/.exec(name)?.[1] ?? []);
  for (const key of lastRead.keys()) if (!ids.includes(basename(key))) lastRead.delete(key);
  if (ids.length === 0) return [];
  const loaded = await loadedThreads(home);
  const sessions: LocalSession[] = [];
  for (const id of ids) {
    const isOpen = loaded.has(id) || (await lockHolder(home, id)) || (await isHeldOnWindows(home, id));
    const session = isOpen && (await unlessMissing(readOpenThread(home, id)));
    if (session) sessions.push({ ...session, activity: loaded.get(id) ?? session.activity });
  }
  return sessions;
}

export async function checkCanEndCodex({ home, id }: SessionPlace): Promise<void> {
  const holder = await lockHolder(home, requireUuid(id));
  if ((await loadedThreads(home)).has(id)) return;
  if (await isHeldOnWindows(home, id))
    throw new LidhopError('local_agent_running', 'Windows does not say which process runs this Codex session.');
  if (!holder) return;
  const commandLine = await readFile(`/proc/${holder.pid}/cmdline`, 'utf8').catch(() =>
    outputOf('ps', ['-o', 'args=', '-p', String(holder.pid)]),
  );
  if (commandLine?.split(/[\0 ]/).slice(1, 6).includes('app-server')) {
    const message =
      'This session is open in an editor or app that runs other Codex sessions too, so Lidhop won’t end it.';
    throw new LidhopError('local_agent_running', message, 'Close the session there, then try again.');
  }
}

/** Interrupting a turn leaves its command running. Archiving ends that, frees the writer lock, and disables the UI's input. */
async function endInDaemon(home: string, threadId: string): Promise<void> {
  await withDaemon(home, async (call) => {
    const turns = await call('thread/turns/list', { threadId, limit: 1 }).catch(
      logIgnored('list a Codex thread’s turns'),
    );
    const [turn] = listAt(turns, 'data');
    if (textAt(turn, 'status') === 'inProgress')
      await call('turn/interrupt', { threadId, turnId: textAt(turn, 'id') }).catch(
        logIgnored('interrupt Codex’s turn'),
      );
    await call('thread/archive', { threadId });
  });
}

export async function endCodex(place: SessionPlace): Promise<void> {
  const { home, id } = place;
  await checkCanEndCodex(place);
  const holder = await lockHolder(home, id);
  if ((await loadedThreads(home)).has(id)) await endInDaemon(home, id);
  else if (holder) await endProcess(holder, GRACE_MS);
  if (!(await pollUntil(async () => !(await lockHolder(home, id)), GRACE_MS))) {
    throw new LidhopError('local_agent_running', 'Codex did not let go of the session.');
  }
}

/** Undoes the archiving that ended a thread. Codex's index must record that, so Lidhop moves the file only as a last resort. */
export async function unarchive({ home, id }: SessionPlace): Promise<void> {
  const archived = async (): ReturnType<typeof findRollout> => {
    const rollout = await findRollout(home, id);
    return rollout && relativeInside(join(home, ARCHIVE), rollout.path) !== null ? rollout : undefined;
  };
  if (await archived())
    await withDaemon(home, (call) => call('thread/unarchive', { threadId: id })).catch(
      logIgnored('unarchive a thread through Codex’s daemon'),
    );
  if (await archived()) await outputOf('codex', ['unarchive', id]);
  const stillArchived = await archived();
  const target = stillArchived && datedPath(home, stillArchived.name);
  if (!stillArchived || !target) return;
  await mkdir(dirname(target), { recursive: true });
  await rename(stillArchived.path, target);
}
