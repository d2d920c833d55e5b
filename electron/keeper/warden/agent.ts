import { LidhopError } from '../../../shared/errors';
import { clip } from '../../../shared/plain-text';
import type { AgentExit } from '../../../shared/protocol';
import { formatUsd } from '../../../shared/quantities';
import { type AgentEvent, LONGEST_EVENT } from '../../../shared/warden-state';
import type { Activity } from '../../agents/adapter';
import { finishesWithin, ignore } from '../../system/async';
import { outOfMemoryKills } from '../isolation/sizes';
import { keyRejected } from '../model-request';
import { takeCheckpoint } from './checkpoints';
import { AgentRun, type Warden } from './warden';

const FIRST_REQUEST_MS = 20_000;
/** A refused key is answered at once; a real answer may take a while to begin. */
const REFUSAL_MS = 2500;
const END_MS = 15_000;
const KILLED = 137;
export const OUT_OF_MEMORY = 'The agent was killed because the host, or the sandbox’s size, ran out of memory.';

export function requireBudget(warden: Warden): void {
  if (warden.limitReached() !== 'budget') return;
  throw new LidhopError('budget_spent', `The budget of ${formatUsd(warden.state.spec.budgetUsd ?? 0)} is spent.`);
}

export async function wasOutOfMemory(run: AgentRun): Promise<boolean> {
  return (await outOfMemoryKills()) > run.outOfMemoryKillsBefore;
}

/** Ends the agent cleanly. The checkpoint that follows its exit is taken by the time this returns. */
export async function endAgent(warden: Warden, verdict: AgentRun['verdict']): Promise<void> {
  const { run, box } = warden;
  if (!run || !box) return;
  run.verdict ??= verdict;
  // A keeper that doesn't answer must not keep its agent alive.
  if (!(await finishesWithin(box.keeper('endAgent', {}), END_MS))) await box.kill();
  await Promise.race([run.over.promise, box.ended]);
}

export function failOnRejectedKey(warden: Warden): Promise<void> {
  return endAgent(warden, { agentState: 'failed', detail: keyRejected(warden.state.spec.agent).message });
}

/** Starts the agent, and returns once it was seen on the right session and the model API has not refused it. */
export async function startAgent(warden: Warden, prompt: string, briefing: string | null): Promise<AgentRun> {
  const { box, record } = warden;
  if (!box) throw new LidhopError('sandbox_failed', 'The sandbox is not running.');
  const run = new AgentRun(++warden.runsStarted, await outOfMemoryKills());
  [warden.run, warden.isUserThere] = [run, false];
  await warden.log.add({ kind: 'prompt', text: prompt });
  try {
    const { sessionId } = await box.keeper('startAgent', { prompt, briefing, run: run.number });
    const spec = { ...record.state.spec, sessionId: record.state.spec.sessionId ?? sessionId };
    record.update({ spec, ...(warden.run === run ? { agentState: 'working', detail: null } : {}) });
  } catch (error) {
    if (warden.run === run) warden.run = undefined;
    record.update({ agentState: 'failed', detail: clip((error as Error).message, 2000) });
    throw error;
  }
  const ended = Promise.race([run.over.promise, box.ended]);
  await finishesWithin(Promise.race([run.askedModel.promise, ended]), FIRST_REQUEST_MS);
  let status = 0;
  await finishesWithin(Promise.race([run.answered.promise.then((first) => (status = first)), ended]), REFUSAL_MS);
  if (status === 401) {
    await failOnRejectedKey(warden);
    throw keyRejected(record.state.spec.agent);
  }
  if (warden.run !== run && !run.hasWorked) {
    throw new LidhopError(
      'agent_did_not_start',
      `The agent stopped before its first step: ${record.state.detail ?? 'it gave no reason'}`,
    );
  }
  return run;
}

export async function startInteractive(warden: Warden, prompt: string | null): Promise<void> {
  const run = new AgentRun(++warden.runsStarted, await outOfMemoryKills(), true);
  warden.run = run;
  try {
    await warden.box?.keeper('startInteractive', { prompt, run: run.number });
  } catch (error) {
    warden.run = undefined;
    throw error;
  }
  if (warden.run === run)
    warden.record.update({ interactive: true, ...(prompt ? { agentState: 'working', detail: null } : {}) });
}

export async function onAgentActivity(warden: Warden, number: number, activity: Activity): Promise<void> {
  // First, so that whoever sees it done can count on its work being safe.
  if (activity !== 'working') await takeCheckpoint(warden);
  if (warden.run?.number !== number || warden.run.verdict) return;
  warden.activeAt = Date.now();
  warden.record.update({ agentState: activity === 'idle' ? 'done' : activity, detail: null });
}

/** Starts the next queued instruction, if the agent is free for one. Runs as one of the warden's steps. */
export async function startQueued(warden: Warden, briefing: string | null = null): Promise<void> {
  const [prompt, ...queue] = warden.state.queue;
  const isBusy = warden.run && !warden.run.isInteractive;
  if (prompt === undefined || isBusy || warden.state.state !== 'running' || warden.limitReached()) return;
  warden.record.update({ queue });
  if (!warden.run) return void (await startAgent(warden, prompt, briefing));
  // Its own UI queues what is typed while it works.
  warden.record.update({ agentState: 'working', detail: null });
  await warden.box?.keeper('typePrompt', { prompt });
  await startQueued(warden);
}

export async function onAgentEvent(warden: Warden, event: AgentEvent): Promise<void> {
  warden.changedSinceCheckpoint = true;
  if (event.kind === 'tool' || event.kind === 'text') {
    const lastStep = clip(event.text.trim().split('\n')[0] ?? '', 200);
    warden.record.update({ lastStep, ...(event.kind === 'text' ? { summary: clip(event.text, LONGEST_EVENT) } : {}) });
  }
  await warden.log.add(event);
}

export async function onAgentExit(warden: Warden, exit: AgentExit): Promise<void> {
  const { run, record } = warden;
  if (run?.number !== exit.run) return;
  // First, so that whoever sees it done can count on its work being safe.
  await takeCheckpoint(warden);
  const ranOut = exit.exitCode === KILLED && !run.verdict && (await wasOutOfMemory(run));
  const own = ranOut
    ? { agentState: 'failed' as const, detail: OUT_OF_MEMORY }
    : { agentState: exit.state, detail: exit.detail };
  const outcome = exit.state === 'done' ? own : (run.verdict ?? own);
  if (warden.run !== run) return;
  warden.run = undefined;
  warden.activeAt = Date.now();
  if (outcome.detail)
    void warden.log.add({ kind: outcome.agentState === 'failed' ? 'error' : 'notice', text: outcome.detail });

  const goesOn = !run.verdict && outcome.agentState !== 'failed' && record.state.queue.length > 0;
  record.update({ interactive: false, ...(goesOn ? {} : outcome) });
  if (!goesOn && !run.verdict)
    warden.mark(
      outcome.agentState === 'done'
        ? 'The agent finished.'
        : `The agent ${outcome.agentState === 'waiting' ? 'needs an approval' : 'failed'}.`,
    );
  run.over.resolve();
  if (!goesOn) return;
  // It stays "working" between queued instructions, so that `wait` sees them through.
  const next = async (): Promise<void> => {
    await startQueued(warden).catch(ignore);
    if (!warden.run && record.state.agentState === 'working') record.update(outcome);
  };
  void warden.steps.run(next);
}
