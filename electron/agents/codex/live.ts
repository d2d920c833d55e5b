// Which process runs a Codex thread, and how to end it.
import { mkdir, readFile, rename, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import { pollUntil } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { realPathOrSame, relativeInside, unlessMissing } from '../../system/files';
import { listAt, textAt } from '../../system/json-rows';
import { endProcess, openFilesOf, type ProcessInfo, processInfo } from '../../system/processes';
import { outputOf } from '../../system/run';
import type { SessionPlace } from '../session-place';
import { requireUuid } from '../uuid';
import { isInDaemon, withDaemon } from './daemon';
import { ARCHIVE, datedPath, findRollout } from './format';
import { removePlaceholders } from './placeholders';

export const LOCKS = 'thread-writer-locks';
const GRACE_MS = 10_000;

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
    if (inode === String(info.ino) && (await openFilesOf(Number(pid))).includes(path)) return processInfo(Number(pid));
  }
  return undefined;
}

/** Windows names no holder, but its locks keep readers out. */
export const isHeldOnWindows = async (home: string, id: string): Promise<boolean> =>
  process.platform === 'win32' &&
  readFile(join(home, LOCKS, `${id}.lock`)).then(
    () => false,
    (error: unknown) => hasCode(error, 'EBUSY'),
  );

/** The process that runs a thread outside the daemon, if one does. Fails if Lidhop may not end that process. */
async function processToEnd(home: string, id: string): Promise<ProcessInfo | undefined> {
  if (await isHeldOnWindows(home, id))
    throw new LidhopError('local_agent_running', 'Windows does not say which process runs this Codex session.');
  const holder = await lockHolder(home, id);
  if (!holder) return undefined;
  const commandLine = await readFile(`/proc/${holder.pid}/cmdline`, 'utf8').catch(() =>
    outputOf('ps', ['-o', 'args=', '-p', String(holder.pid)]),
  );
  if (commandLine?.split(/[\0 ]/).slice(1, 6).includes('app-server')) {
    const message =
      'This session is open in an editor or app that runs other Codex sessions too, so Lidhop won’t end it.';
    throw new LidhopError('local_agent_running', message, 'Close the session there, then try again.');
  }
  return holder;
}

export async function checkCanEndCodex({ home, id }: SessionPlace): Promise<void> {
  if (!(await isInDaemon(home, requireUuid(id)))) await processToEnd(home, id);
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

/** Asks for the lock's holder as seldom as it can, since on macOS that runs `lsof`, which is slow. */
export async function endCodex({ home, id, cwd }: SessionPlace): Promise<void> {
  const isLoaded = await isInDaemon(home, requireUuid(id));
  const holder = isLoaded ? undefined : await processToEnd(home, id);
  if (isLoaded) await endInDaemon(home, id);
  else if (holder) await endProcess(holder, GRACE_MS);
  if ((isLoaded || holder) && !(await pollUntil(async () => !(await lockHolder(home, id)), GRACE_MS)))
    throw new LidhopError('local_agent_running', 'Codex did not let go of the session.');
  await removePlaceholders(cwd);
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
