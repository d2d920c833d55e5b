import { LidhopError, messageOf, reportOf } from '../../../shared/model/errors';
import { CARRY_ON } from '../../../shared/model/spec';
import { type AgentEvent, type AgentState, LONGEST_EVENT } from '../../../shared/model/warden-state';
import type { AgentExit } from '../../../shared/protocol/calls';
import { clip } from '../../../shared/text/plain-text';
import { formatUsd } from '../../../shared/text/quantities';
import type { Activity } from '../../agents/definition';
import { finishesWithin, ignore } from '../../system/async';
import { outOfMemoryKills } from '../isolation/sizes';
import { takeCheckpoint } from './checkpoints';
import { cancelRetry, crashedTooOften, resumeAfterCrash, resumeAfterOutage } from './retry';
import { AgentRun, type Warden } from './warden';

type Outcome = NonNullable<AgentRun['verdict']>;

const FIRST_REQUEST_MS = 20_000;
/** A refused key is answered at once; a real answer may take a while to begin. */
const REFUSAL_MS = 2500;
/** Codex tries a refused request five more times before it gives up. */
const GIVE_UP_MS = 20_000;
const END_MS = 15_000;
const KILLED = 137;
const ENDINGS: Partial<Record<AgentState, string>> = { done: 'The agent finished.', waiting: 'The agent is waiting.' };
export const OUT_OF_MEMORY = 'The agent was killed because the host, or the sandbox’s size, ran out of memory.';

export function requireBudget(warden: Warden): void {
  if (warden.limitReached() !== 'budget') return;
  throw new LidhopError('budget_spent', `The budget of ${formatUsd(warden.state.spec.budgetUsd ?? 0)} is spent.`);
}

export async function wasOutOfMemory(run: AgentRun): Promise<boolean> {
  return (await outOfMemoryKills()) > run.outOfMemoryKillsBefore;
}

export function failureOf(error: unknown): Outcome {
  const { code, message, hint } = reportOf(error);
  const isAboutAccount = ['key_rejected', 'no_credit', 'model_refused', 'model_unreachable'].includes(code);
  return { agentState: 'failed', detail: clip(isAboutAccount ? `${message} ${hint}` : message, 2000) };
}

/** Ends the agent cleanly, or calls off its next start. */
export async function endAgent(warden: Warden, verdict: Outcome): Promise<void> {
  const { run, box } = warden;
  if (warden.nextResume) warden.record.update(verdict);
  cancelRetry(warden);
  if (!run || !box) return;
  run.verdict ??= verdict;
  // A keeper that doesn't answer must not keep its agent alive.
  if (!(await finishesWithin(box.keeper('endAgent', {}), END_MS))) await box.kill();
  await Promise.race([run.over.promise, box.ended]);
}

/** Starts the agent, and returns once it was seen on the right session and the model API has not refused it. */
export async function startAgent(warden: Warden, prompt: string, briefing: string | null): Promise<void> {
  const { box, record } = warden;
  if (!box) throw new LidhopError('sandbox_failed', 'The sandbox is not running.');
  const run = new AgentRun(++warden.runsStarted, await outOfMemoryKills());
  [warden.run, warden.isUserThere, warden.nextResume] = [run, false, undefined];
  record.update({ instruction: prompt });
  await warden.log.add({ kind: 'prompt', text: prompt });
  try {
    const { sessionId } = await box.keeper('startAgent', { prompt, briefing, run: run.number });
    const spec = { ...record.state.spec, sessionId: record.state.spec.sessionId ?? sessionId };
    record.update({ spec, ...(warden.run === run ? { agentState: 'working', detail: null } : {}) });
  } catch (error) {
    if (warden.run === run) warden.run = undefined;
    throw error;
  }
  const ended = Promise.race([run.over.promise, box.ended]);
  await finishesWithin(Promise.race([run.askedModel.promise, ended]), FIRST_REQUEST_MS);
  await finishesWithin(Promise.race([run.answered.promise, ended]), REFUSAL_MS);
  if (run.fault && run.fault.kind !== 'passing')
    await finishesWithin(Promise.race([run.beganWork.promise, ended]), GIVE_UP_MS);
  if (warden.run === run || run.hasWorked || warden.nextResume !== undefined) return;
  const why = record.state.detail ?? 'it gave no reason';
  throw run.fault?.error ?? new LidhopError('agent_did_not_start', `The agent stopped before its first step: ${why}`);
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
  const { fault } = warden.run;
  if (activity !== 'working') cancelRetry(warden);
  // Its own UI shows the error and waits for the next prompt, which is not having finished.
  if (activity === 'idle' && fault) warden.record.update(failureOf(fault.error));
  else warden.record.update({ agentState: activity === 'idle' ? 'done' : activity, detail: null });
}

/**
 * Starts the next queued instruction, if the agent is free for one. One that doesn't reach the agent stays in the queue.
 * Runs as one of the warden's steps.
 */
export async function startQueued(warden: Warden, briefing: string | null = null): Promise<void> {
  const { record } = warden;
  const [prompt, ...queue] = record.state.queue;
  const isBusy = (warden.run && !warden.run.isInteractive) || warden.nextResume;
  if (prompt === undefined || isBusy || record.state.state !== 'running' || warden.limitReached()) return;
  record.update({ queue });
  warden.crashes = 0;
  try {
    if (!warden.run) return await startAgent(warden, prompt, briefing);
    // Its own UI queues what is typed while it works.
    record.update({ agentState: 'working', detail: null });
    await warden.box?.keeper('typePrompt', { prompt });
  } catch (error) {
    const kept = prompt === CARRY_ON ? [] : [prompt];
    record.update({ ...failureOf(error), queue: [...kept, ...record.state.queue], instruction: undefined });
    await warden.log.add({ kind: 'error', text: `The agent did not get its instruction: ${messageOf(error)}` });
    const { code, message, hint } = reportOf(error);
    const isKept = kept.length > 0 ? ' The instruction is kept, and `lidhop resume` tries it again.' : '';
    throw new LidhopError(code, message, hint + isKept);
  }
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

async function outcomeOf(run: AgentRun, exit: AgentExit): Promise<Outcome> {
  if (exit.state !== 'done' && run.verdict) return run.verdict;
  if (exit.hasCrashed && exit.exitCode === KILLED && (await wasOutOfMemory(run)))
    return { agentState: 'failed', detail: OUT_OF_MEMORY };
  if (exit.state === 'failed' && !exit.hasCrashed && run.fault) return failureOf(run.fault.error);
  return { agentState: exit.state, detail: exit.detail };
}

export async function onAgentExit(warden: Warden, exit: AgentExit): Promise<void> {
  const { run, record } = warden;
  if (run?.number !== exit.run) return;
  // First, so that whoever sees it done can count on its work being safe. Whoever interrupts it takes their own.
  if (exit.state === 'done' || run.verdict?.agentState !== 'interrupted') await takeCheckpoint(warden);
  else warden.changedSinceCheckpoint = true;
  const outcome = await outcomeOf(run, exit);
  if (warden.run !== run) return;
  warden.run = undefined;
  warden.activeAt = Date.now();
  record.update({ interactive: false });
  run.over.resolve();

  // One that never reached the model did not start, which its starter hears of.
  const wasAtWork = run.isInteractive ? record.state.agentState === 'working' : run.hasAsked;
  if (outcome.agentState === 'failed' && !run.verdict && wasAtWork) {
    if (!exit.hasCrashed && run.fault?.kind === 'passing') return resumeAfterOutage(warden, run.fault.reason);
    if (exit.hasCrashed && resumeAfterCrash(warden, outcome.detail ?? '')) return;
    if (exit.hasCrashed) outcome.detail = crashedTooOften(outcome.detail ?? '');
  }
  cancelRetry(warden);
  if (outcome.detail)
    void warden.log.add({ kind: outcome.agentState === 'failed' ? 'error' : 'notice', text: outcome.detail });

  if (run.verdict || outcome.agentState === 'failed' || record.state.queue.length === 0) {
    record.update(outcome);
    if (outcome.agentState !== 'interrupted') warden.mark(ENDINGS[outcome.agentState] ?? 'The agent failed.');
    return;
  }
  // It stays "working" between queued instructions, so that `wait` sees them through.
  const next = async (): Promise<void> => {
    // It has put a failure in the state and the log.
    await startQueued(warden).catch(ignore);
    if (!warden.run && !warden.nextResume && record.state.agentState === 'working') record.update(outcome);
  };
  void warden.steps.run(next);
}
