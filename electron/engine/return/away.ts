import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { readClaim } from '../../store/fence';
import { readHistory } from '../../store/history';
import { allRecords } from '../../store/records';
import type { Engine } from '../engine';
import { refreshAll } from '../sandboxes/list';
import { returnsInEffect } from './undo-plan';

async function wasUndone(home: string, { id, result }: SandboxRecord, root: string): Promise<boolean> {
  const history = await readHistory(home, root);
  const last = history.findLast(
    ({ kind, sandbox, source }) => kind === 'return' && sandbox === id && source === result?.checkpoint,
  );
  return last !== undefined && !returnsInEffect(history).includes(last);
}

/** This computer's sandboxes whose work is not in its repo. Work that the user has undone again doesn't count. */
export async function workThatIsAway(engine: Engine): Promise<{ id: string; repo: string }[]> {
  const { home } = engine;
  const unreachable = await refreshAll(engine, Infinity);
  const isAway = async (record: SandboxRecord, root: string): Promise<boolean> => {
    const { id, host, phase } = record;
    // An armed standby whose host doesn't answer may have taken over.
    if (phase === 'standby') return unreachable.has(host) && ((await readClaim(home, id))?.fence ?? 'free') !== 'free';
    return phase === 'away' || phase === 'going' || (phase === 'fetched' && !(await wasUndone(home, record, root)));
  };
  const away: { id: string; repo: string }[] = [];
  for (const record of await allRecords(home))
    if (record.repo && (await isAway(record, record.repo.root))) away.push({ id: record.id, repo: record.repo.root });
  return away;
}
