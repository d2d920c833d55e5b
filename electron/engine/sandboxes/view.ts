import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { leftInSandbox, type WardenState } from '../../../shared/model/warden-state';
import { isAway } from '../../../shared/rules/sandbox-record';
import { type SandboxView, viewOf } from '../../../shared/view/views';
import type { CachedState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { findHost } from '../../store/hosts';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';
import { openConflicts } from '../return/conflicts';

/** The one rule for where a sandbox's work is. */
export function whereWorkIs(
  record: SandboxRecord,
  state: WardenState,
): Pick<SandboxView, 'work' | 'partlyHome' | 'leftInSandbox'> {
  const hasReturned = record.repo === null ? state.returnedTo !== null : record.result !== null && !isAway(record);
  // After `back --offline` the sandbox has not heard of the return, and its agent works on.
  const isStillOwned = state.ownership.owner === 'sandbox' && state.state !== 'lost';
  // A standby's record says that it took over only a moment after its host does.
  if (hasReturned || record.phase === 'standby' ? isStillOwned : isAway(record))
    return { work: 'away', partlyHome: false, leftInSandbox: state.leftovers?.work ?? [] };
  const left = hasReturned ? leftInSandbox(state, record.result?.checkpoint) : [];
  if (record.phase === 'fetched') return { work: 'fetched', partlyHome: false, leftInSandbox: left };
  return { work: left.length > 0 ? 'fetched' : 'home', partlyHome: left.length > 0, leftInSandbox: left };
}

export async function viewFor(
  engine: Engine,
  record: SandboxRecord,
  { state, seenAt }: CachedState,
  unreachableBecause: string | null = null,
): Promise<SandboxView> {
  const { id: computerId } = await thisComputer(engine.home);
  return viewOf(state, {
    host: record.host,
    hostKind:
      (await findHost(engine.home, record.host).catch(logIgnored(`find the host of ${record.id}`)))?.kind ?? null,
    repo: record.repo?.root ?? null,
    ...whereWorkIs(record, state),
    keptAside: record.phase === 'fetched' && record.isKeptAside === true,
    conflicts: await openConflicts(record.repo?.root, record.conflicts),
    unreachableBecause,
    computerId,
    seenAt,
  });
}
