// A standby that the laptop's guard keeps fresh, and that takes over when the laptop sleeps or falls silent.
import { isDeepStrictEqual } from 'node:util';
import { keysByAgent, type SentKeys } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { oidSchema } from '../../../shared/model/manifest';
import {
  agentsOf,
  CARRY_ON,
  movedSessions,
  type SessionSpec,
  type Spec,
  withSessions,
} from '../../../shared/model/spec';
import type { ArrivingCheckpoint, ReceivedCheckpoint } from '../../../shared/protocol/calls';
import { go, hasLeaseRunOut, type Renewal } from '../../../shared/rules/ownership';
import type { TakeoverCause } from '../../../shared/model/timeline';
import { isGuarded } from '../../../shared/rules/warden/status';
import { formatDuration, SECOND } from '../../../shared/text/quantities';
import { noop, withTimeout } from '../../system/async';
import { ByteReader, NEWLINE } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { readText, writeJson } from '../../system/files';
import { parseRow } from '../../system/json-rows';
import type { Bytes } from '../../system/run';
import { type Exchange, sendAll } from '../../wire/peer';
import { applyCheckpoint, baseOf, receive, takeOver } from './handoff';
import { stop } from './lifecycle';
import { requireKeysForAll } from './preconditions';
import type { SandboxProcess } from './sandbox-process';
import { startProcesses, stopProcesses } from './start-stop';
import { type LockedWarden, Warden } from './warden';

/** The laptop may lose its network in the middle of the last delta. The checkpoint before it is then used. */
const LAST_DELTA_MS = 5 * SECOND;

function guardedStandby({ state, sandbox }: Warden): SandboxProcess | undefined {
  return isGuarded(state) && state.state === 'standby' ? sandbox : undefined;
}

const notStandingBy = (): LidhopError => new LidhopError('wrong_state', 'The sandbox is no longer standing by.');

/** A late call could put back a session that the laptop no longer fences, or a checkpoint without a session's files. */
function requireRevision({ state }: Warden, revision: number | undefined): void {
  if (revision !== undefined && revision !== (state.standbyRevision ?? 0))
    throw new LidhopError('stale_epoch', 'The standby has been changed since this was sent.');
}

/** Whether a session has joined the same first one. A new first session is followed by a checkpoint of its own. */
function hasJoined(earlier: Spec, { sessionId, otherSessions = [] }: Spec): boolean {
  const known = movedSessions(earlier).map((session) => session.sessionId);
  return sessionId === earlier.sessionId && otherSessions.some((session) => !known.includes(session.sessionId));
}

interface StandbyOrder extends SentKeys {
  session: SessionSpec;
  revision?: number;
  variables?: Record<string, string>;
}

/** Starts a stopped standby again, and tells it which sessions it now stands by for. */
export async function standBy(
  warden: LockedWarden,
  { session, revision, variables, ...sent }: StandbyOrder,
): Promise<void> {
  if (!isGuarded(warden.state) || warden.state.ownership.owner === 'sandbox') throw notStandingBy();
  requireRevision(warden, revision);
  const earlier = warden.state.spec;
  const spec = withSessions(earlier, session);
  const keys = requireKeysForAll(spec, keysByAgent(spec.agent, sent));
  // An agent's program and folder are mounted as the sandbox starts.
  const added = agentsOf(spec).filter((agent) => !warden.sandbox?.layout.agents[agent]);
  for (const agent of added) await warden.environment.requireAgent(agent);
  const isOff = warden.state.state === 'stopped' && !warden.sandbox;
  const stored = parseRow((await readText(warden.paths.variables)) ?? '{}');
  const hasNewVariables = variables !== undefined && !isDeepStrictEqual(variables, stored);
  const mustRestart = warden.sandbox !== undefined && (added.length > 0 || hasNewVariables);
  if (mustRestart) await stopProcesses(warden);
  if (hasNewVariables) await writeJson(warden.paths.variables, variables);
  warden.apply({ type: 'standbyRevised' });
  warden.apply({ type: 'standbyUpdated', session, isOff });
  const { keeper } = await startProcesses(warden);
  if (mustRestart) await keeper('tryAgent', {});
  await keeper('describe', { spec: warden.state.spec });
  // A session's files arrive before it is named, when there may be no place for them yet.
  const base = baseOf(warden);
  if (base && hasJoined(earlier, spec)) await keeper('fill', { next: base, previous: base });
  warden.apply({ type: 'standbyReady', keys });
}

/** Returns whether the renewal was accepted. It takes no lock, since a lease must not wait for a transfer. */
export async function renewLease(warden: Warden, renewal: Renewal): Promise<boolean> {
  warden.apply({ type: 'stillAlive' });
  const { epoch } = warden.state.ownership;
  warden.apply({ type: 'leaseRenewed', renewal, isKeeperRunning: warden.sandbox !== undefined });
  const isAccepted = warden.state.ownership.epoch > epoch;
  if (isAccepted) await warden.store.save();
  // A takeover that is under way may yet fail, and the laptop needs to hear how it ended.
  else await warden.withLock(noop);
  return isAccepted;
}

export async function refresh(
  warden: Warden,
  arriving: ArrivingCheckpoint,
  { input, signal }: Exchange,
  revision?: number,
): Promise<void> {
  const sandbox = guardedStandby(warden);
  if (!sandbox) throw notStandingBy();
  requireRevision(warden, revision);
  const next = await receive(warden, sandbox, arriving, { input, signal });
  await warden.withLock(async (locked) => {
    if (guardedStandby(warden) !== sandbox) throw notStandingBy();
    requireRevision(warden, revision);
    warden.apply({ type: 'standbyRevised' });
    try {
      await applyCheckpoint(locked, sandbox, next);
    } catch (error) {
      await dismiss(locked);
      warden.apply({ type: 'checkpointHalfApplied' });
      throw error;
    }
  });
}

async function receiveLastDelta(
  warden: Warden,
  sandbox: SandboxProcess,
  input: Bytes,
  onArrival: () => void,
): Promise<ReceivedCheckpoint | undefined> {
  const reader = new ByteReader(input);
  const checkpoint = oidSchema.safeParse((await reader.until(NEWLINE, 64))?.toString()).data;
  if (checkpoint === undefined) return undefined;
  const output = (bytes: Bytes): Promise<void> => sendAll(bytes, { write: () => Promise.resolve(onArrival()) });
  return receive(warden, sandbox, { checkpoint, cut: warden.state.cut }, { input: reader.remaining(), output });
}

function takeOverByItself(
  warden: LockedWarden,
  epoch: number,
  cause: TakeoverCause,
  beforeAgent?: () => Promise<void>,
): Promise<void> {
  warden.upload.cancel('The sandbox took over.');
  return takeOver(warden, { epoch, cause, prompt: warden.state.spec.firstPrompt ?? CARRY_ON, beforeAgent });
}

/** "Go" from a laptop that is falling asleep. It is acknowledged before the agent starts. */
export async function goOnSleep(warden: LockedWarden, epoch: number, { input, write }: Exchange): Promise<void> {
  warden.apply({ type: 'stillAlive' });
  const sandbox = guardedStandby(warden);
  if (!sandbox || !go(warden.state.ownership, epoch) || !warden.state.base) return;
  const acknowledge = (): void => {
    write('\n').catch(logIgnored('acknowledge the laptop’s "go"'));
  };
  await takeOverByItself(warden, epoch, 'sleep', async () => {
    const arriving = receiveLastDelta(warden, sandbox, input, acknowledge);
    const tooLate = (): Error => new Error(`they took more than ${formatDuration(LAST_DELTA_MS)}`);
    const next = await withTimeout(arriving, LAST_DELTA_MS, tooLate, warden.clock).catch(
      logIgnored('receive the laptop’s last changes'),
    );
    warden.upload.cancel('There was no more time.');
    acknowledge();
    if (next) await applyCheckpoint(warden, sandbox, next);
  });
}

export async function takeOverIfSilent(warden: LockedWarden): Promise<void> {
  warden.apply({ type: 'stillAlive' });
  const { ownership } = warden.state;
  if (hasLeaseRunOut(ownership, warden.clock.monotonic()) && guardedStandby(warden))
    await takeOverByItself(warden, ownership.epoch, 'silence');
}

/** Disarms a standby and stops it, unless it has taken over already. */
export async function dismiss(warden: LockedWarden, staysUp = false): Promise<void> {
  if (warden.state.ownership.owner === 'sandbox') return;
  warden.apply({ type: 'ownershipSettled' });
  if (isGuarded(warden.state) && !staysUp) await stop(warden, 'idle');
  await warden.store.save();
}
