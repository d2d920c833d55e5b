import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../shared/model/errors';
import { SECOND } from '../../shared/text/quantities';
import type { Engine } from '../engine/engine';
import { log } from '../store/log';
import { leaveMessage, type Message } from '../store/messages';
import { allRecords, isAway } from '../store/records';
import { deferred, ignore } from '../system/async';
import { notifyDesktop } from '../system/desktop';
import { startGuard, stillArmed } from './service';

const LOOK_MS = 10 * SECOND;

/** It has no terminal or window, so the desktop and the next command pass its news on. */
async function tell({ home }: Engine, { title, body }: Message): Promise<void> {
  log(home, `guard: ${title}`);
  await Promise.allSettled([leaveMessage(home, { title, body }), notifyDesktop(title, body)]);
}

/** Guards in place of a guard that was killed, until another starts or nothing is left to look after. */
export async function standIn(engine: Engine, leaseMs: number | undefined, interrupted: Promise<void>): Promise<void> {
  const over = deferred();
  const running = await startGuard(engine, {
    leaseMs,
    onChange: ignore,
    onNotice: (notice) => void tell(engine, notice),
    onAskedToMakeWay: over.resolve,
  }).catch((error: unknown) => {
    if (!hasCode(error, 'guard_running')) throw error;
  });
  if (!running) return;
  const isNeeded = async (): Promise<boolean> =>
    running.guard.protections().length > 0 || !running.guard.isAtRest || (await allRecords(engine.home)).some(isAway);
  await running.guard.refresh();
  if (running.guard.protections().length > 0) {
    const body = 'The sessions that are open are guarded in the background. Open Lidhop again for any others.';
    await tell(engine, { title: 'Lidhop ended unexpectedly', body });
  }
  const stopped = Promise.race([over.promise, interrupted]).then(() => true);
  while (!(await Promise.race([stopped, sleep(LOOK_MS, false)])) && (await isNeeded()));
  const armed = await running.close();
  const { message, hint } = stillArmed(armed);
  if (armed.length > 0) await tell(engine, { title: message.replace(/\.$/, ''), body: hint });
}
