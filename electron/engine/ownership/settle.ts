import { hasCode, isOutOfReach, LidhopError } from '../../../shared/model/errors';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import type { WardenState } from '../../../shared/model/warden-state';
import { isAway, isUnsettled } from '../../../shared/rules/sandbox-record';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { cacheState, readCachedState } from '../../store/cached-state';
import { liftFence, readClaim } from '../../store/fence';
import { findHost } from '../../store/hosts';
import { allRecords, forgetRecord, readRecord, recordEvent } from '../../store/records';
import { withRepoLock } from '../../store/repos';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { followMove } from '../sandboxes/moved-repo';
import { laptopSessionsOf } from '../sessions';
import { acceptTakeover } from './takeover';

/** Makes the sessions resumable on the laptop again, as they were before their agents were ended. */
export async function reopenSession(engine: Engine, { id, repo }: SandboxRecord): Promise<void> {
  const spec = (await readCachedState(engine.home, id))?.state.spec;
  if (!spec || !repo) return;
  for (const { agent, place } of laptopSessionsOf(spec, repo.root)) await AGENT_DEFINITIONS[agent].reopen(place);
}

/** Clears away a handoff that never took place. The standby holds nothing that the laptop lacks. */
async function rollBack(engine: Engine, record: SandboxRecord): Promise<void> {
  const { id, host } = record;
  await reopenSession(engine, record);
  // If the host can't be reached, its standby stops by itself, and the next listing removes it.
  await findHost(engine.home, host)
    .then((known) => engine.hosts.to(known)('remove', { id, onlyIfUnused: true }))
    .catch(logIgnored(`remove ${id}, whose handoff did not take place`));
  await forgetRecord(engine.home, id);
}

/** Stops the guard's standby, which is then free for reuse, or finds that it took over. */
async function dismissStandby(
  engine: Engine,
  record: SandboxRecord,
  staysUp?: boolean,
): Promise<SandboxRecord | undefined> {
  const { id } = record;
  let state: WardenState;
  try {
    state = await engine.hosts.to(await findHost(engine.home, record.host))('dismiss', { id, staysUp });
  } catch (error) {
    if (hasCode(error, 'sandbox_lost')) {
      await forgetRecord(engine.home, id);
      return undefined;
    }
    // A standby that is not armed can't take over, however long its host is unreachable.
    const claim = await readClaim(engine.home, id);
    if ((isOutOfReach(error) || hasCode(error, 'not_signed_in')) && (claim?.fence ?? 'free') === 'free')
      return undefined;
    throw error;
  }
  // A returned sandbox that was about to be reused still says where its last session went.
  const wentElsewhere =
    state.returnedTo !== null && state.returnedTo.id !== state.spec.computer.id && (await readClaim(engine.home, id));
  if (state.ownership.owner === 'sandbox' || wentElsewhere) return acceptTakeover(engine, record, state);
  await cacheState(engine.home, state);
  await liftFence(engine.home, id);
  return undefined;
}

/**
 * Finds out how a handoff that was cut short ended, and makes that final. Undefined means that it never took place.
 * The caller holds the repo's lock. A standby that `staysUp` is only disarmed.
 */
export async function settle(
  engine: Engine,
  record: SandboxRecord,
  { staysUp }: { staysUp?: boolean } = {},
): Promise<SandboxRecord | undefined> {
  if (record.phase === 'standby') return dismissStandby(engine, record, staysUp);
  if (!isUnsettled(record)) return record;
  if (record.phase === 'going') {
    let state: WardenState | undefined;
    try {
      state = await engine.hosts.to(await findHost(engine.home, record.host))('settle', { id: record.id });
    } catch (error) {
      if (!hasCode(error, 'sandbox_lost')) {
        throw new LidhopError(
          'outcome_unknown',
          `${record.host} stopped answering, so it is not known whether ${record.id} took the session over.`,
        );
      }
    }
    if (state && (state.ownership.owner === 'sandbox' || state.returnedTo)) {
      await cacheState(engine.home, state);
      return recordEvent(engine.home, record, { type: 'go confirmed' });
    }
  }
  await rollBack(engine, record);
  return undefined;
}

/** Settles a record unless the command that it belongs to is still running. */
export function settleIfAbandoned(
  engine: Engine,
  record: SandboxRecord,
  waitMs?: number,
): Promise<SandboxRecord | undefined> {
  return isUnsettled(record) ? settleNow(engine, record, waitMs) : Promise.resolve(record);
}

/** Removes a standby from its host, unless it turns out to have taken over. */
export async function removeStandby(engine: Engine, record: SandboxRecord): Promise<void> {
  await withRepoLock(engine.home, record.repo?.root ?? '', async () => {
    if ((await readRecord(engine.home, record.id))?.phase !== 'standby' || (await dismissStandby(engine, record)))
      return;
    await engine.hosts
      .to(await findHost(engine.home, record.host))('remove', { id: record.id, onlyIfUnused: true })
      .catch(logIgnored(`remove the standby ${record.id}`));
    await forgetRecord(engine.home, record.id);
  });
}

/** `settle`, for a caller that doesn't hold the repo's lock. */
export function settleNow(engine: Engine, record: SandboxRecord, waitMs?: number): Promise<SandboxRecord | undefined> {
  if (!record.repo) return Promise.resolve(record);
  const work = async (): Promise<SandboxRecord | undefined> => {
    const current = await readRecord(engine.home, record.id);
    return current && settle(engine, current);
  };
  return withRepoLock(engine.home, record.repo.root, work, waitMs);
}

export function alreadyHandedOff({ id, host }: SandboxRecord): LidhopError {
  return new LidhopError('already_handed_off', `This repo is already handed off, to ${id} on ${host}.`);
}

export async function recordsOf(engine: Engine, root: string): Promise<SandboxRecord[]> {
  await followMove(engine, root);
  return (await allRecords(engine.home)).filter((record) => record.repo?.root === root);
}

export async function requireNoHandoff(engine: Engine, root: string): Promise<void> {
  for (const record of (await recordsOf(engine, root)).filter(isAway)) {
    const settled = await settleIfAbandoned(engine, record);
    if (settled && isAway(settled)) throw alreadyHandedOff(settled);
  }
}
