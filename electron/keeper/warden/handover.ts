import { rm } from 'node:fs/promises';
import type { Meter } from '../../../shared/cost';
import { LidhopError } from '../../../shared/errors';
import { go, release } from '../../../shared/ownership';
import type { ModelKey, Spec } from '../../../shared/spec';
import { latestCheckpoint, newWardenState } from '../../../shared/warden-state';
import { writeJson } from '../../system/files';
import type { Bytes } from '../../system/run';
import { type Exchange, relay } from '../../wire/peer';
import { startAgent } from './agent';
import type { Box } from './box';
import { briefing, type Occasion } from './briefing';
import { finishWork, stop } from './lifecycle';
import { powerOff, powerOn, requireNotLost } from './power';
import type { Warden } from './warden';

// How a session arrives and leaves. Everything here but the set-up runs as one of the warden's steps.

function requireStandby(warden: Warden, epoch = warden.state.ownership.epoch): Box {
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
  warden.record.update({ ...newWardenState(spec, Date.now(), release(ownership)), meter });
  const { keeper } = await powerOn(warden);
  warden.key = key;
  warden.activeAt = Date.now();
  warden.record.update({ state: 'standby' });
  await keeper('tryAgent', {});
}

export async function fill(warden: Warden, epoch: number, checkpoint: string, input: Bytes): Promise<void> {
  await requireStandby(warden, epoch).keeper('fill', { checkpoint, previous: warden.state.base }, { input });
  warden.activeAt = Date.now();
  warden.record.update({ base: checkpoint, checkpointAt: Date.now() });
  await warden.record.save();
}

export async function setUp(warden: Warden, exchange: Exchange): Promise<void> {
  const setup = await requireStandby(warden).keeper('setUp', {}, relay(exchange));
  warden.activeAt = Date.now();
  warden.record.update({ setup });
  await warden.log.add(
    setup.ok
      ? { kind: 'notice', text: 'Set-up finished.' }
      : { kind: 'error', text: `Set-up failed:\n${setup.output}` },
  );
}

/** The sandbox takes the session. If its agent then doesn't start, the session is the laptop's again. */
export async function takeOver(warden: Warden, epoch: number, prompt: string, occasion: Occasion): Promise<void> {
  const { layout } = requireStandby(warden, epoch);
  const { record } = warden;
  const ownership = go(record.state.ownership, epoch);
  if (!ownership || !record.state.base)
    throw new LidhopError('stale_epoch', 'The sandbox has no checkpoint to start from.');
  record.update({ ownership, state: 'running', deadline: Date.now() + record.state.spec.deadlineMs });
  try {
    await record.save();
    await startAgent(warden, prompt, briefing(record.state, occasion, layout.repo, Date.now()));
  } catch (error) {
    await powerOff(warden);
    record.update({ ownership: release(ownership), state: 'stopped', deadline: null, checkpoints: [] });
    await record.report();
    throw error;
  }
}

/** Ends the agent and takes the last checkpoint, for a return. */
export async function prepareReturn(warden: Warden): Promise<void> {
  await requireNotLost(warden);
  if (warden.state.ownership.owner !== 'sandbox') return;
  const wasOff = !warden.box;
  // A clean stop took one already. After a crash or a reboot, the files may be newer than the last checkpoint.
  if (wasOff && warden.state.stopReason !== null && warden.state.checkpointError === null) return;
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
    await record.save();
  }
  warden.key = undefined;
  warden.activeAt = Date.now();
  if (keep) return;
  await stop(warden, 'returned');
  if (record.state.state === 'stopped') record.update({ stopReason: 'returned' });
}
