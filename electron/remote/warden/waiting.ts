// The two calls that wait for the agent to stop working: `wait`, and `logs` as it follows.
import { isUp } from '../../../shared/model/warden-state';
import { isAgentBusy } from '../../../shared/rules/warden/status';
import { deferred, noop } from '../../system/async';
import { sleep } from '../../system/clock';
import type { Exchange } from '../../wire/peer';
import { Warden } from './warden';

const isWorking = (warden: Warden): boolean => isUp(warden.state) && isAgentBusy(warden);

/** An agent that is being stopped ends before its sandbox does. Taking the lock waits for the whole stop. */
async function hasStoppedWorking(warden: Warden): Promise<boolean> {
  if (isWorking(warden)) return false;
  return warden.withLock(() => {
    const isAboutToStop = warden.state.state === 'running' && warden.limitReached !== null;
    return !isWorking(warden) && !isAboutToStop;
  });
}

/** Sends the entries after the number `after`. With `follow` it goes on while the agent works, or for ever. */
export async function sendLog(
  warden: Warden,
  after: number,
  follow: boolean | 'forever',
  { write, signal }: Exchange,
): Promise<void> {
  // Each round has its own promise for the abort. Racing one lasting promise would keep every round in memory.
  let aborted = deferred();
  signal.addEventListener('abort', () => aborted.resolve());
  let lastSent = after;
  while (!signal.aborted) {
    aborted = deferred();
    const changes = [warden.log.grew, warden.store.changed, aborted.promise];
    const isLast = follow !== 'forever' && (!follow || (await hasStoppedWorking(warden)));
    for (const entry of await warden.log.after(lastSent)) {
      await write(`${JSON.stringify(entry)}\n`);
      lastSent = entry.seq;
    }
    if (isLast) return;
    await Promise.race(changes);
  }
}

/** Returns whether the agent stopped working in time. */
export async function waitForAgent(warden: Warden, timeoutMs: number, { signal }: Exchange): Promise<boolean> {
  const timeUp = sleep(warden.clock, timeoutMs, signal)
    // The caller has gone, which ends the wait as the timeout does.
    .catch(noop)
    .then(() => true);
  for (;;) {
    const { changed } = warden.store;
    if (await hasStoppedWorking(warden)) return true;
    if (await Promise.race([timeUp, changed])) return false;
  }
}
