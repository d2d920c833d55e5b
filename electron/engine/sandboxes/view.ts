import { type SandboxView, viewOf } from '../../../shared/views';
import { ignore } from '../../system/async';
import type { Engine } from '../engine';
import { thisComputer } from '../store/computer';
import { findHost } from '../store/hosts';
import { isAway, type SandboxRecord, type Seen } from '../store/records';

export async function viewFor(
  engine: Engine,
  record: SandboxRecord,
  { state, seenAt }: Seen,
  unreachableBecause: string | null = null,
): Promise<SandboxView> {
  const isElsewhere = record.repo === null && state.returnedTo !== null;
  const work = isElsewhere ? 'home' : isAway(record) ? 'away' : record.phase === 'fetched' ? 'fetched' : 'home';
  const { id: computerId } = await thisComputer(engine.home);
  return viewOf(state, {
    host: record.host,
    hostKind: (await findHost(engine.home, record.host).catch(ignore))?.kind ?? null,
    repo: record.repo?.root ?? null,
    work,
    unreachableBecause,
    computerId,
    seenAt,
  });
}
