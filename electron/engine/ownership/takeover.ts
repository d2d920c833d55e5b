import type { ShallowBoundary } from '../../../shared/model/manifest';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import type { WardenState } from '../../../shared/model/warden-state';
import { LOCAL_AGENTS } from '../../agents/local';
import { readCheckpoint } from '../../checkpoint/checkpoint';
import { ownCheckpoint } from '../../checkpoint/pack';
import { readRepos } from '../../checkpoint/read-repos';
import { borrowing } from '../../checkpoint/store';
import { cacheState } from '../../store/cached-state';
import { isKept, markMoved } from '../../store/fence';
import { findHost } from '../../store/hosts';
import { recordEvent } from '../../store/records';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { ignore } from '../../system/async';
import type { Engine } from '../engine';
import { fetchBase } from '../sandboxes/pull';
import { homePlace } from '../sessions';

/** A standby's checkpoints borrow the user's objects. The one that it started from must now be out of `git gc`'s reach. */
async function ownBase(
  engine: Engine,
  record: SandboxRecord,
  repo: RepoPlace,
  base: string,
  cut: ShallowBoundary,
): Promise<void> {
  const store = await storeOf(engine.home, repo);
  try {
    const lent = borrowing(
      store,
      (await readRepos(repo.root)).map(({ objectFolder }) => objectFolder),
    );
    await ownCheckpoint(lent, await readCheckpoint(lent, base));
  } catch {
    const host = await findHost(engine.home, record.host);
    const found = { record, host, call: engine.hosts.to(host) };
    await fetchBase(found, repo, store, { base, cut }, (await readSettings(engine.home)).limits);
  }
}

/** A standby has taken the session over. The local agent is ended, unless the user has said to keep it. */
export async function acceptTakeover(
  engine: Engine,
  record: SandboxRecord,
  state: WardenState,
): Promise<SandboxRecord> {
  const { id, repo } = record;
  const { spec, base } = await cacheState(engine.home, state);
  if (spec.sessionId) await markMoved(engine.home, id, spec.sessionId);
  // One that can't be ended is still held by the fence.
  if (repo && spec.sessionId && !(await isKept(engine.home, id)))
    await LOCAL_AGENTS[spec.agent].end(homePlace(spec, repo.root, spec.sessionId)).catch(ignore);
  // If this fails, the return fetches the base from the sandbox.
  if (repo && base) await ownBase(engine, record, repo, base, state.cut).catch(ignore);
  return recordEvent(engine.home, record, { type: 'took over', base });
}
