import { AGENTS } from '../../../shared/model/agents';
import type { Meter } from '../../../shared/model/cost';
import { hasCode } from '../../../shared/model/errors';
import { historyTips, type ShallowBoundary } from '../../../shared/model/manifest';
import type { Spec } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
import type { KeyProof } from '../../../shared/protocol/calls';
import { formatBytes } from '../../../shared/text/quantities';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { packCheckpoint } from '../../checkpoint/pack';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import type { Store } from '../../checkpoint/store';
import type { HostCaller } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import type { SessionKeys } from '../../store/keys';
import { noop } from '../../system/async';
import { countBytes, NEWLINE, split } from '../../system/byte-reader';
import type { Bytes } from '../../system/run';
import { markStepReached } from '../../system/steps';
import type { Engine, Progress } from '../engine';
import { likelyModel, proveSavedKey, requireReachable } from '../setup/key-proof';

export interface StandbyOrder extends SessionKeys {
  call: HostCaller;
  spec: Spec;
  /** The model that the first session will probably ask for. */
  model: string;
  variables: Record<string, string>;
  meter: Meter;
  cut: ShallowBoundary;
}

export interface ProgressReporter {
  progress: Progress;
  /** How the step that was last announced is getting on. */
  detail?: Progress;
  signal?: AbortSignal;
}

/** Sends only what the other end lacks, and everything if that turns out not to be enough. */
export async function sendPack<T>(
  store: Store,
  checkpoint: Checkpoint,
  since: Checkpoint[],
  reporter: Pick<ProgressReporter, 'detail'>,
  send: (input: Bytes) => Promise<T>,
): Promise<T> {
  const sendSince = (held: Checkpoint[], commits: string[] = []): Promise<T> =>
    send(countBytes(packCheckpoint(store, checkpoint, held, commits), (sent) => reporter.detail?.(formatBytes(sent))));
  const orElse =
    (code: string, next: () => Promise<T>) =>
    (error: unknown): Promise<T> => {
      if (since.length === 0 || !hasCode(error, code)) throw error;
      return next();
    };
  // After a rebase and `git gc`, this end can no longer read what it sent before. Commits that it still has save the
  // most.
  const commits = historyTips(
    since.flatMap(({ manifest }) => manifest.repos.filter(({ shallow }) => shallow.length === 0)),
  );
  return sendSince(since)
    .catch(orElse('git_failed', () => sendSince([], commits)))
    .catch(orElse('bad_checkpoint', () => sendSince([])));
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

/** Starts a sandbox, gives it a checkpoint, runs the repo's set-up, and shows that the agents and their keys would work. */
export async function fillStandby(
  engine: Engine,
  standby: StandbyOrder,
  store: Store,
  checkpoint: Checkpoint,
  since: Checkpoint[],
  reporter: ProgressReporter,
): Promise<{ state: WardenState; proof: KeyProof }> {
  const { call, cut, model, ...preparation } = standby;
  const { id, setup, agent, isolation } = standby.spec;
  const { progress, detail, signal } = reporter;
  const arriving = { checkpoint: checkpoint.id, cut };
  const prepare = async (input?: Bytes): Promise<WardenState> => {
    const params = { id, ...preparation, first: input && arriving };
    const state = await cacheState(engine.home, await call('prepare', params, { input, signal }));
    markStepReached('handoff', 'prepared');
    return state;
  };
  // A first repo is sent with `prepare`, while its sandbox starts. A VM is prepared before that, since the key is tried
  // from it.
  const prepared = since.length === 0 && isolation !== 'vm' ? undefined : await prepare();
  const prove = (named: string, isGuess: boolean): Promise<KeyProof> =>
    proveSavedKey(engine, call, { id, agent, key: standby.key, model: named, isGuess });
  const proving = Promise.all([prove(model, true), proveOtherKeys(engine, standby)]).then(([first]) => first);
  proving.catch(noop);
  progress(`Sending the repo and the session${standby.spec.otherSessions?.length ? 's' : ''}`);
  await sendPack<unknown>(store, withShallowBoundary(checkpoint, cut), since, reporter, (input) =>
    prepared ? call('fill', { id, epoch: prepared.ownership.epoch, ...arriving }, { input, signal }) : prepare(input),
  );
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const line of split(bytes, NEWLINE, 200)) detail?.(line.toString());
  };
  if (setup !== null) {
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
