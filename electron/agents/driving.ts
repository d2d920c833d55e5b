// What the agents' drivers share.
import { isDeepStrictEqual } from 'node:util';
import type { PlanFault } from '../../shared/model/payment';
import type { Answer } from '../../shared/model/question';
import { clip } from '../../shared/text/plain-text';
import { SECOND } from '../../shared/text/quantities';
import type { Row } from '../system/json-rows';
import { endProcess, processInfo, type ProcessInfo, processTree, signal } from '../system/processes';
import type { AgentJob, RunStatus, TurnEnd } from './sandbox-agent';

export const GRACE_MS = 8 * SECOND;

export const DONE: TurnEnd = { state: 'done', detail: null };
export const INTERRUPTED: TurnEnd = { state: 'interrupted', detail: null };
export const failedWith = (detail: string, fault?: PlanFault): TurnEnd => ({
  state: 'failed',
  detail: clip(detail.trim(), 2000),
  ...(fault && { fault }),
});
export const WORKING: RunStatus = { state: 'working', detail: null, hasBackgroundTasks: false };

const UNANSWERED =
  '[Lidhop] The user is away and did not answer in time. Decide for yourself, and say in your final message what you chose and why.';

/** What the agent is told for the answer to a choice. */
export const choiceText = (answer: Answer | undefined): string => (answer?.kind === 'text' ? answer.text : UNANSWERED);

/** Sessions of one agent share its settings file, which can hold only what they agree on. */
export function splitSettings(own: Row, all: readonly Row[]): { shared: Row; own: Row } {
  const isShared = ([name, value]: [string, unknown]): boolean =>
    all.every((other) => isDeepStrictEqual(other[name], value));
  const entries = Object.entries(own);
  return {
    shared: Object.fromEntries(entries.filter(isShared)),
    own: Object.fromEntries(entries.filter((entry) => !isShared(entry))),
  };
}

export const isAlive = async ({ pid, started }: ProcessInfo): Promise<boolean> =>
  (await processInfo(pid))?.started === started;

/** Kills a process with everything under it, so that it writes nothing more. */
export async function killTree(root: ProcessInfo | undefined): Promise<void> {
  if (root && (await isAlive(root))) for (const pid of await processTree([root.pid])) signal(pid, 'SIGKILL');
}

/** Asks the job to end, and then kills the commands that it left running. */
export async function endJob(job: AgentJob): Promise<void> {
  const running = await job.process;
  if (running && (await isAlive(running))) {
    const tree = await Promise.all((await processTree([running.pid])).map(processInfo));
    await endProcess(running, GRACE_MS);
    for (const member of tree) await killTree(member);
  }
  await job.exitCode;
}
