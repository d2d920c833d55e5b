import { NEW_METER } from '../../../shared/model/cost';
import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { oidSchema } from '../../../shared/model/manifest';
import { CARRY_ON, type SessionSpec } from '../../../shared/model/spec';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import {
  afterStall,
  go,
  hasLeaseRunOut,
  type Ownership,
  renew,
  type Renewal,
  settle,
} from '../../../shared/rules/ownership';
import { SECOND } from '../../../shared/text/quantities';
import { ignore, withTimeout } from '../../system/async';
import { ByteReader, NEWLINE } from '../../system/byte-reader';
import type { Bytes } from '../../system/run';
import { type Exchange, sendAll } from '../../wire/peer';
import { applyCheckpoint, baseOf, startSession } from './handover';
import { stop } from './lifecycle';
import { powerOn } from './power';
import type { SandboxProcess } from './sandbox-process';
import type { Warden } from './warden';

// A standby that the laptop's guard keeps fresh, and that takes over when the laptop sleeps or falls silent.

/** The laptop may lose its network in the middle of the last delta. The checkpoint before it is then used. */
const LAST_DELTA_MS = 5 * SECOND;

/** A handoff by command may have taken the sandbox for itself. */
const isGuarded = ({ state }: Warden): boolean => state.spec.automatic && state.returnedTo === null;

function readyBox(warden: Warden): SandboxProcess | undefined {
  return isGuarded(warden) && warden.state.state === 'standby' ? warden.box : undefined;
}

const notStandingBy = (): LidhopError => new LidhopError('wrong_state', 'The sandbox is no longer standing by.');

/** Called on every tick, and before any message counts. The wall clock shows a host's suspend; the other doesn't. */
export function noteAlive(warden: Warden): void {
  const stalledMs = Date.now() - warden.aliveAt;
  warden.aliveAt = Date.now();
  const ownership = afterStall(warden.state.ownership, stalledMs);
  if (ownership !== warden.state.ownership) warden.record.update({ ownership });
}

/** Starts a stopped standby again, and tells it which session it now stands by for. Runs as one of the warden's steps. */
export async function standBy(warden: Warden, session: SessionSpec, key: ModelKey): Promise<void> {
  const { record } = warden;
  if (!isGuarded(warden) || record.state.ownership.owner === 'sandbox') throw notStandingBy();
  const isStopped = record.state.state === 'stopped';
  // Each stretch of standing by is metered by itself, so that last week's don't eat tonight's budget.
  if (isStopped && !warden.box) record.update({ meter: { ...NEW_METER, startedAt: Date.now() } });
  record.update({ spec: { ...record.state.spec, ...session }, ...(session.setup === null && { setup: null }) });
  await (await powerOn(warden)).keeper('describe', { spec: record.state.spec });
  warden.key = key;
  warden.activeAt = Date.now();
  if (isStopped) record.update({ state: 'standby', stopReason: null, detail: null, agentState: 'none' });
}

/** Not one of the warden's steps: a lease must not wait for a transfer. */
export async function renewLease(warden: Warden, renewal: Renewal): Promise<boolean> {
  noteAlive(warden);
  const { record } = warden;
  const arms = renewal.arms && readyBox(warden) !== undefined && record.state.base !== null;
  const ownership = isGuarded(warden) && renew(record.state.ownership, { ...renewal, arms }, performance.now());
  if (!ownership) {
    // A takeover that is under way may yet fail, and the laptop needs its end.
    await warden.steps.run(() => Promise.resolve());
    return false;
  }
  if (arms) warden.activeAt = Date.now();
  record.update({ ownership });
  await record.save();
  return true;
}

function receive(
  warden: Warden,
  box: SandboxProcess,
  next: ReceivedCheckpoint,
  input: Bytes,
  onArrival: () => void = ignore,
): Promise<unknown> {
  const signal = warden.beginArrival();
  const output = (bytes: Bytes): Promise<void> => sendAll(bytes, { write: () => Promise.resolve(onArrival()) });
  return box.keeper('receive', { next, previous: baseOf(warden) }, { input, output, signal });
}

export async function refresh(warden: Warden, next: ReceivedCheckpoint, input: Bytes): Promise<void> {
  const box = readyBox(warden);
  if (!box) throw notStandingBy();
  await receive(warden, box, next, input);
  await warden.steps.run(async () => {
    if (readyBox(warden) !== box) throw notStandingBy();
    await applyCheckpoint(warden, box, next).catch(async (error: unknown) => {
      // Its files are now between two checkpoints, which no agent may start on.
      await dismiss(warden);
      warden.record.update({ base: null });
      throw error;
    });
  });
}

async function receiveLastDelta(
  warden: Warden,
  box: SandboxProcess,
  input: Bytes,
  onArrival: () => void,
): Promise<ReceivedCheckpoint | undefined> {
  const reader = new ByteReader(input);
  const checkpoint = oidSchema.safeParse((await reader.until(NEWLINE, 64))?.toString()).data;
  const next = checkpoint === undefined ? undefined : { checkpoint, cut: warden.state.cut };
  if (next) await receive(warden, box, next, reader.rest(), onArrival);
  return next;
}

function takeOver(warden: Warden, ownership: Ownership, why: string, first?: () => Promise<void>): Promise<void> {
  warden.cancelArrival('The sandbox took over.');
  warden.note(`Took over: ${why}.`);
  return startSession(warden, {
    ownership,
    prompt: warden.state.spec.firstPrompt ?? CARRY_ON,
    occasion: 'slept',
    first,
  });
}

/** "Go" from a laptop that is falling asleep. It is acknowledged before the agent starts. Runs as one of the steps. */
export async function goOnSleep(warden: Warden, epoch: number, { input, write }: Exchange): Promise<void> {
  noteAlive(warden);
  const [box, ownership] = [readyBox(warden), go(warden.state.ownership, epoch)];
  if (!box || !ownership || !warden.state.base) return;
  await takeOver(warden, ownership, 'the laptop went to sleep', async () => {
    const acknowledge = (): void => void write('\n').catch(ignore);
    const arriving = receiveLastDelta(warden, box, input, acknowledge);
    const next = await withTimeout(arriving, LAST_DELTA_MS, () => new Error('too late')).catch(ignore);
    warden.cancelArrival('There was no more time.');
    acknowledge();
    if (next) await applyCheckpoint(warden, box, next);
  });
}

/** Runs as one of the warden's steps. */
export async function takeOverIfSilent(warden: Warden): Promise<void> {
  noteAlive(warden);
  const { ownership } = warden.state;
  const next = hasLeaseRunOut(ownership, performance.now()) && readyBox(warden) && go(ownership, ownership.epoch);
  if (next) await takeOver(warden, next, 'the laptop fell silent');
}

/** Stops a standby for good, unless it has taken over already. Runs as one of the warden's steps. */
export async function dismiss(warden: Warden): Promise<void> {
  const { record } = warden;
  if (record.state.ownership.owner === 'sandbox') return;
  record.update({ ownership: settle(record.state.ownership) });
  if (isGuarded(warden)) await stop(warden, 'idle');
  await record.save();
}
