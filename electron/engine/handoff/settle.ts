import { hasCode, LidhopError } from '../../../shared/errors';
import type { WardenState } from '../../../shared/warden-state';
import { LOCAL_AGENTS } from '../../agents/local';
import { ignore } from '../../system/async';
import type { Engine } from '../engine';
import { homePlace } from '../sessions';
import { findHost } from '../store/hosts';
import {
  allRecords,
  forgetRecord,
  isAway,
  readRecord,
  readSeen,
  type SandboxRecord,
  saveRecord,
  saveSeen,
  withRepoLock,
} from '../store/records';
import { followMove } from '../moved-repo';

export const isUnsettled = ({ phase }: SandboxRecord): boolean => phase === 'preparing' || phase === 'going';

/** Makes the session resumable on the laptop again, as it was before its agent was ended. */
export async function reopenSession(engine: Engine, { id, repo }: SandboxRecord): Promise<void> {
  const spec = (await readSeen(engine.home, id))?.state.spec;
  if (spec?.sessionId && repo) await LOCAL_AGENTS[spec.agent].reopen(homePlace(spec, repo.root, spec.sessionId));
}

/** Clears away a handoff that never took place. The standby holds nothing that the laptop lacks. */
async function rollBack(engine: Engine, record: SandboxRecord): Promise<void> {
  const { id, host } = record;
  await reopenSession(engine, record);
  // If the host can't be reached, its standby stops by itself, and the next listing removes it.
  await findHost(engine.home, host)
    .then((found) => engine.links.to(found)('remove', { id, onlyIfUnused: true }))
    .catch(ignore);
  await forgetRecord(engine.home, id);
}

/**
 * Finds out how a handoff that was cut short ended, and makes that final. Undefined means that it never took place.
 * The caller holds the repo's lock.
 */
export async function settle(engine: Engine, record: SandboxRecord): Promise<SandboxRecord | undefined> {
  if (!isUnsettled(record)) return record;
  if (record.phase === 'going') {
    let state: WardenState | undefined;
    try {
      state = await engine.links.to(await findHost(engine.home, record.host))('settle', { id: record.id });
    } catch (error) {
      if (!hasCode(error, 'sandbox_lost')) {
        throw new LidhopError(
          'outcome_unknown',
          `${record.host} stopped answering, so it is not known whether ${record.id} took the session over.`,
        );
      }
    }
    if (state && (state.ownership.owner === 'sandbox' || state.returnedTo)) {
      await saveSeen(engine.home, state);
      return saveRecord(engine.home, { ...record, phase: 'away' });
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
  if (!record.repo || !isUnsettled(record)) return Promise.resolve(record);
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
