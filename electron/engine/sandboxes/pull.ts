import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import { historyTips, type ShallowBoundary } from '../../../shared/model/manifest';
import type { RepoPlace } from '../../../shared/model/sandbox-record';
import type { Limits } from '../../../shared/model/spec';
import { latestCheckpoint, type WardenState } from '../../../shared/model/warden-state';
import { DAY } from '../../../shared/text/quantities';
import { type Checkpoint, readCheckpoint, readCheckpointAfter } from '../../checkpoint/checkpoint';
import { type IncomingPack, ownCheckpoint, receiveCheckpoint } from '../../checkpoint/pack';
import { readRepos } from '../../checkpoint/read-repos';
import { borrowing, removePacks, type Store } from '../../checkpoint/store';
import { forgetOwned, repairStore } from '../../checkpoint/store-repair';
import { compactChain, tidyStore } from '../../checkpoint/store-size';
import type { SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import { log } from '../../store/log';
import { readPulled, savePulled } from '../../store/pulled';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { logIgnored } from '../../system/debug-log';
import { withLock } from '../../system/lock';
import type { Bytes } from '../../system/run';
import type { CallOptions } from '../../wire/peer';
import type { Engine } from '../engine';

const OTHER_PULL_MS = 120_000;

async function receive(
  store: Store,
  arrival: Omit<IncomingPack, 'pack' | 'hostile'>,
  ask: (options: CallOptions) => Promise<unknown>,
): Promise<Checkpoint> {
  let checkpoint: Checkpoint | undefined;
  const output = async (pack: Bytes): Promise<void> => {
    checkpoint = await receiveCheckpoint(store, { ...arrival, pack, hostile: true });
  };
  await ask({ output });
  return checkpoint as Checkpoint;
}

/**
 * Fetches the checkpoint that was handed off, for a second computer or a damaged store. History that the repo has is
 * not sent.
 */
export async function fetchBase(
  { record, call }: SandboxHandle,
  repo: RepoPlace,
  store: Store,
  { base, cut }: { base: string; cut: ShallowBoundary },
  limits: Limits,
): Promise<Checkpoint> {
  // The store lacks the base, so it may not hold what it is marked as owning either.
  await repairStore(store);
  await forgetOwned(store);
  const repos = (
    (await readRepos(repo.root, { store }).catch(logIgnored('read the repo to borrow its history'))) ?? []
  ).filter(({ state }) => state.shallow.length === 0 && !state.partial);
  const lent = borrowing(
    store,
    repos.map(({ objectFolder }) => objectFolder),
  );
  const have = historyTips(repos.map(({ state }) => state));
  const checkpoint = await receive(lent, { id: base, since: [], limits, boundary: cut }, (options) =>
    call('exportCheckpoint', { id: record.id, checkpoint: base, have }, options),
  );
  await ownCheckpoint(lent, checkpoint, cut);
  return checkpoint;
}

async function pullChain(
  engine: Engine,
  sandbox: SandboxHandle,
  repo: RepoPlace,
  state: WardenState,
  trustStore: boolean,
): Promise<void> {
  const { id } = sandbox.record;
  const latest = latestCheckpoint(state);
  const pulled = trustStore ? await readPulled(engine.home, id) : undefined;
  if (!state.base || !latest) return;
  const store = await storeOf(engine.home, repo);
  const { limits } = await readSettings(engine.home);
  const read = (oid: string | undefined, near?: Checkpoint): Promise<Checkpoint | undefined> | undefined =>
    trustStore && oid
      ? (near ? readCheckpointAfter(store, oid, near) : readCheckpoint(store, oid)).catch(
          logIgnored(`read a stored checkpoint of ${id}`),
        )
      : undefined;

  const base =
    (await read(state.base)) ?? (await fetchBase(sandbox, repo, store, { base: state.base, cut: state.cut }, limits));
  let last = state.checkpoints.includes(pulled?.checkpoint ?? '') ? await read(pulled?.checkpoint, base) : undefined;
  // Once the chain has started again from the base, the packs of the old one hold nothing that is needed.
  const earlierPacks = pulled?.base === state.base && !sandbox.record.result ? (pulled.packs ?? []) : [];
  const packs = last ? earlierPacks : [];
  const outdated = last ? [] : earlierPacks;
  for (const checkpoint of state.checkpoints.slice(state.checkpoints.indexOf(last?.id ?? '') + 1)) {
    const arrival = {
      id: checkpoint,
      since: last ? [base, last] : [base],
      limits,
      onPack: (name: string) => packs.push(name),
    };
    last = await receive(store, arrival, (options) => sandbox.call('readCheckpoint', { id, checkpoint }, options));
    // If a later checkpoint in the chain is damaged, this one is the best there is. Only the last one's time is known.
    if (checkpoint !== latest)
      await savePulled(engine.home, id, { checkpoint, at: pulled?.at ?? state.createdAt, base: state.base, packs });
  }
  const now = { checkpoint: latest, at: state.checkpointAt ?? engine.clock.now(), base: state.base };
  await savePulled(engine.home, id, { ...now, packs });
  await removePacks(
    store,
    outdated.filter((name) => !packs.includes(name)),
  );
  const compacted = last ? await compactChain(store, packs, [last], base) : packs;
  if (compacted.length !== packs.length) await savePulled(engine.home, id, { ...now, packs: compacted });
}

/** `pull`, relying on nothing that the store has. */
export function pullAfresh(engine: Engine, sandbox: SandboxHandle, repo: RepoPlace): Promise<void> {
  return withPullLock(engine, sandbox, true, async (waking) => {
    const state = await cacheState(engine.home, await waking.call('status', { id: sandbox.record.id }));
    await pullChain(engine, waking, repo, state, false);
  });
}

/** Pulls of one sandbox run one at a time, since each removes the packs that it has made obsolete. */
function withPullLock<T>(
  engine: Engine,
  sandbox: SandboxHandle,
  mustSucceed: boolean,
  work: (sandbox: SandboxHandle) => Promise<T>,
): Promise<T> {
  const call: SandboxHandle['call'] = (method, params, options) =>
    sandbox.call(method, params, { ...options, mayWake: mustSucceed });
  const lock = join(engine.home, 'locks', `pull-${sandbox.record.id}`);
  const waitMs = mustSucceed ? OTHER_PULL_MS : undefined;
  return withLock(lock, 'The work is being fetched already.', () => work({ ...sandbox, call }), waitMs);
}

/** Copies the sandbox's latest checkpoint into the laptop's store, where it survives the loss of the whole host. */
export function pull(
  engine: Engine,
  sandbox: SandboxHandle,
  state: WardenState,
  mustSucceed = false,
): Promise<WardenState> {
  const { repo } = sandbox.record;
  if (!repo) return Promise.resolve(state);
  return withPullLock(engine, sandbox, mustSucceed, (waking) =>
    pullUnderLock(engine, waking, repo, state, mustSucceed),
  );
}

async function pullUnderLock(
  engine: Engine,
  sandbox: SandboxHandle,
  repo: RepoPlace,
  state: WardenState,
  mustSucceed: boolean,
): Promise<WardenState> {
  const { id } = sandbox.record;
  if (!mustSucceed) {
    const pulled = await readPulled(engine.home, id);
    // Another process may have pulled a later one since this state was read.
    if (pulled && (pulled.checkpoint === latestCheckpoint(state) || pulled.at > (state.checkpointAt ?? 0)))
      return state;
    await pullChain(engine, sandbox, repo, state, true);
    await tidyStore(await storeOf(engine.home, repo), [], DAY);
    return state;
  }
  try {
    await pullChain(engine, sandbox, repo, state, true);
    return state;
  } catch (error) {
    if (!hasCode(error, 'bad_checkpoint') || state.state === 'lost') throw error;
    // Something that a thin pack counted on is missing here or damaged there, so everything is sent again.
    if ((await repairStore(await storeOf(engine.home, repo))).length > 0)
      log(engine.home, `The store of ${repo.root} was damaged.`);
    const fresh = await sandbox.call('checkpoint', { id, afresh: true });
    await pullChain(engine, sandbox, repo, fresh, false);
    return fresh;
  }
}
