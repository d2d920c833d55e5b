import type { ModelKey } from '../../../shared/model/credential';
import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { CARRY_ON } from '../../../shared/model/spec';
import { failureOf, startAgent } from './agent';
import { readKeptKey } from './kept-key';
import { restart } from './lifecycle';
import { powerOn } from './power';
import { cancelRetry, crashedTooOften, resumeAfterCrash } from './retry';
import type { Warden } from './warden';

// Starting the agent again with nobody asking. Each of these runs as one of the warden's steps.

async function carryOn(warden: Warden, briefing: string): Promise<void> {
  try {
    await powerOn(warden);
    await startAgent(warden, warden.state.instruction ?? CARRY_ON, briefing);
  } catch (error) {
    const mayPass = hasCode(error, 'agent_did_not_start', 'sandbox_failed');
    if (mayPass && resumeAfterCrash(warden, messageOf(error))) return;
    cancelRetry(warden);
    const { agentState, detail } = failureOf(error);
    warden.record.update({ agentState, detail: mayPass ? crashedTooOften(detail ?? '') : detail });
    if (!warden.box) warden.record.update({ state: 'stopped' });
    warden.note(`The agent could not be resumed: ${messageOf(error)}`);
  }
}

export const isResumeDue = (warden: Warden): boolean =>
  (warden.nextResume?.at ?? Infinity) <= Date.now() && warden.state.state === 'running' && !warden.limitReached();

export async function resumeIfDue(warden: Warden): Promise<void> {
  if (!isResumeDue(warden)) return;
  await carryOn(warden, `[Lidhop] ${warden.nextResume?.news ?? ''} Your files are kept; background tasks are gone.`);
}

export async function resumeCutOff(warden: Warden, given: ModelKey | null): Promise<void> {
  const { cutOff, state, ownership } = warden.state;
  if (!cutOff || state !== 'stopped' || ownership.owner !== 'sandbox') return;
  const key = given ?? (await readKeptKey(warden.paths));
  if (!key) throw new LidhopError('no_key', 'Starting the agent again needs its API key.');
  warden.key = key;
  const briefing = await restart(warden, cutOff.leftMs);
  warden.record.update({ agentState: 'working', restartedAt: Date.now() });
  warden.note('Resumed after the host restarted.');
  await carryOn(warden, briefing);
}
