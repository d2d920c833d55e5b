import type { ShallowBoundary } from '../../../shared/model/manifest';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import type { WardenState } from '../../../shared/model/warden-state';
import { readSummary } from '../../checkpoint/checkpoint';
import { ownCheckpoint } from '../../checkpoint/pack';
import { borrowingFromRepo } from '../../checkpoint/read-repos';
import { cacheState } from '../../store/cached-state';
import { dropClaim, isKept, markMoved } from '../../store/fence';
import { findHost } from '../../store/hosts';
import { recordEvent } from '../../store/records';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { endLocalSession } from '../follow/end-local-session';
import { fetchBase } from '../sandboxes/pull';
import { laptopSessionsOf } from '../sessions';

/**
 * A standby's checkpoints borrow the user's objects. This copies those of the base, so that the user's `git gc` can't
 * remove them.
 */
async function ownBase(
  engine: Engine,
  record: SandboxRecord,
  repo: RepoPlace,
  base: string,
  cut: ShallowBoundary,
): Promise<void> {
  const store = await storeOf(engine.home, repo);
  try {
    const lent = await borrowingFromRepo(store, repo.root);
    await ownCheckpoint(lent, await readSummary(lent, base));
  } catch (error) {
    logIgnored(`copy the base of ${record.id} from the repo, so it is fetched`)(error);
    const host = await findHost(engine.home, record.host);
    const sandbox = { record, host, call: engine.hosts.to(host) };
    await fetchBase(sandbox, repo, store, { base, cut }, (await readSettings(engine.home)).limits);
  }
}

/** A standby has taken its sessions over. The local agents are ended, unless the user has said to keep them. */
export async function acceptTakeover(
  engine: Engine,
  record: SandboxRecord,
  state: WardenState,
): Promise<SandboxRecord> {
  const { id, repo } = record;
  const { spec, base } = await cacheState(engine.home, state);
  const sessions = laptopSessionsOf(spec, repo?.root ?? spec.repo);
  await markMoved(
    engine.home,
    id,
    sessions.map(({ place }) => place.id),
  );
  const leaving = repo && !(await isKept(engine.home, id)) ? sessions : [];
  await Promise.all([
    // An agent that can't be ended is still held by the fence.
    ...leaving.map(({ agent, place }) =>
      endLocalSession(engine, { agent, place, sandbox: id }).catch(logIgnored('end the local agent after a takeover')),
    ),
    // If this fails, the return fetches the base from the sandbox.
    repo &&
      base &&
      ownBase(engine, record, repo, base, state.cut).catch(logIgnored(`keep a copy of the base of ${id}`)),
  ]);
  const away = await recordEvent(engine.home, record, { type: 'took over', base });
  // The claim may name a session that the warden had not heard of yet, which is then still the laptop's.
  await dropClaim(engine.home, id);
  return away;
}
