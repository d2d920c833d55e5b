// Starting the agent again when nobody has asked for that: after a crash, an outage or the host's restart.
import type { ModelKey } from '../../../shared/model/credential';
import { CARRY_ON } from '../../../shared/model/spec';
import { isResumeDue } from '../../../shared/rules/warden/status';
import { startAgent } from './agent';
import { readKeptKey } from './kept-key';
import { restart } from './lifecycle';
import { requireKey } from './preconditions';
import { startProcesses } from './start-stop';
import type { LockedWarden } from './warden';

async function carryOn(warden: LockedWarden, briefing: string): Promise<void> {
  try {
    await startProcesses(warden);
    await startAgent(warden, warden.state.instruction ?? CARRY_ON, briefing);
  } catch (error) {
    warden.apply({ type: 'resumeFailed', error, isKeeperRunning: warden.sandbox !== undefined });
  }
}

export async function resumeIfDue(warden: LockedWarden): Promise<void> {
  if (!isResumeDue(warden, warden.clock.now())) return;
  const explanation = warden.memory.nextResume?.explanation ?? '';
  await carryOn(warden, `[Lidhop] ${explanation} Your files are kept; background tasks are gone.`);
}

export async function resumeCutOff(warden: LockedWarden, givenKey: ModelKey | null): Promise<void> {
  const { cutOff, state, ownership } = warden.state;
  if (!cutOff || state !== 'stopped' || ownership.owner !== 'sandbox') return;
  warden.apply({ type: 'keyReceived', key: requireKey(givenKey ?? (await readKeptKey(warden.paths))) });
  const briefing = await restart(warden, cutOff.leftMs);
  warden.apply({ type: 'resumedAfterHostRestart' });
  await carryOn(warden, briefing);
}
