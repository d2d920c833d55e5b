import type { Host } from '../../shared/model/host';
import type { Check } from '../../shared/protocol/calls';
import { formatDuration, MINUTE, SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import { watchPower } from '../power/watch';
import { finishesWithin, pollUntil } from '../system/async';
import { systemClock } from '../system/clock';

const PATIENCE_MS = 3 * MINUTE;
const GO_MS = 4 * SECOND;
const SLEPT_MS = 4 * SECOND;

/** Watches one real close and opening of the lid, and says what a handoff would have had. It moves nothing. */
export async function testLid(engine: Engine, host: Host, onReady: () => void): Promise<Check[]> {
  const ask = (): Promise<unknown> => engine.hosts.to(host)('list', {});
  await ask();
  const seen: { warning?: Promise<number | null>; hasWoken?: boolean; sleptMs: number } = { sleptMs: 0 };
  const power = watchPower({
    async sleep() {
      const began = systemClock.sinceBoot().ms;
      await (seen.warning ??= finishesWithin(ask(), GO_MS).then((inTime) =>
        inTime && systemClock.sinceBoot().ms - began <= GO_MS ? systemClock.sinceBoot().ms - began : null,
      ));
    },
    wake: () => (seen.hasWoken = true),
  });
  const failure = await power.failure;
  power.setArmed(true);
  onReady();
  let [lookedAt, wokeAt] = [systemClock.sinceBoot().ms, Infinity];
  await pollUntil(() => {
    const now = systemClock.sinceBoot().ms;
    if (now - lookedAt > SLEPT_MS) [seen.sleptMs, wokeAt] = [now - lookedAt, now];
    lookedAt = now;
    return seen.hasWoken === true || now - wokeAt > 3 * SECOND;
  }, PATIENCE_MS);
  power.close();

  const answeredMs = await seen.warning;
  const lease =
    'A session then moves when its lease runs out, from a checkpoint at most seconds old. Keep --takeover silence.';
  const check = (name: string, isOk: boolean, good: string, bad: string, fix = lease): Check =>
    isOk ? { name, status: 'ok', detail: good } : { name, status: 'warn', detail: bad, fix };
  return [
    check(
      'warning',
      seen.warning !== undefined,
      'the system announced the lid or sleep',
      `none came${failure ? ` (${failure})` : ''}`,
    ),
    check(
      'network',
      typeof answeredMs === 'number',
      `${host.name} answered ${answeredMs ?? 0} ms after the warning`,
      `${host.name} was not reached before sleep`,
    ),
    check(
      'sleep',
      seen.sleptMs > 0,
      `it slept for ${formatDuration(seen.sleptMs)}`,
      'it did not sleep',
      'Unplug any external display, and keep the lid shut for longer.',
    ),
    check(
      'wake',
      seen.hasWoken === true,
      'the system announced it',
      'it was not announced',
      'Nothing to do: the guard also notices by its clock.',
    ),
  ];
}
