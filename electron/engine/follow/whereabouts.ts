import { hasCode, isOutOfReach, messageOf } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { isReadyToComeHome } from '../../../shared/rules/following';
import { isWatched } from '../../../shared/rules/presence';
import { isAway, isUnsettled } from '../../../shared/rules/sandbox-record';
import { SECOND } from '../../../shared/text/quantities';
import type { SandboxView } from '../../../shared/view/views';
import type { SandboxHandle } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { isKept, sandboxHolding } from '../../store/fence';
import type { FollowedSession } from '../../store/followers';
import { readRecord } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import type { Engine } from '../engine';
import { settleNow } from '../ownership/settle';
import { handleOf } from '../sandboxes/find';
import { resumeIfCutOff } from '../sandboxes/restart';
import { viewFor } from '../sandboxes/view';
import { sandboxStatus, syncSandbox } from '../sandboxes/watch';

export type Whereabouts =
  /** Another process is in the middle of a handoff or a return, or the host has yet to say how one ended. */
  | { kind: 'moving' }
  | { kind: 'away'; sandbox: SandboxHandle; view: SandboxView; isReady: boolean }
  /** The conversation is back, and the work is not in the working tree. */
  | { kind: 'fetched' }
  /** It came home, the user kept it here, or its handoff failed. */
  | { kind: 'here' };

async function refreshedView(engine: Engine, sandbox: SandboxHandle): Promise<SandboxView> {
  const { record, call } = sandbox;
  const { id } = record;
  try {
    let state = await call('status', { id });
    // Only a VM that has stopped meanwhile knows whether its agent finished.
    if (state.isOutdated) state = await call('status', { id }, { mayWake: true });
    state = await resumeIfCutOff(engine, sandbox, await cacheState(engine.home, state));
    // Fetching the work as it is done leaves little for the return.
    if (state.agentState === 'working') await syncSandbox(engine, sandbox, state);
    return await viewFor(engine, record, { state, seenAt: engine.clock.now() });
  } catch (error) {
    if (hasCode(error, 'sandbox_lost')) return sandboxStatus(engine, sandbox);
    const cached = isOutOfReach(error) && (await readCachedState(engine.home, id));
    if (!cached) throw error;
    return viewFor(engine, record, cached, messageOf(error));
  }
}

/** The record, once no command is changing it. Fails with `busy` while one is. */
async function settledRecord(
  engine: Engine,
  { sandbox, sessionId }: FollowedSession,
): Promise<SandboxRecord | undefined> {
  const { home } = engine;
  const record = await readRecord(home, sandbox);
  if (!record?.repo || record.phase === 'away') return record;
  const isTakingOver = record.phase === 'standby' && (await sandboxHolding(home, sessionId))?.state === 'moved';
  if (isUnsettled(record) || isTakingOver) return settleNow(engine, record, SECOND);
  return withRepoLock(home, record.repo.root, () => readRecord(home, sandbox), SECOND);
}

export async function findWhereabouts(engine: Engine, followed: FollowedSession): Promise<Whereabouts> {
  if (await isKept(engine.home, followed.sandbox)) return { kind: 'here' };
  let record: SandboxRecord | undefined;
  try {
    record = await settledRecord(engine, followed);
  } catch (error) {
    if (hasCode(error, 'busy', 'outcome_unknown') || isOutOfReach(error)) return { kind: 'moving' };
    throw error;
  }
  if (record?.phase === 'fetched') return { kind: 'fetched' };
  if (!record || !isAway(record)) return { kind: 'here' };
  const sandbox = await handleOf(engine, record);
  const view = await refreshedView(engine, sandbox);
  // The sandbox may have been used again since, for other sessions.
  const hasSession = view.sessions.some(({ sessionId }) => sessionId === followed.sessionId);
  if (!hasSession) return { kind: 'here' };
  const cached = await readCachedState(engine.home, record.id);
  return {
    kind: 'away',
    sandbox,
    view,
    isReady: isReadyToComeHome(view, cached !== undefined && isWatched(cached.state)),
  };
}
