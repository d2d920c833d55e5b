import { hasCode, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts } from '../../../shared/model/host';
import type { SandboxRecord } from '../../../shared/model/sandbox-record';
import { asLost, isSpent, isUp, type WardenState } from '../../../shared/model/warden-state';
import { isUnsettled } from '../../../shared/rules/sandbox-record';
import { DAY, MINUTE, SECOND } from '../../../shared/text/quantities';
import type { SandboxView } from '../../../shared/view/views';
import { type HostCaller, localHostFolder } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { localHost, readHosts } from '../../store/hosts';
import { allRecords, forgetRecord, readRecord, recordEvent } from '../../store/records';
import { storeName, withRepoLock } from '../../store/repos';
import { ignore } from '../../system/async';
import { exists } from '../../system/files';
import type { Engine } from '../engine';
import { inodeOf } from '../handoff/contents';
import { settleIfAbandoned, settleNow } from '../ownership/settle';
import { sweepStores } from '../store-upkeep';
import { viewFor } from './view';

/** Leaves time to start and to print within the three seconds that `ls` promises. */
export const LIST_MS = 2.2 * SECOND;

const SLOW_HOST_MS = 20 * SECOND;
const REHEARSAL_START_MS = 5 * MINUTE;
const RETURNED_KEPT_MS = 7 * DAY;

/** The host is the authority, so a sandbox with no record here gets one: another computer's, or ours after damage. */
async function adopt(engine: Engine, host: Host, state: WardenState): Promise<void> {
  const { id, repo: root, objectFormat: format, computer } = state.spec;
  const thisComputerId = (await thisComputer(engine.home)).id;
  const isOurs = computer.id === thisComputerId;
  const repo = isOurs ? { root, format, inode: await inodeOf(root), store: storeName(root, format) } : null;
  const save = (): Promise<unknown> =>
    recordEvent(engine.home, id, { type: 'discovered', host: host.name, repo, state, thisComputerId });
  await (isOurs ? withRepoLock(engine.home, root, save, 0).catch(ignore) : save());
}

async function noteMissing(engine: Engine, record: SandboxRecord): Promise<void> {
  if (record.repo === null || record.phase === 'home') return forgetRecord(engine.home, record.id);
  const seen = await readCachedState(engine.home, record.id);
  if (seen && record.phase === 'away' && seen.state.state !== 'lost') await cacheState(engine.home, asLost(seen.state));
}

/** The sandbox of a `lidhop rehearse` that was killed. One that was only just created reads as stopped too. */
async function removeIfAbandoned(engine: Engine, call: HostCaller, state: WardenState): Promise<void> {
  const { id } = state.spec;
  if (isUp(state) || state.updatedAt - state.createdAt < REHEARSAL_START_MS) return;
  await call('remove', { id, onlyIfUnused: true }).then(() => forgetRecord(engine.home, id), ignore);
}

/** Brings this computer's records of one host up to date. Looking starts nothing there. */
export async function refreshHost(engine: Engine, host: Host, limitMs = Infinity): Promise<void> {
  const call = engine.hosts.to(host);
  // A host that has begun to answer is slow, not unreachable.
  const patience = (): number =>
    Math.max(limitMs, engine.hosts.isAnswering(host) ? SLOW_HOST_MS : hostFacts(host).minListTimeoutMs);
  // Read first: one that another command creates meanwhile must not be taken for missing.
  const earlier = (await allRecords(engine.home)).filter((record) => record.host === host.name);
  const { sandboxes, unreadable } = await engine.hosts.withHostTimeout(call('list', {}), patience, host);
  for (const state of sandboxes) {
    if (state.spec.isRehearsal) {
      await removeIfAbandoned(engine, call, state);
      continue;
    }
    if (!(await readRecord(engine.home, state.spec.id))) await adopt(engine, host, state);
    const record = await readRecord(engine.home, state.spec.id);
    if (record?.host !== host.name) continue;
    await cacheState(engine.home, state);
    if (state.isOutdated) continue;
    if (record.phase === 'standby' && state.ownership.owner === 'sandbox')
      await settleNow(engine, record, 0).catch(ignore);
    const isSpare = record.phase === 'standby' && state.state === 'stopped';
    const unusedSince = isSpare
      ? (state.checkpointAt ?? state.createdAt)
      : record.phase === 'home' && isSpent(state, record.result?.checkpoint)
        ? record.result?.at
        : undefined;
    const isExpired = (unusedSince ?? Infinity) < Date.now() - RETURNED_KEPT_MS;
    if (isExpired)
      await call('remove', { id: record.id, onlyIfUnused: true }).then(
        () => forgetRecord(engine.home, record.id),
        ignore,
      );
  }
  const there = [...sandboxes.map(({ spec }) => spec.id), ...unreadable];
  for (const record of earlier.filter(({ id }) => !there.includes(id))) await noteMissing(engine, record);
  // Settling these would start their VMs.
  const asleep = sandboxes.flatMap(({ spec, isOutdated }) => (isOutdated ? spec.id : []));
  for (const record of (await allRecords(engine.home)).filter(
    (found) => found.host === host.name && isUnsettled(found) && !asleep.includes(found.id),
  )) {
    await settleIfAbandoned(engine, record, 0).catch(ignore);
  }
  for (const id of unreadable) {
    const seen = await readCachedState(engine.home, id);
    const detail = `${host.name} can’t read its record of this sandbox, so this is its last known state.`;
    if (seen) await cacheState(engine.home, { ...seen.state, detail });
  }
}

/** With the next step, where waiting won't mend it. */
export function whyUnreachable(error: unknown): string {
  const { message, hint } = reportOf(error);
  return hasCode(error, 'not_signed_in', 'host_missing_tool') ? `${message} ${hint}` : message;
}

/** Asks every host at once, or those that are due. Returns why each one that failed did. */
export async function refreshAll(
  engine: Engine,
  limitMs: number,
  isDue: (host: Host) => boolean = () => true,
): Promise<Map<string, string>> {
  const { hosts } = await readHosts(engine.home);
  const hasLocal =
    (await exists(localHostFolder(engine.home))) ||
    (await allRecords(engine.home)).some((record) => record.host === localHost.name);
  const failures = new Map<string, string>();
  const refresh = (host: Host): Promise<unknown> =>
    refreshHost(engine, host, limitMs).catch((error: unknown) => failures.set(host.name, whyUnreachable(error)));
  await Promise.all([...hosts, ...(hasLocal ? [localHost] : [])].filter(isDue).map(refresh));
  return failures;
}

/** Every sandbox as it was last seen, newest first. */
export async function knownSandboxes(engine: Engine, failures: ReadonlyMap<string, string>): Promise<SandboxView[]> {
  const found = await Promise.all(
    (await allRecords(engine.home)).map(async (record) => ({
      record,
      seen: await readCachedState(engine.home, record.id),
    })),
  );
  found.sort((a, b) => (b.seen?.state.createdAt ?? 0) - (a.seen?.state.createdAt ?? 0));
  return Promise.all(
    found.flatMap(({ record, seen }) => (seen ? [viewFor(engine, record, seen, failures.get(record.host))] : [])),
  );
}

export async function listSandboxes(
  engine: Engine,
): Promise<{ sandboxes: SandboxView[]; failures: Map<string, string> }> {
  const failures = await refreshAll(engine, LIST_MS);
  await sweepStores(engine.home).catch(ignore);
  return { sandboxes: await knownSandboxes(engine, failures), failures };
}
