import { hasCode } from '../../shared/model/errors';
import { isAway } from '../../shared/rules/sandbox-record';
import { SECOND } from '../../shared/text/quantities';
import { wantsBackgroundGuard } from '../engine/auto/background-guard';
import type { Engine } from '../engine/engine';
import { log } from '../store/log';
import { queueMessage, type UserMessage } from '../store/messages';
import { allRecords } from '../store/records';
import { deferred, finishesWithin, noop } from '../system/async';
import { logIgnored } from '../system/debug-log';
import { notifyDesktop } from '../system/desktop';
import type { Guard } from './guard';
import { startGuard, stillArmed } from './service';

const CHECK_EVERY_MS = 10 * SECOND;

/** A stand-in has no terminal or window, so it shows a desktop notification and leaves a message for the next command. */
async function notify({ home }: Engine, { title, body }: UserMessage): Promise<void> {
  log(home, `guard: ${title}`);
  await Promise.all([
    queueMessage(home, { title, body }).catch(logIgnored('leave a message for the next command')),
    notifyDesktop(title, body).catch(logIgnored('show a notification')),
  ]);
}

async function isNeeded({ home }: Engine, guard: Guard): Promise<boolean> {
  if (await wantsBackgroundGuard(home)) return true;
  return guard.protections().length > 0 || guard.hasActiveLease || (await allRecords(home)).some(isAway);
}

/** Runs in place of a guard that was killed, or of the app, until another starts or nothing is left to look after. */
export async function standIn(engine: Engine, leaseMs: number | undefined, interrupted: Promise<void>): Promise<void> {
  const askedToMakeWay = deferred();
  const running = await startGuard(engine, {
    leaseMs,
    onChange: noop,
    onNotice: (notice) => void notify(engine, notice),
    onAskedToMakeWay: askedToMakeWay.resolve,
  }).catch((error: unknown) => {
    if (!hasCode(error, 'guard_running')) throw error;
  });
  if (!running) return;
  await running.guard.refresh();
  if (running.guard.protections().length > 0 && !(await wantsBackgroundGuard(engine.home))) {
    const body = 'The sessions that are open stay protected in the background. Open Lidhop again for any others.';
    await notify(engine, { title: 'Lidhop ended unexpectedly', body });
  }
  const stopped = Promise.race([askedToMakeWay.promise, interrupted]);
  while (!(await finishesWithin(stopped, CHECK_EVERY_MS, engine.clock))) {
    if (!(await isNeeded(engine, running.guard))) break;
  }
  const armed = await running.close();
  if (armed.length === 0) return;
  const { message, hint } = stillArmed(armed);
  await notify(engine, { title: message.replace(/\.$/, ''), body: hint });
}
