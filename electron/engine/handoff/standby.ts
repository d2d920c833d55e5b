import { AGENTS } from '../../../shared/model/agents';
import type { Meter } from '../../../shared/model/cost';
import type { ShallowBoundary } from '../../../shared/model/manifest';
import type { Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import type { ArrivingCheckpoint, KeyProof } from '../../../shared/protocol/calls';
import { type Checkpoint, type CheckpointSummary, readSummary } from '../../checkpoint/checkpoint';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import type { Store } from '../../checkpoint/store';
import type { HostCaller } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import type { SessionKeys } from '../../store/keys';
import { deferred, noop } from '../../system/async';
import { NEWLINE, split } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import type { Bytes } from '../../system/run';
import { markStepReached } from '../../system/steps';
import type { CallOptions } from '../../wire/peer';
import type { Engine } from '../engine';
import { likelyModel, proveSavedKey, requireReachable } from '../setup/key-proof';
import { byteCounter, type ProgressReporter, sendPack, sendThroughCache } from './send-pack';
import { setupKeyOf } from './setup-key';

export interface StandbyOrder extends SessionKeys {
  call: HostCaller;
  spec: Spec;
  /** The model that the first session will probably ask for. */
  model: string;
  variables: Record<string, string>;
  meter: Meter;
}

/** A checkpoint that a sandbox's store has, with the shallow boundary that it has there. */
export interface HeldCheckpoint {
  checkpoint: CheckpointSummary;
  cut: ShallowBoundary;
}

/** A sandbox's first checkpoint, and how it gets there. */
export interface FirstCheckpoint {
  store: Store;
  checkpoint: Checkpoint;
  cut: ShallowBoundary;
  /** What a reused sandbox has already. */
  held?: HeldCheckpoint;
  /** The repo is large enough for the host's cache. */
  isWorthCaching?: boolean;
  /** The sandbox is the guard's standby, which may still be running. */
  adopts?: boolean;
}

/** The base of the sandbox `state`, if this computer can still read it. */
export async function heldBy(store: Store, { base, cut, spec }: WardenState): Promise<HeldCheckpoint | undefined> {
  const checkpoint =
    base && (await readSummary(store, base).catch(logIgnored(`read the checkpoint that ${spec.id} holds`)));
  return checkpoint ? { checkpoint, cut } : undefined;
}

/** `onStart` is called only if no earlier rehearsal still holds. */
export async function rehearseIn(
  call: HostCaller,
  id: string,
  onStart: () => void,
  signal?: AbortSignal,
): Promise<WardenState> {
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const chunk of bytes) if (chunk.length > 0) onStart();
  };
  return call('rehearse', { id }, { output, signal });
}

async function proveOtherKeys(engine: Engine, { call, spec: { id }, otherKeys }: StandbyOrder): Promise<void> {
  for (const agent of AGENTS) {
    const key = otherKeys[agent];
    const trial = key && { id, agent, key, model: likelyModel(agent), isGuess: true };
    if (trial) requireReachable(await proveSavedKey(engine, call, trial));
  }
}

/** Starts the sandbox and gives it the checkpoint. Returns the set-up that it has had already, if it was running. */
async function prepareAndFill(
  engine: Engine,
  { call, spec, key, otherKeys, variables, meter }: StandbyOrder,
  { store, checkpoint, cut, held, isWorthCaching, adopts }: FirstCheckpoint,
  { reporter, onReachable }: { reporter: ProgressReporter; onReachable: () => void },
): Promise<WardenState['setup']> {
  const { id } = spec;
  const { signal } = reporter;
  const prepare = async (first?: ArrivingCheckpoint, input?: Bytes): Promise<WardenState> => {
    const params = { id, spec, key, otherKeys, variables, meter, first, adopts };
    const state = await cacheState(engine.home, await call('prepare', params, { input, signal }));
    markStepReached('handoff', 'prepared');
    return state;
  };
  const usesCache = isWorthCaching && !held;
  // Otherwise the pack is sent with `prepare`, while the sandbox starts.
  const preparing = usesCache || adopts || spec.isolation === 'vm' ? prepare() : undefined;
  preparing?.catch(noop);
  if (spec.isolation === 'vm') await preparing;
  onReachable();
  const fill = async (arriving: ArrivingCheckpoint, options: CallOptions): Promise<unknown> =>
    preparing
      ? call('fill', { id, epoch: (await preparing).ownership.epoch, ...arriving }, options)
      : prepare(arriving, options.input);
  const next = { checkpoint: checkpoint.id, cut };
  // The guard may have sent its standby one more checkpoint.
  const adopted = adopts ? await preparing : undefined;
  const latest = adopted?.base && adopted.base !== held?.checkpoint.id ? await heldBy(store, adopted) : held;
  if (usesCache && !latest) {
    const target = { call, id, store, signal, counted: byteCounter(reporter) };
    await sendThroughCache(target, checkpoint, { cut, since: [] }, ({ packs, ...options }) =>
      fill({ ...next, packs }, options),
    );
  } else {
    const since = latest ? [withShallowBoundary(latest.checkpoint, latest.cut)] : [];
    await sendPack(store, withShallowBoundary(checkpoint, cut), since, reporter, (input, isAgainstSince) =>
      fill(
        { ...next, held: latest && isAgainstSince ? { checkpoint: latest.checkpoint.id, cut: latest.cut } : undefined },
        { input, signal },
      ),
    );
  }
  return adopted?.setup ?? null;
}

/** Starts a sandbox, gives it a checkpoint, runs the repo's set-up, and shows that the agents and their keys would work. */
export async function fillStandby(
  engine: Engine,
  standby: StandbyOrder,
  first: FirstCheckpoint,
  reporter: ProgressReporter,
): Promise<{ state: WardenState; proof: KeyProof }> {
  const { call, model } = standby;
  const { id, setup, agent } = standby.spec;
  const { progress, detail, signal } = reporter;
  const prove = (named: string, isGuess: boolean): Promise<KeyProof> =>
    proveSavedKey(engine, call, { id, agent, key: standby.key, model: named, isGuess });
  const reachable = deferred();
  // A cloud tries the key from the sandbox's VM, so there that has to be prepared first.
  const proving = reachable.promise.then(
    async () => (await Promise.all([prove(model, true), proveOtherKeys(engine, standby)]))[0],
  );
  proving.catch(noop);
  const onReachable = (): void => {
    reachable.resolve();
    progress(`Sending the repo and the session${standby.spec.otherSessions?.length ? 's' : ''}`);
  };
  const lastSetup = await prepareAndFill(engine, standby, first, { reporter, onReachable });
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const line of split(bytes, NEWLINE, 200)) detail?.(line.toString());
  };
  if (setup !== null && !(lastSetup?.ok && lastSetup.key === setupKeyOf(setup, first.checkpoint.work))) {
    // A set-up can take twenty minutes, which a bad key should not have to wait for.
    await proving;
    progress('Running the set-up');
    await call('setUp', { id, script: setup }, { output, signal });
  }
  const state = await rehearseIn(call, id, () => progress('Rehearsing on a copy of the session'), signal);
  let proof = await proving;
  const asked = state.rehearsal?.model;
  if ((asked ?? model) !== model || proof.unprovenBecause) proof = await prove(asked ?? model, asked === undefined);
  requireReachable(proof);
  return { state, proof };
}
