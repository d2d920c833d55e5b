import { basename, join } from 'node:path';
import type { SideFile } from '../../../shared/model/side-file';
import { mapLimited } from '../../system/async';
import { listFolder } from '../../system/files';
import { asRow, at, firstOf, lastRowsOf, parseRow, type Row, rowsOf, textAt, textsAt } from '../../system/json-rows';
import { SESSION_PREFIX } from '../definition';
import type { Activity } from '../session-place';
import type { Command } from '../shell-calls';
import type { TranscriptFormat } from '../transcript';
import { isUuid, requireUuid } from '../uuid';

/** The threads that a fork was made from. The fork can't be resumed without them. */
export const ANCESTOR_PREFIX = 'ancestors/';
export const ARCHIVE = 'archived_sessions';

const ROLLOUT = /^rollout-(\d{4})-(\d\d)-(\d\d)T[\d-]{8}-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$/;

/** Codex's name for a thread's transcript. */
export interface Rollout {
  id: string;
  name: string;
  path: string;
}

export const threadIdOf = (name: string): string | undefined => ROLLOUT.exec(basename(name))?.[4];

async function rolloutsUnder(folder: string, depth: number): Promise<Rollout[]> {
  const listings = (await listFolder(folder)).map(async (name): Promise<Rollout[]> => {
    const id = threadIdOf(name);
    const path = join(folder, name);
    if (id) return [{ id, name, path }];
    return depth > 0 && /^\d+$/.test(name) ? rolloutsUnder(path, depth - 1) : [];
  });
  return (await Promise.all(listings)).flat();
}

/** Includes the archive, which is where a handoff leaves a thread that the daemon was running. */
export async function allRollouts(home: string): Promise<Rollout[]> {
  return (await Promise.all(['sessions', ARCHIVE].map((folder) => rolloutsUnder(join(home, folder), 3)))).flat();
}

export const findRollout = async (home: string, id: string): Promise<Rollout | undefined> =>
  (await allRollouts(home)).find((rollout) => rollout.id === id);

export const metaOf = async ({ path }: Rollout): Promise<Row | undefined> =>
  asRow((await firstOf(rowsOf(path)))?.payload);

export const isSubagent = (meta: unknown): boolean =>
  textAt(meta, 'parent_thread_id') !== undefined || at(meta, 'source', 'subagent') !== undefined;

/** Where Codex files a rollout of this name. */
export function datedPath(home: string, name: string): string | null {
  const parts = ROLLOUT.exec(name);
  return parts && join(home, 'sessions', ...parts.slice(1, 4), name);
}

/** The rows that say whether a turn is under way. */
export const TURN_MARKS: Record<string, Activity> = {
  task_started: 'working',
  task_complete: 'idle',
  turn_aborted: 'idle',
};

export const activityAfter = (row: Row): Activity | undefined =>
  Object.entries(TURN_MARKS).find(([mark]) => mark === textAt(row, 'payload', 'type'))?.[1];

export function describeCall(payload: unknown): string {
  const input = textAt(payload, 'arguments') ?? textAt(payload, 'input') ?? '';
  return textAt(parseRow(input), 'cmd') ?? `${textAt(payload, 'name') ?? 'tool'} ${input}`;
}

/** The command of a call to a shell tool, or those that a call's JavaScript passes to that tool as plain strings. */
function shellCommandsIn({ payload }: Row): Command[] {
  if (at(payload, 'name') === 'exec') {
    const literals = (textAt(payload, 'input') ?? '').matchAll(/\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")/g);
    return [...literals].flatMap(([, literal]) => textAt(parseRow(`{"cmd":${literal ?? ''}}`), 'cmd') ?? []);
  }
  if (!['exec_command', 'shell_command', 'shell'].includes(textAt(payload, 'name') ?? '')) return [];
  const input = parseRow(textAt(payload, 'arguments') ?? '');
  return [textAt(input, 'cmd') ?? textAt(input, 'command') ?? textsAt(input, 'command')];
}

export const codexFormat: TranscriptFormat = {
  isSessionId: isUuid,

  async files({ home, id }) {
    requireUuid(id);
    const rollouts = await allRollouts(home);
    const own = rollouts.find((rollout) => rollout.id === id);
    if (!own) return [];
    // Thread ids begin with their time, so a subagent's sorts after its parent's.
    const later = rollouts.filter((rollout) => rollout.id > id);
    const metas = await mapLimited(later, metaOf);
    const subagents = later.filter((_, position) => isSubagent(metas[position]) && metas[position]?.session_id === id);
    return [own, ...subagents].map(({ name, path }): SideFile => ({ name: SESSION_PREFIX + name, path }));
  },

  async locate({ home }, name) {
    const file = basename(name);
    if (name !== SESSION_PREFIX + file && name !== ANCESTOR_PREFIX + file) return null;
    return (await allRollouts(home)).find((rollout) => rollout.name === file)?.path ?? datedPath(home, file);
  },

  transcriptName: (names, id) => names.find((name) => name.startsWith(SESSION_PREFIX) && threadIdOf(name) === id),

  shellCommands: { marks: ['_call"'], in: shellCommandsIn },

  async unfinishedCommand(transcript) {
    let open: string | null = null;
    for await (const { type, payload } of lastRowsOf(transcript)) {
      const kind = textAt(payload, 'type') ?? '';
      if (type === 'response_item' && kind.endsWith('_call')) open = describeCall(payload);
      else if (kind === 'task_complete' || textAt(payload, 'role') === 'assistant') open = null;
      else if (
        kind.endsWith('_call_output') &&
        !/abort|interrupt|Process running/i.test(JSON.stringify(at(payload, 'output') ?? ''))
      )
        open = null;
    }
    return open;
  },
};
