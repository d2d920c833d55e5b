import type { LogEntry } from '../../../shared/model/warden-state';
import { describeCost, describeState, describeTimeLeft } from '../../../shared/view/describe';
import { logPieces } from '../../../shared/view/log-text';
import type { SandboxView } from '../../../shared/view/views';
import { revokeKept } from '../../engine/ownership/keep';
import { listSandboxes } from '../../engine/sandboxes/list';
import { readLog, sandboxStatus, waitForAgent } from '../../engine/sandboxes/watch';
import type { Context } from '../context';
import { showSandbox } from '../show';
import { print, printTable, progress, warn } from '../terminal';

const SHOWN_OUTPUT_LINES = 12;

function showList(sandboxes: SandboxView[]): void {
  if (sandboxes.length === 0) return print('No sandboxes. Run `lidhop handoff` in a repo where an agent is working.');
  const now = Date.now();
  const row = (view: SandboxView): string[] => [
    view.id,
    describeState(view, now),
    `${view.agent} ${view.agentState}${view.retry ? ' (retrying)' : ''}`,
    view.host,
    describeTimeLeft(view, now) ?? '-',
    describeCost(view),
    view.repo,
  ];
  printTable([['ID', 'STATE', 'AGENT', 'HOST', 'LEFT', 'COST', 'REPO'], ...sandboxes.map(row)]);
}

const showEntry = (entry: LogEntry): void => print(...logPieces(entry, SHOWN_OUTPUT_LINES));

async function passOnKeeps({ engine }: Context): Promise<void> {
  for (const { note } of await revokeKept(engine)) warn(note);
}

export async function ls(context: Context): Promise<void> {
  await passOnKeeps(context);
  const { sandboxes, failures } = await listSandboxes(context.engine);
  for (const [host, reason] of failures) warn(`${host} is unreachable: ${reason}`);
  context.output(sandboxes, showList);
}

export async function status(context: Context, id?: string): Promise<void> {
  await passOnKeeps(context);
  context.output(await sandboxStatus(context.engine, await context.sandbox(id)), showSandbox);
}

export async function wait(context: Context, id?: string): Promise<void> {
  context.output(await waitForAgent(context.engine, await context.sandbox(id), progress), showSandbox);
}

export async function logs(
  context: Context,
  id: string | undefined,
  { follow = false }: { follow?: boolean },
): Promise<void> {
  const entries: object[] = [];
  const collect = (entry: LogEntry): void => void entries.push({ ...entry, at: new Date(entry.at).toISOString() });
  await readLog(context.engine, await context.sandbox(id), follow, context.wantsJson ? collect : showEntry, progress);
  context.output(entries, () => undefined);
}
