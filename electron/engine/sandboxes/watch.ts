import { hasCode, isOutOfReach, LidhopError } from '../../../shared/model/errors';
import { sessionStatuses } from '../../../shared/model/sessions';
import type { LogEntry, WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { SECOND } from '../../../shared/text/quantities';
import { QUESTION_VERBS } from '../../../shared/view/question-text';
import { sessionLabel } from '../../../shared/view/session-names';
import type { SandboxView } from '../../../shared/view/views';
import { logReader } from '../../client/log-reader';
import type { SandboxHandle } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { readRecord } from '../../store/records';
import { finishesWithin, noop } from '../../system/async';
import { sleep } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import type { Engine, Progress } from '../engine';
import { sendHistory } from '../handoff/history';
import { linkTo } from './link';
import { refreshHost, whyUnreachable } from './list';
import { pull } from './pull';
import { resumeIfCutOff } from './restart';
import { viewFor } from './view';

const PULL_EVERY_MS = 3 * SECOND;
const RECONNECT_MS = 2 * SECOND;

/**
 * Pulls the latest checkpoint if the work is away. A failure loses nothing, and the next status or listing tries again.
 */
export async function pullQuietly(engine: Engine, sandbox: SandboxHandle, state: WardenState): Promise<void> {
  const wasReturnedOffline = sandbox.record.result !== null && state.ownership.owner === 'sandbox';
  if (isAway(sandbox.record) || wasReturnedOffline)
    await pull(engine, sandbox, state).catch(logIgnored(`copy the latest checkpoint of ${sandbox.record.id}`));
}

/** For a front that stays open: also sends any history that the sandbox lacks, without waiting for that. */
export function syncSandbox(engine: Engine, sandbox: SandboxHandle, state: WardenState): Promise<void> {
  void sendHistory(engine, sandbox, state).catch(logIgnored(`send the history to ${sandbox.record.id}`));
  return pullQuietly(engine, sandbox, state);
}

/** The sandbox's state, with its latest checkpoint pulled. An unreachable host gives the last known state. */
export async function sandboxStatus(engine: Engine, sandbox: SandboxHandle): Promise<SandboxView> {
  const { id } = sandbox.record;
  const failure = await refreshHost(engine, sandbox.host).then(() => null, whyUnreachable);
  const [record, cached] = await Promise.all([readRecord(engine.home, id), readCachedState(engine.home, id)]);
  if (!record || !cached)
    throw failure
      ? new LidhopError('host_unreachable', failure)
      : new LidhopError('no_sandbox', `${id} is no longer on ${sandbox.host.name}.`);
  if (failure !== null) return viewFor(engine, record, cached, failure);

  const isAtWork = cached.state.state === 'running' && cached.state.agentState === 'working';
  const fresh =
    isAtWork &&
    (await sandbox.call('checkpoint', { id, afresh: false }).catch(logIgnored(`take a checkpoint of ${id}`)));
  const state = fresh ? await cacheState(engine.home, fresh) : cached.state;
  await pullQuietly(engine, { ...sandbox, record }, state);
  return viewFor(engine, record, { ...cached, state });
}

/** The sandbox's state as its host has it now. Unlike `sandboxStatus`, it takes and pulls no checkpoint. */
export async function currentView(engine: Engine, { call, record }: SandboxHandle): Promise<SandboxView> {
  return viewFor(engine, record, { state: await call('status', { id: record.id }), seenAt: engine.clock.now() });
}

/**
 * Fails if the host can't be reached at first, but then retries through any lost link: the laptop may sleep while the
 * agent works.
 */
async function throughOutages<T>(
  { clock }: Engine,
  sandbox: SandboxHandle,
  progress: Progress,
  attempt: () => Promise<T>,
): Promise<T> {
  await sandbox.call('status', { id: sandbox.record.id });
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isOutOfReach(error)) throw error;
      if (failures === 0) progress(`Lost ${sandbox.host.name}; reconnecting`);
      await sleep(clock, RECONNECT_MS);
    }
  }
}

/** Blocks until no agent is working any longer, pulling checkpoints meanwhile. */
export async function waitForAgent(engine: Engine, sandbox: SandboxHandle, progress: Progress): Promise<SandboxView> {
  const { id } = sandbox.record;
  const reportedQuestions = new Set<string>();
  const reportQuestions = (state: WardenState): void => {
    const sessions = sessionStatuses(state);
    for (const { question, ...session } of sessions) {
      if (!question || reportedQuestions.has(question.id)) continue;
      reportedQuestions.add(question.id);
      const asks = `${sessionLabel(sessions, session)} ${QUESTION_VERBS[question.kind]}`;
      progress(`${asks}: see \`lidhop status ${id}\`. Another session is still working`);
    }
  };
  const wait = async (): Promise<void> => {
    for (let isOver = false; !isOver;) {
      const { state, isAtRest } = await sandbox.call('wait', { id, timeoutMs: PULL_EVERY_MS });
      await (isAtRest ? pullQuietly : syncSandbox)(engine, sandbox, await cacheState(engine.home, state));
      if (!isAtRest) reportQuestions(state);
      const wasResumed = isAtRest && (await resumeIfCutOff(engine, sandbox, state)).state !== state.state;
      if (wasResumed) progress(`${sandbox.host.name} restarted, and the agent was resumed`);
      isOver = isAtRest && !wasResumed;
    }
  };
  await throughOutages(engine, sandbox, progress, wait).catch((error: unknown) => {
    if (!hasCode(error, 'sandbox_lost')) throw error;
  });
  return sandboxStatus(engine, sandbox);
}

/** With `follow`, until no agent is working, with no gap or repeat across a lost link. It then returns how they ended. */
export async function readLog(
  engine: Engine,
  sandbox: SandboxHandle,
  follow: boolean,
  onEntry: (entry: LogEntry) => void,
  progress: Progress,
): Promise<SandboxView | undefined> {
  const readOn = logReader(linkTo(engine, sandbox), onEntry);
  const read = (): Promise<unknown> => readOn({ follow });
  if (!follow) {
    await read();
    return undefined;
  }
  const waiting = waitForAgent(engine, sandbox, progress);
  // After a restart of the host, the log ends for a moment, until the agent has been resumed.
  const readAll = async (): Promise<void> => {
    do await throughOutages(engine, sandbox, noop, read);
    while (!(await finishesWithin(waiting.catch(noop), RECONNECT_MS, engine.clock)));
    await throughOutages(engine, sandbox, noop, () => readOn({ follow: false }));
  };
  const [, view] = await Promise.all([readAll(), waiting]);
  return view;
}
