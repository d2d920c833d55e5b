// Giving an agent work when nobody has just asked for that: from its queue, or after a crash, an outage or the host's restart.
import type { SentKeys } from '../../../shared/model/credential';
import { CARRY_ON } from '../../../shared/model/spec';
import { cutOffSessions, dueSessions, memoryOf, statusOf } from '../../../shared/rules/warden/status';
import { logIgnored } from '../../system/debug-log';
import { deliver, deliverNext, forEachSession, newInstruction } from './delivery';
import { readKeptKeys } from './kept-key';
import { receiveKeys, wake } from './lifecycle';
import { requireKeyFor } from './preconditions';
import { startProcesses } from './start-stop';
import type { LockedWarden } from './warden';

async function carryOn(warden: LockedWarden, session: number, explanation: string | undefined): Promise<void> {
  // An agent that is still running has its instruction already, unless it was started only to show its UI.
  const unanswered = warden.runOf(session)?.hasEverAskedModel ? undefined : statusOf(warden, session).instruction;
  try {
    await startProcesses(warden);
    await deliver(warden, unanswered ?? newInstruction(session, CARRY_ON), { isResume: true, explanation });
  } catch (error) {
    warden.apply({ type: 'resumeFailed', session, error, isKeeperRunning: warden.sandbox !== undefined });
  }
}

export function serveDueSessions(warden: LockedWarden): Promise<void> {
  return forEachSession(dueSessions(warden, warden.clock.now()), async (session) => {
    const { nextResume } = memoryOf(warden, session);
    if (nextResume) await carryOn(warden, session, nextResume.explanation);
    // A failure is in the state and the sandbox's log by now.
    else await deliverNext(warden, session).catch(logIgnored('start the next instruction'));
  });
}

export async function resumeCutOff(warden: LockedWarden, sent: SentKeys): Promise<void> {
  const { cutOff, state, ownership } = warden.state;
  if (!cutOff || state !== 'stopped' || ownership.owner !== 'sandbox') return;
  receiveKeys(warden, await readKeptKeys(warden.paths));
  receiveKeys(warden, sent);
  for (const session of cutOffSessions(warden)) requireKeyFor(warden, session);
  await wake(warden, { forMs: cutOff.leftMs });
  await serveDueSessions(warden);
}
