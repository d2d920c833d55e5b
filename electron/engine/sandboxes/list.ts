import { hasCode, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts } from '../../../shared/model/host';
import type { ReturnedWork, SandboxRecord } from '../../../shared/model/sandbox-record';
import { asLost, isFullyReturned, isUp, type WardenState } from '../../../shared/model/warden-state';
import { isUnsettled } from '../../../shared/rules/sandbox-record';
import { DAY, MINUTE, SECOND } from '../../../shared/text/quantities';
import type { SandboxView } from '../../../shared/view/views';
import { type HostCaller, localHostFolder } from '../../hosts';
import { cacheState, readCachedState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { readHistory } from '../../store/history';
import { saveHostLogins } from '../../store/host-logins';
import { localHost, readHosts } from '../../store/hosts';
import { allRecords, forgetRecord, readRecord, recordEvent } from '../../store/records';
import { storeName, withRepoLock } from '../../store/repos';
import { logIgnored } from '../../system/debug-log';
import { exists } from '../../system/files';
import type { Engine } from '../engine';
import { inodeOf } from '../handoff/contents';
import { syncNotifyTargets } from '../notify/sync';
import { settleIfAbandoned, settleNow } from '../ownership/settle';
import { returnsInEffect } from '../return/undo-plan';
import { sweepStores } from '../store-upkeep';
import { viewFor } from './view';

/** Leaves time to start and to print within the three seconds that `ls` promises. */
export const LIST_MS = 2.2 * SECOND;

const SLOW_HOST_MS = 20 * SECOND;
const REHEARSAL_START_MS = 5 * MINUTE;
const RETURNED_KEPT_MS = 7 * DAY;

/** The record of work that is home goes when its host is removed, though the same server may be listed under another name. */
async function appliedWork({ home }: Engine, { spec, createdAt }: WardenState): Promise<ReturnedWork | undefined> {
  const entry = returnsInEffect(await readHistory(home, spec.repo)).findLast(
    ({ sandbox, handoffAt = createdAt, isFinished }) => sandbox === spec.id && handoffAt === createdAt && isFinished,
  );
  return entry?.source ? { checkpoint: entry.source, at: entry.at, sessionId: spec.sessionId } : undefined;
}

/** The host is the authority, so a sandbox with no record here gets one: another computer's, or ours after damage. */
async function adopt(engine: Engine, host: Host, state: WardenState): Promise<void> {
  const { id, repo: root, objectFormat: format, computer } = state.spec;
  const thisComputerId = (await thisComputer(engine.home)).id;
  const isOurs = computer.id === thisComputerId;
  const repo = isOurs ? { root, format, inode: await inodeOf(root), store: storeName(root, format) } : null;
  const applied = isOurs && state.returnedTo ? await appliedWork(engine, state) : undefined;
  const save = (): Promise<unknown> =>
    recordEvent(engine.home, id, { type: 'discovered', host: host.name, repo, state, thisComputerId, applied });
  await (isOurs ? withRepoLock(engine.home, root, save, 0).catch(logIgnored(`make a record for ${id}`)) : save());
}

async function handleMissing(engine: Engine, record: SandboxRecord): Promise<void> {
  if (record.repo === null || record.phase === 'home') return forgetRecord(engine.home, record.id);
  const cached = await readCachedState(engine.home, record.id);
  if (cached && record.phase === 'away' && cached.state.state !== 'lost')
    await cacheState(engine.home, asLost(cached.state));
}

/**
 * Removes the sandbox of a `lidhop rehearse` that was killed. A young one is left, since a new sandbox reads as stopped
 * too.
 */
async function removeIfAbandoned(engine: Engine, call: HostCaller, state: WardenState): Promise<void> {
  const { id } = state.spec;
  if (isUp(state) || state.updatedAt - state.createdAt < REHEARSAL_START_MS) return;
  await call('remove', { id, onlyIfUnused: true }).then(
    () => forgetRecord(engine.home, id),
    logIgnored(`remove the abandoned rehearsal ${id}`),
  );
}

/** Undefined for a sandbox that is in use, or holds work. */
function unusedSince({ phase, result }: SandboxRecord, state: WardenState): number | undefined {
  if (phase === 'standby' && state.state === 'stopped') return state.checkpointAt ?? state.createdAt;
  return phase === 'home' && isFullyReturned(state, result?.checkpoint) ? result?.at : undefined;
}

/** Brings this computer's records of one host up to date. This starts nothing there. */
export async function refreshHost(engine: Engine, host: Host, limitMs = Infinity): Promise<void> {
  const call = engine.hosts.to(host);
  // A host that has begun to answer is slow, not unreachable.
  const timeoutMs = (): number =>
    Math.max(limitMs, engine.hosts.isAnswering(host) ? SLOW_HOST_MS : hostFacts(host).minListTimeoutMs);
  // The records are read first, so that a sandbox which another command creates meanwhile is not taken for missing.
  const earlier = (await allRecords(engine.home)).filter((record) => record.host === host.name);
  const { sandboxes, unreadable, notifyRevisions, logins } = await engine.hosts.withHostTimeout(
    call('list', {}),
    timeoutMs,
    host,
  );
  await saveHostLogins(engine.home, host.name, logins);
  await syncNotifyTargets(engine, host, notifyRevisions).catch(
    logIgnored(`tell ${host.name} where to send notifications`),
  );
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
      await settleNow(engine, record, 0).catch(logIgnored(`record that ${record.id} took over`));
    if ((unusedSince(record, state) ?? Infinity) < engine.clock.now() - RETURNED_KEPT_MS)
      await call('remove', { id: record.id, onlyIfUnused: true }).then(
        () => forgetRecord(engine.home, record.id),
        logIgnored(`remove the unused sandbox ${record.id}`),
      );
  }
  const there = [...sandboxes.map(({ spec }) => spec.id), ...unreadable];
  for (const record of earlier.filter(({ id }) => !there.includes(id))) await handleMissing(engine, record);
  // Settling these would start their VMs.
  const stoppedUnseen = sandboxes.flatMap(({ spec, isOutdated }) => (isOutdated ? spec.id : []));
  for (const record of (await allRecords(engine.home)).filter(
    (each) => each.host === host.name && isUnsettled(each) && !stoppedUnseen.includes(each.id),
  )) {
    await settleIfAbandoned(engine, record, 0).catch(logIgnored(`find out how the handoff to ${record.id} ended`));
  }
  for (const id of unreadable) {
    const cached = await readCachedState(engine.home, id);
    const detail = `${host.name} can’t read its record of this sandbox, so this is its last known state.`;
    if (cached) await cacheState(engine.home, { ...cached.state, detail });
  }
}

/** The error's message, with its hint where waiting won't fix it. */
export function whyUnreachable(error: unknown): string {
  const { message, hint } = reportOf(error);
  return hasCode(error, 'not_signed_in', 'host_missing_tool') ? `${message} ${hint}` : message;
}

/** The user's hosts, and `local` once that has been used. */
export async function hostsInUse({ home }: Engine): Promise<Host[]> {
  const hasLocal =
    (await exists(localHostFolder(home))) || (await allRecords(home)).some((record) => record.host === localHost.name);
  return [...(await readHosts(home)).hosts, ...(hasLocal ? [localHost] : [])];
}

/** Asks every host at once, or those that are due. Returns, by name, the hosts that failed and why. */
export async function refreshAll(
  engine: Engine,
  limitMs: number,
  isDue: (host: Host) => boolean = () => true,
): Promise<Map<string, string>> {
  const failures = new Map<string, string>();
  const refresh = (host: Host): Promise<unknown> =>
    refreshHost(engine, host, limitMs).catch((error: unknown) => failures.set(host.name, whyUnreachable(error)));
  await Promise.all((await hostsInUse(engine)).filter(isDue).map(refresh));
  return failures;
}

/** Every sandbox as it was last seen, newest first. */
export async function knownSandboxes(engine: Engine, failures: ReadonlyMap<string, string>): Promise<SandboxView[]> {
  const sandboxes = await Promise.all(
    (await allRecords(engine.home)).map(async (record) => ({
      record,
      cached: await readCachedState(engine.home, record.id),
    })),
  );
  sandboxes.sort((a, b) => (b.cached?.state.createdAt ?? 0) - (a.cached?.state.createdAt ?? 0));
  return Promise.all(
    sandboxes.flatMap(({ record, cached }) =>
      cached ? [viewFor(engine, record, cached, failures.get(record.host))] : [],
    ),
  );
}

export async function listSandboxes(
  engine: Engine,
): Promise<{ sandboxes: SandboxView[]; failures: Map<string, string> }> {
  const failures = await refreshAll(engine, LIST_MS);
  await sweepStores(engine).catch(logIgnored('remove the unused stores'));
  return { sandboxes: await knownSandboxes(engine, failures), failures };
}
