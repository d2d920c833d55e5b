import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Question } from '../../../shared/model/question';
import { listFolder, unlessMissing } from '../../system/files';
import { lastRowsOf, textAt } from '../../system/json-rows';
import type { LocalSession } from '../definition';
import type { Activity, SessionPlace } from '../session-place';
import { loadedThreads } from './daemon';
import { findRollout, isSubagent, metaOf, type Rollout } from './format';
import { type LastTurn, readLastTurn } from './last-turn';
import { isHeldOnWindows, lockHolder, LOCKS } from './live';

/** A thread that was resumed elsewhere names its new folder only in its later rows. */
export async function describeRollout(rollout: Rollout): Promise<LocalSession | undefined> {
  const [meta, info] = await Promise.all([metaOf(rollout), unlessMissing(stat(rollout.path))]);
  let cwd = textAt(meta, 'cwd');
  if (!cwd || !info || isSubagent(meta)) return undefined;
  for await (const row of lastRowsOf(rollout.path, ['"thread_settings_applied"']))
    cwd = textAt(row, 'payload', 'thread_settings', 'cwd') ?? cwd;
  return { agent: 'codex', id: rollout.id, cwd, activity: null, updatedAt: info.mtimeMs };
}

/** A session's own thread, or one of its subagents. */
interface OpenThread extends LastTurn {
  sessionId: string | undefined;
  /** Undefined for a subagent. */
  session: LocalSession | undefined;
}

/** What was last read of each open thread, so that a thread whose rollout has not grown costs a single `stat`. */
const lastRead = new Map<string, { rollout: Rollout; thread: OpenThread; size: number }>();

async function readOpenThread(home: string, id: string): Promise<OpenThread | undefined> {
  const key = join(home, id);
  const last = lastRead.get(key);
  const size = last && (await unlessMissing(stat(last.rollout.path)))?.size;
  if (last && size === last.size) return last.thread;
  const rollout = last && size !== undefined ? last.rollout : await findRollout(home, id);
  if (!rollout) return undefined;
  const sizeRead = size ?? (await stat(rollout.path)).size;
  const session = await describeRollout(rollout);
  const sessionId = session?.id ?? textAt(await metaOf(rollout), 'session_id');
  const thread = { ...(await readLastTurn(rollout.path)), sessionId, session };
  lastRead.set(key, { rollout, thread, size: sizeRead });
  return thread;
}

async function openThreads(home: string): Promise<OpenThread[]> {
  const ids = (await listFolder(join(home, LOCKS))).flatMap((name) => /^([^.].*)\.lock$/.exec(name)?.[1] ?? []);
  for (const key of lastRead.keys()) if (!ids.includes(basename(key))) lastRead.delete(key);
  if (ids.length === 0) return [];
  const loaded = await loadedThreads(home);
  const threads: OpenThread[] = [];
  for (const id of ids) {
    const isOpen = loaded.has(id) || (await lockHolder(home, id)) || (await isHeldOnWindows(home, id));
    const thread = isOpen && (await unlessMissing(readOpenThread(home, id)));
    if (!thread) continue;
    // To the daemon, a thread that has proposed a plan is idle.
    const hasPlan = thread.question?.kind === 'plan' && loaded.get(id) === 'idle';
    threads.push({ ...thread, activity: hasPlan ? 'waiting' : (loaded.get(id) ?? thread.activity) });
  }
  return threads;
}

/** The thread that says what a session is doing: its own, unless that is between turns and a subagent is not. */
function leadingThread(threads: readonly OpenThread[], id: string): OpenThread | undefined {
  const family = threads.filter(({ sessionId }) => sessionId === id);
  const own = family.find(({ session }) => session);
  if (own?.activity !== 'idle') return own;
  const doing = (wanted: Activity): OpenThread | undefined => family.find(({ activity }) => activity === wanted);
  return doing('working') ?? doing('waiting') ?? own;
}

export async function liveCodexes(home: string): Promise<LocalSession[]> {
  const threads = await openThreads(home);
  return threads.flatMap(({ session, activity }) =>
    session ? { ...session, activity: leadingThread(threads, session.id)?.activity ?? activity } : [],
  );
}

export async function openCodexQuestion({ home, id }: SessionPlace): Promise<Question | null> {
  const thread = leadingThread(await openThreads(home), id);
  return thread?.activity === 'waiting' ? thread.question : null;
}
