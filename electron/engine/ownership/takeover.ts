import type { ShallowBoundary } from '../../../shared/model/manifest';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { sessionsOf } from '../../../shared/model/spec';
import type { WardenState } from '../../../shared/model/warden-state';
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
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { endLocalSession } from '../follow/end-local-session';
import { fetchBase } from '../sandboxes/pull';
import { laptopPlaceOf } from '../sessions';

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
    const lent = borrowing(
      store,
      (await readRepos(repo.root)).map(({ objectFolder }) => objectFolder),
    );
    await ownCheckpoint(lent, await readCheckpoint(lent, base));
  } catch (error) {
    logIgnored(`copy the base of ${record.id} from the repo, so it is fetched`)(error);
    const host = await findHost(engine.home, record.host);
    const sandbox = { record, host, call: engine.hosts.to(host) };
    await fetchBase(sandbox, repo, store, { base, cut }, (await readSettings(engine.home)).limits);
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
  await markMoved(engine.home, id, sessionsOf(spec));
  for (const sessionId of sessionsOf(spec)) {
    // An agent that can't be ended is still held by the fence.
    if (repo && !(await isKept(engine.home, id)))
      await endLocalSession(engine, {
        agent: spec.agent,
        place: laptopPlaceOf(spec, repo.root, sessionId),
        sandbox: id,
      }).catch(logIgnored('end the local agent after a takeover'));
  }
  // If this fails, the return fetches the base from the sandbox.
  if (repo && base)
    await ownBase(engine, record, repo, base, state.cut).catch(logIgnored(`keep a copy of the base of ${id}`));
  return recordEvent(engine.home, record, { type: 'took over', base });
}
