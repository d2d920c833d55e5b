import type { Meter } from '../../../shared/cost';
import { hasCode } from '../../../shared/errors';
import type { Cut } from '../../../shared/manifest';
import type { ModelKey, Spec } from '../../../shared/spec';
import type { WardenState } from '../../../shared/warden-state';
import type { Checkpoint } from '../../git/checkpoint';
import { withCut } from '../../git/history-cut';
import { packCheckpoint } from '../../git/pack';
import type { Store } from '../../git/store';
import { countBytes, NEWLINE, split } from '../../system/byte-reader';
import type { Bytes } from '../../system/run';
import type { Engine, Progress } from '../engine';
import type { HostCaller } from '../links';
import { reached } from '../steps';
import { saveSeen } from '../store/records';
import { formatBytes } from '../../../shared/quantities';

export interface Standby {
  call: HostCaller;
  spec: Spec;
  key: ModelKey;
  variables: Record<string, string>;
  meter: Meter;
  cut: Cut;
}

export interface Watcher {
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
  watcher: Pick<Watcher, 'detail'>,
  send: (input: Bytes) => Promise<T>,
): Promise<T> {
  const packSince = (held: Checkpoint[]): Bytes =>
    countBytes(packCheckpoint(store, checkpoint, held), (sent) => watcher.detail?.(formatBytes(sent)));
  try {
    return await send(packSince(since));
  } catch (error) {
    if (since.length === 0 || !hasCode(error, 'bad_checkpoint')) throw error;
    return send(packSince([]));
  }
}

/** Starts a sandbox, gives it a checkpoint and runs the repo's set-up. No agent runs yet. */
export async function fillStandby(
  engine: Engine,
  standby: Standby,
  store: Store,
  checkpoint: Checkpoint,
  since: Checkpoint[],
  watcher: Watcher,
): Promise<WardenState> {
  const { call, cut, ...preparation } = standby;
  const { id, setup, isolation, agent } = standby.spec;
  const { progress, detail, signal } = watcher;
  const prepared = await saveSeen(engine.home, await call('prepare', { id, ...preparation }, { signal }));
  reached('handoff', 'prepared');
  progress('Sending the repo and the session');
  const { epoch } = prepared.ownership;
  await sendPack(store, withCut(checkpoint, cut), since, watcher, (input) =>
    call('fill', { id, epoch, checkpoint: checkpoint.id, cut }, { input, signal }),
  );
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const line of split(bytes, NEWLINE, 200)) detail?.(line.toString());
  };
  if (setup !== null) progress('Running the set-up');
  const state = setup === null ? { ...prepared, cut } : await call('setUp', { id, script: setup }, { output, signal });
  // On a cloud there was no machine to try it from before.
  if (isolation === 'vm') await call('probeKey', { id, agent, key: standby.key }, { signal });
  return state;
}
