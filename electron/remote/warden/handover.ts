import { rm } from 'node:fs/promises';
import type { Meter } from '../../../shared/model/cost';
import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import type { Spec } from '../../../shared/model/spec';
import { isUp, latestCheckpoint, newWardenState } from '../../../shared/model/warden-state';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import { go, type Ownership, release } from '../../../shared/rules/ownership';
import { ignore } from '../../system/async';
import { writeJson } from '../../system/files';
import type { Bytes } from '../../system/run';
import { type Exchange, relay } from '../../wire/peer';
import { failureOf, startAgent } from './agent';
import { briefing, type Occasion } from './briefing';
import { takesCheckpoints } from './checkpoints';
import { callOffResume, finishWork, stop } from './lifecycle';
import { powerOff, powerOn, requireNotLost, withKeeper } from './power';
import type { SandboxProcess } from './sandbox-process';
import type { Warden } from './warden';

// How a session arrives and leaves. Everything here but the set-up runs as one of the warden's steps.

export function requireStandby(warden: Warden, epoch = warden.state.ownership.epoch): SandboxProcess {
  const { state, ownership } = warden.state;
  if (state === 'standby' && warden.box && go(ownership, epoch)) return warden.box;
  throw new LidhopError(
    'stale_epoch',
    `The sandbox is ${state}, and no longer waits for this handoff.`,
    'Run `lidhop handoff` again.',
  );
}

interface Preparation {
  spec: Spec;
  key: ModelKey;
  variables: Record<string, string>;
  meter: Meter;
}

export async function prepare(warden: Warden, { spec, key, variables, meter }: Preparation): Promise<void> {
  const { ownership } = warden.state;
  if (ownership.owner === 'sandbox') throw new LidhopError('already_handed_off', `${spec.id} still holds a session.`);
  await powerOff(warden);
  await rm(warden.paths.checkpoints, { recursive: true, force: true });
  await warden.log.clear();
  await writeJson(warden.paths.variables, variables);
  warden.record.update({
    ...newWardenState(spec, Date.now(), release(ownership)),
    meter: { ...meter, startedAt: meter.startedAt || Date.now() },
    // The last rehearsal may still hold, and the laptop may not have heard of a failed takeover yet.
    failedTakeover: spec.automatic ? warden.state.failedTakeover : undefined,
    ...{ instruction: undefined, cutOff: undefined, restartedAt: undefined, hasForeignItems: undefined },
    ...{ leftovers: undefined, returnedCheckpoint: undefined },
  });
  warden.mark('Created.');
  const { keeper } = await powerOn(warden);
  warden.key = key;
  warden.activeAt = Date.now();
  warden.record.update({ state: 'standby' });
  // While the repo is on its way.
  warden.agentTried = keeper('tryAgent', {});
  warden.agentTried.catch(ignore);
}

export const baseOf = ({ state: { base, cut } }: Warden): ReceivedCheckpoint | null =>
  base === null ? null : { checkpoint: base, cut };

export async function fill(warden: Warden, epoch: number, next: ReceivedCheckpoint, input: Bytes): Promise<void> {
  const box = requireStandby(warden, epoch);
  await box.keeper('receive', { next, previous: baseOf(warden) }, { input, signal: warden.beginArrival() });
  await applyCheckpoint(warden, box, next);
}

/** A standby's repo gets it with the next checkpoint. One that an agent is working in gets it now. */
export function receiveHistory(warden: Warden, checkpoint: string, input: Bytes): Promise<void> {
  const { cut } = warden.state;
  return withKeeper(warden, async ({ keeper }) => {
    await keeper('receive', { next: { checkpoint, cut: {} }, previous: { checkpoint, cut } }, { input });
    await warden.steps.run(async () => {
      if (warden.state.ownership.owner !== 'sandbox' || warden.state.base !== checkpoint) return;
      await keeper('deepen', { checkpoint, cut });
      warden.record.update({ cut: {} });
      warden.note('The repo’s whole history has arrived.');
    });
  });
}

/** Makes a checkpoint that has arrived the sandbox's files. */
export async function applyCheckpoint(warden: Warden, box: SandboxProcess, next: ReceivedCheckpoint): Promise<void> {
  await Promise.all([box.keeper('fill', { next, previous: baseOf(warden) }), warden.agentTried]);
  warden.activeAt = Date.now();
  warden.record.update({ base: next.checkpoint, cut: next.cut, checkpointAt: Date.now() });
  await warden.record.save();
}

export async function setUp(
  warden: Warden,
  script: string,
  key: string | undefined,
  exchange: Exchange,
): Promise<void> {
  const box = requireStandby(warden);
  warden.record.update({ setup: null });
  const setup = { ...(await box.keeper('setUp', { script }, relay(exchange))), key };
  // One that was cut off with its link says nothing about the repo.
  exchange.signal.throwIfAborted();
  warden.activeAt = Date.now();
  warden.record.update({ setup });
  warden.mark(setup.ok ? 'Set-up finished.' : 'Set-up failed.');
  await warden.log.add(
    setup.ok
      ? { kind: 'notice', text: 'Set-up finished.' }
      : { kind: 'error', text: `Set-up failed:\n${setup.output}` },
  );
}

interface Takeover {
  ownership: Ownership;
  prompt: string;
  occasion: Occasion;
  /** Runs once the session is the sandbox's, before its agent starts. */
  first?: () => Promise<void>;
}

/** The sandbox takes the session. If its agent then doesn't start, the session is the laptop's again. */
export async function startSession(warden: Warden, { ownership, prompt, occasion, first }: Takeover): Promise<void> {
  const { layout } = requireStandby(warden);
  const { record } = warden;
  const deadline = Date.now() + record.state.spec.deadlineMs;
  record.update({ ownership, state: 'running', deadline, failedTakeover: undefined });
  warden.crashes = 0;
  try {
    await Promise.all([record.save(), first?.()]);
    await startAgent(warden, prompt, briefing(record.state, occasion, layout.repo, Date.now()));
  } catch (error) {
    await powerOff(warden);
    const { agentState, detail } = failureOf(error);
    if (occasion === 'slept') warden.note(`The takeover failed: ${detail ?? ''}`);
    record.update({
      ownership: release(ownership),
      state: 'stopped',
      deadline: null,
      checkpoints: [],
      agentState,
      detail,
      lastStep: null,
      summary: null,
      instruction: undefined,
      rehearsal: undefined,
      failedTakeover: occasion === 'slept' ? { at: Date.now(), detail: detail ?? '' } : undefined,
    });
    await record.report();
    throw error;
  }
}

export function goByCommand(warden: Warden, epoch: number, prompt: string, occasion: Occasion): Promise<void> {
  requireStandby(warden, epoch);
  const ownership = go(warden.state.ownership, epoch);
  if (!ownership || !warden.state.base)
    throw new LidhopError('stale_epoch', 'The sandbox has no checkpoint to start from.');
  warden.mark(occasion === 'recovered' ? 'Recovered from its last checkpoint.' : 'Handed off.');
  return startSession(warden, { ownership, prompt, occasion });
}

/** Ends the agent and takes the last checkpoint, for a return. */
export async function prepareReturn(warden: Warden): Promise<void> {
  await requireNotLost(warden);
  if (!takesCheckpoints(warden.state)) return;
  callOffResume(warden);
  const wasOff = !warden.box && !isUp(warden.state);
  // A clean stop took one already. After a crash or a reboot, the files may be newer than the last checkpoint.
  // An earlier release's checkpoints, which name no leftovers, also missed worktrees.
  const { stopReason, checkpointError, leftovers } = warden.state;
  if (wasOff && stopReason !== null && checkpointError === null && leftovers?.work.length === 0) return;
  await powerOn(warden);
  await finishWork(warden);
  if (wasOff) await powerOff(warden);
}

export async function giveBack(
  warden: Warden,
  computer: Spec['computer'],
  checkpoint: string,
  keep: boolean,
): Promise<void> {
  const { record } = warden;
  if (record.state.ownership.owner === 'sandbox') {
    if (warden.run || latestCheckpoint(record.state) !== checkpoint) {
      throw new LidhopError(
        'stale_epoch',
        'The sandbox has done more work since it was fetched.',
        'Run `lidhop back` again.',
      );
    }
    record.update({ ownership: release(record.state.ownership), returnedTo: computer, queue: [] });
    warden.mark(`Brought back to ${computer.name}.`);
    await record.save();
  }
  warden.key = undefined;
  [warden.activeAt, warden.isUserThere] = [Date.now(), keep];
  if (!keep) await stop(warden, 'returned');
  if (!keep && record.state.state === 'stopped') record.update({ stopReason: 'returned' });
  // Only now, or the stop would take one more checkpoint of the same files.
  if (record.state.returnedTo) record.update({ returnedCheckpoint: checkpoint });
}
