import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, isOutOfReach, LidhopError } from '../../../shared/model/errors';
import type { LogEntry, WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { SECOND } from '../../../shared/text/quantities';
import type { SandboxView } from '../../../shared/view/views';
import type { SandboxHandle } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { readRecord } from '../../store/records';
import { finishesWithin, ignore } from '../../system/async';
import type { Engine, Progress } from '../engine';
import { sendHistory } from '../handoff/history';
import { refreshHost, whyUnreachable } from './list';
import { logReader } from './log-reader';
import { pull } from './pull';
import { resumeIfCutOff } from './restart';
import { viewFor } from './view';

const PULL_EVERY_MS = 3 * SECOND;
const RECONNECT_MS = 2 * SECOND;

/** A failure here loses nothing, and the next look tries again. */
export async function pullQuietly(engine: Engine, found: SandboxHandle, state: WardenState): Promise<void> {
  const wasReturnedOffline = found.record.result !== null && state.ownership.owner === 'sandbox';
  if (isAway(found.record) || wasReturnedOffline) await pull(engine, found, state).catch(ignore);
}

/** For a front that stays open: also sends any history that the sandbox lacks, without waiting for that. */
export function keepUp(engine: Engine, found: SandboxHandle, state: WardenState): Promise<void> {
  sendHistory(engine, found, state).catch(ignore);
  return pullQuietly(engine, found, state);
}

/** The sandbox's state, with its latest checkpoint pulled. An unreachable host gives the last known state. */
export async function sandboxStatus(engine: Engine, found: SandboxHandle): Promise<SandboxView> {
  const { id } = found.record;
  const failure = await refreshHost(engine, found.host).then(() => null, whyUnreachable);
  const [record, seen] = await Promise.all([readRecord(engine.home, id), readCachedState(engine.home, id)]);
  if (!record || !seen)
    throw failure
      ? new LidhopError('host_unreachable', failure)
      : new LidhopError('no_sandbox', `${id} is no longer on ${found.host.name}.`);
  if (failure !== null) return viewFor(engine, record, seen, failure);

  const isAtWork = seen.state.state === 'running' && seen.state.agentState === 'working';
  const state = isAtWork
    ? await found.call('checkpoint', { id, afresh: false }).then(
        (fresh) => cacheState(engine.home, fresh),
        () => seen.state,
      )
    : seen.state;
  await pullQuietly(engine, { ...found, record }, state);
  return viewFor(engine, record, { ...seen, state });
}

/** Once it has reached the host, it goes on through a lost link: the laptop may sleep while the agent works. */
async function throughOutages<T>(found: SandboxHandle, progress: Progress, attempt: () => Promise<T>): Promise<T> {
  await found.call('status', { id: found.record.id });
  for (let failedAt = 0; ; failedAt = Date.now()) {
    try {
      return await attempt();
    } catch (error) {
      if (!isOutOfReach(error)) throw error;
      if (failedAt === 0) progress(`Lost ${found.host.name}; reconnecting`);
      await sleep(RECONNECT_MS);
    }
  }
}

/** Blocks until the agent is no longer working, pulling its checkpoints meanwhile. */
export async function waitForAgent(engine: Engine, found: SandboxHandle, progress: Progress): Promise<SandboxView> {
  const { id } = found.record;
  const wait = async (): Promise<void> => {
    for (let isOver = false; !isOver;) {
      const { state, isAtRest } = await found.call('wait', { id, timeoutMs: PULL_EVERY_MS });
      await (isAtRest ? pullQuietly : keepUp)(engine, found, await cacheState(engine.home, state));
      const wasResumed = isAtRest && (await resumeIfCutOff(engine, found, state)).state !== state.state;
      if (wasResumed) progress(`${found.host.name} restarted, and the agent was resumed`);
      isOver = isAtRest && !wasResumed;
    }
  };
  await throughOutages(found, progress, wait).catch((error: unknown) => {
    if (!hasCode(error, 'sandbox_lost')) throw error;
  });
  return sandboxStatus(engine, found);
}

/** With `follow`, until the agent is no longer working, with no gap or repeat across a lost link. */
export async function readLog(
  engine: Engine,
  found: SandboxHandle,
  follow: boolean,
  onEntry: (entry: LogEntry) => void,
  progress: Progress,
): Promise<void> {
  const readOn = logReader(found, onEntry);
  const read = (): Promise<unknown> => readOn({ follow });
  if (!follow) return void (await read());
  const waiting = waitForAgent(engine, found, progress);
  // After a restart of the host, the log ends for a moment, until the agent has been resumed.
  const readAll = async (): Promise<void> => {
    do await throughOutages(found, ignore, read);
    while (!(await finishesWithin(waiting.catch(ignore), RECONNECT_MS)));
    await throughOutages(found, ignore, () => readOn({ follow: false }));
  };
  await Promise.all([readAll(), waiting]);
}
