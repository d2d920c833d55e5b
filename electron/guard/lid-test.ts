import type { Host } from '../../shared/model/host';
import type { Check } from '../../shared/protocol/calls';
import { formatDuration, MINUTE, SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import { watchPower } from '../power/watch';
import { finishesWithin, pollUntil } from '../system/async';

const TIMEOUT_MS = 3 * MINUTE;
const POLL_MS = 25;
/** How long the guard holds sleep back for "go". */
const GO_MS = 4 * SECOND;
/** A gap this long between two polls means that the laptop slept. */
const SLEPT_MS = 4 * SECOND;
/** How long after a wake the system has to announce it. */
const WAKE_EVENT_MS = 3 * SECOND;

interface LidObservations {
  /** Why the system's power events are unavailable, if they are. */
  eventsFailure: string | null;
  /** How soon after the warning of sleep the host answered. Null if it didn't in time, undefined if no warning came. */
  answeredMs: number | null | undefined;
  sleptMs: number;
  wasWakeAnnounced: boolean;
}

async function observeLid({ hosts, clock }: Engine, host: Host, onReady: () => void): Promise<LidObservations> {
  const now = (): number => clock.sinceBoot().ms;
  const callHost = (): Promise<unknown> => hosts.to(host)('list', {});
  const timeCall = async (): Promise<number | null> => {
    const began = now();
    const isAnswered = await finishesWithin(callHost(), GO_MS, clock);
    const tookMs = now() - began;
    return isAnswered && tookMs <= GO_MS ? tookMs : null;
  };
  await callHost();

  let answering: Promise<number | null> | undefined;
  let wasWakeAnnounced = false;
  const power = watchPower({
    async sleep() {
      answering ??= timeCall();
      await answering;
    },
    wake() {
      wasWakeAnnounced = true;
    },
  });
  const eventsFailure = await power.failure;
  power.setArmed(true);
  onReady();

  let polledAt = now();
  let wokeAt = Infinity;
  let sleptMs = 0;
  const isOver = (): boolean => {
    const time = now();
    if (time - polledAt > SLEPT_MS) {
      sleptMs = time - polledAt;
      wokeAt = time;
    }
    polledAt = time;
    return wasWakeAnnounced || time - wokeAt > WAKE_EVENT_MS;
  };
  await pollUntil(isOver, TIMEOUT_MS, POLL_MS, clock);
  power.close();
  return { eventsFailure, answeredMs: await answering, sleptMs, wasWakeAnnounced };
}

/** Watches one real closing and opening of the lid, and says what a handoff would have had. It moves nothing. */
export async function testLid(engine: Engine, host: Host, onReady: () => void): Promise<Check[]> {
  const { eventsFailure, answeredMs, sleptMs, wasWakeAnnounced } = await observeLid(engine, host, onReady);
  const relyOnLease =
    'A session then moves when its lease runs out, from a checkpoint at most seconds old. Keep --takeover silence.';
  const check = (name: string, isOk: boolean, good: string, bad: string, fix = relyOnLease): Check =>
    isOk ? { name, status: 'ok', detail: good } : { name, status: 'warn', detail: bad, fix };
  return [
    check(
      'warning',
      answeredMs !== undefined,
      'the system announced the lid or sleep',
      `none came${eventsFailure ? ` (${eventsFailure})` : ''}`,
    ),
    check(
      'network',
      typeof answeredMs === 'number',
      `${host.name} answered ${answeredMs ?? 0} ms after the warning`,
      `${host.name} was not reached before sleep`,
    ),
    check(
      'sleep',
      sleptMs > 0,
      `it slept for ${formatDuration(sleptMs)}`,
      'it did not sleep',
      'Unplug any external display, and keep the lid shut for longer.',
    ),
    check(
      'wake',
      wasWakeAnnounced,
      'the system announced it',
      'it was not announced',
      'Nothing to do: Lidhop also notices a wake by its clock.',
    ),
  ];
}
