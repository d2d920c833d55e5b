import { basename } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { at, listAt, numberAt, textAt, textsAt } from '../../system/json-rows';
import { listenerOn } from '../../system/listening';
import { type ProcessInfo, processInfo } from '../../system/processes';
import type { AgentTerminal } from '../agent-terminal';
import { commandLineOf } from '../process-words';
import type { SessionPlace } from '../session-place';
import { type DaemonCall, withDaemon } from './daemon';
import { checkCanEndCodex, lockHolder } from './live';

/** Each terminal UI serves this MCP server on a port of its own, and the daemon names it for each thread that the UI opened. */
const UI_SERVER = 'codex_tui';

/** Undefined if no terminal UI opened the thread. */
async function uiPortOf(call: DaemonCall, threadId: string): Promise<number | undefined> {
  // Without `serverName`, the daemon starts each of the user's own MCP servers before it answers.
  const query = { threadId, serverName: UI_SERVER, detail: 'toolsAndAuthOnly' };
  const servers = listAt(await call('mcpServerStatus/list', query), 'data');
  const server = servers.find((candidate) => textAt(candidate, 'name') === UI_SERVER);
  const port = /^http:\/\/127\.0\.0\.1:(\d+)$/.exec(textAt(server, 'httpOrigin') ?? '')?.[1];
  return port ? Number(port) : undefined;
}

/** The daemon goes on naming the port of a UI that has quit, and another program may have taken it since. */
async function uiOnPort(port: number): Promise<ProcessInfo | undefined> {
  const pid = await listenerOn(port);
  if (pid === undefined) return undefined;
  const [program = ''] = await commandLineOf(pid);
  return basename(program).includes('codex') ? processInfo(pid) : undefined;
}

/** A UI keeps its earlier threads running after /new, and shows the one that was used last. */
async function showsAnotherThread(call: DaemonCall, threadIds: string[], id: string, port: number): Promise<boolean> {
  const read = async (threadId: string): Promise<unknown> => at(await call('thread/read', { threadId }), 'thread');
  const usedAt = (thread: unknown): number => numberAt(thread, 'recencyAt') ?? numberAt(thread, 'createdAt') ?? 0;
  const ownUse = usedAt(await read(id));
  for (const otherId of threadIds.filter((threadId) => threadId !== id)) {
    const other = await read(otherId);
    const isUsers = at(other, 'ephemeral') !== true && !textAt(other, 'parentThreadId');
    const isLater = usedAt(other) > ownUse || (usedAt(other) === ownUse && otherId > id);
    if (isUsers && isLater && (await uiPortOf(call, otherId)) === port) return true;
  }
  return false;
}

/** The UIs of a thread that the daemon runs. Undefined if it doesn't run this one. */
async function uisInDaemon(call: DaemonCall, id: string): Promise<ProcessInfo[] | undefined> {
  const threadIds = textsAt(await call('thread/loaded/list', {}), 'data');
  if (!threadIds.includes(id)) return undefined;
  const port = await uiPortOf(call, id);
  if (port === undefined || (await showsAnotherThread(call, threadIds, id, port))) return [];
  const ui = await uiOnPort(port);
  return ui ? [ui] : [];
}

async function uiProcesses(place: SessionPlace): Promise<ProcessInfo[]> {
  const { home, id } = place;
  const holder = await lockHolder(home, id);
  if (!holder) return [];
  // An editor's server holds the lock too, and is no UI.
  await checkCanEndCodex(place);
  try {
    return (await withDaemon(home, (call) => uisInDaemon(call, id))) ?? [holder];
  } catch (error) {
    logIgnored('find the terminal of a Codex thread')(error);
    return [];
  }
}

export const codexTerminal: AgentTerminal = {
  uiProcesses,
  restoresTerminal: false,
  isHeadless: (args) => args.some((word) => ['exec', 'e', 'review'].includes(word)),
  continuesLatest: (args) => args.includes('resume') && args.includes('--last'),
};
