// What Codex keeps about a thread beside its rollout: its name, and databases that point into the rollout by byte.
import { join } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { rowsOf, textAt } from '../../system/json-rows';
import type { SessionPlace } from '../session-place';
import { appendRow } from '../transcript';
import { withServer } from './daemon';

const namesFile = (home: string): string => join(home, 'session_index.jsonl');

export async function threadName({ home, id }: SessionPlace): Promise<string | undefined> {
  let name: string | undefined;
  for await (const row of rowsOf(namesFile(home), [id])) if (row.id === id) name = textAt(row, 'thread_name');
  return name;
}

export async function nameThread({ home, id }: SessionPlace, name: string): Promise<void> {
  await appendRow(namesFile(home), { id, thread_name: name, updated_at: new Date().toISOString() });
  await withServer(home, (call) => call('thread/name/set', { threadId: id, name })).catch(
    logIgnored('tell Codex a thread’s name'),
  );
}

/**
 * Codex shows a thread from its databases, and reads only the rollout's new bytes into them. Deleting the thread is the
 * one way to make it read a changed rollout from the start. That deletes the rollout, and those of its subagents.
 * Codex refuses if the thread has been forked.
 */
export async function forgetThread({ home, id }: SessionPlace): Promise<boolean> {
  const answer = await withServer(home, async (call) => ({
    deleted: await call('thread/delete', { threadId: id }),
  })).catch(logIgnored('clear Codex’s copy of a thread that is being replaced'));
  return answer !== undefined;
}
