import { type ProviderName, PROVIDERS } from '../../../shared/model/cloud-providers';
import { NEW_METER, setRunning } from '../../../shared/model/cost';
import { withEachSession } from '../../../shared/model/sessions';
import { type Spec, withStartedSession } from '../../../shared/model/spec';
import { isUp, newWardenState, type WardenState } from '../../../shared/model/warden-state';
import { HOUR } from '../../../shared/text/quantities';
import type { VmRecord } from '../../store/vm-records';
import type { ListedVm, VmLabel } from './provider';

// How a VM's record on this computer, and its warden's report if there is one, become the state that the engine sees.

export function newVmRecord(
  { id, maker, agent, size }: VmLabel & Pick<ListedVm, 'size'>,
  host: string,
  now: number,
): VmRecord {
  return {
    id,
    maker,
    agent,
    size,
    host,
    handle: null,
    notedAt: now,
    spec: null,
    extendedMs: 0,
    state: null,
    mayHoldWork: true,
    restedAt: null,
    meter: NEW_METER,
    expiresAt: null,
    reaches: [],
    heldKey: null,
    unusedMs: 0,
    isDiscarded: false,
  };
}

export const isBilled = (record: VmRecord): boolean => record.meter.since !== null;

export function asStarted(record: VmRecord, now: number): VmRecord {
  return isBilled(record) ? record : { ...record, restedAt: null, meter: setRunning(record.meter, true, now) };
}

/** A VM that is found stopped is taken to have run until its expiry. */
export function asStopped(record: VmRecord, now: number): VmRecord {
  if (!isBilled(record)) return record;
  const expiry = record.expiresAt ?? now;
  return {
    ...record,
    expiresAt: null,
    unusedMs: Math.max(0, expiry - now),
    meter: setRunning(record.meter, false, Math.min(now, expiry)),
  };
}

/**
 * Adds a warden's report to the record. Each handoff is metered by itself, and the first also pays for creating the VM.
 */
export function withState(record: VmRecord, state: WardenState, now: number): VmRecord {
  const { startedAt } = state.meter;
  const isNextHandoff = record.meter.startedAt !== 0 && record.meter.startedAt !== startedAt;
  const meter = isNextHandoff ? setRunning(NEW_METER, isBilled(record), now) : record.meter;
  // A new session is named by its agent, once.
  const spec = record.spec && withStartedSession(record.spec, state.spec.sessionId);
  return { ...record, spec, state, meter: { ...meter, startedAt } };
}

/**
 * The state of a VM whose warden never reported here. Another computer's is taken to hold work, so that nothing removes
 * it.
 */
function unknownState({ id, maker, agent, size, notedAt, spec }: VmRecord): WardenState {
  const blank: Spec = {
    id,
    agent,
    size,
    computer: { id: maker, name: 'an unknown computer' },
    repo: '(not known)',
    agentHome: '',
    folder: '',
    branch: null,
    objectFormat: 'sha1',
    sessionId: null,
    permissions: {},
    agentSettings: {},
    isolation: 'vm',
    network: { mode: 'open', allow: [] },
    deadlineMs: HOUR,
    idleMs: HOUR,
    budgetUsd: null,
    usdPerHour: 0,
    prices: {},
    limits: { bytes: 0, files: 0 },
    setup: null,
    missing: [],
    automatic: false,
    firstPrompt: null,
  };
  return newWardenState(spec ?? blank, notedAt, { epoch: 0, owner: spec ? 'laptop' : 'sandbox' });
}

/**
 * A warden's report, with the spec and the running time from this computer's own record. In a VM the agent can tamper
 * with the warden, and the spec decides which key is sent, which session is replaced, and the permissions that it comes
 * home with. The running time differs because a VM is billed even while its sandbox is stopped.
 */
export function trustedState(provider: ProviderName, record: VmRecord, state: WardenState, now: number): WardenState {
  const { id, agent, size } = record;
  const billedMs = state.meter.startedAt === 0 ? 0 : setRunning(record.meter, false, now).runningMs;
  const ownMs = setRunning(state.meter, false, state.updatedAt).runningMs;
  return {
    ...state,
    spec: {
      ...(record.spec ?? state.spec),
      id,
      agent,
      size,
      isolation: 'vm',
      usdPerHour: PROVIDERS[provider].rate(size),
    },
    meter: { ...state.meter, runningMs: Math.max(ownMs, billedMs), since: isBilled(record) ? state.updatedAt : null },
    isOutdated: undefined,
  };
}

/** The state of a running VM that can't be asked. */
export function lastKnownState(provider: ProviderName, record: VmRecord, now: number): WardenState {
  const state = trustedState(provider, record, record.state ?? unknownState(record), now);
  return { ...state, expiresAt: record.expiresAt ?? undefined };
}

/** The state of a stopped VM. Unless this computer stopped it, more may have happened than is known: `isOutdated`. */
export function stoppedState(provider: ProviderName, record: VmRecord, now: number): WardenState {
  const last = lastKnownState(provider, asStopped(record, now), now);
  const state = { ...last, updatedAt: Math.max(now, last.updatedAt), expiresAt: undefined };
  if (record.restedAt !== null) return state;
  const { epoch, owner } = state.ownership;
  const stopped = {
    ...withEachSession(state, (session) => ({ ...session, interactive: undefined })),
    state: 'stopped',
    pausedAt: null,
    watched: state.watched && false,
    ownership: { epoch, owner },
  } as const;
  if (!record.mayHoldWork) return stopped;
  if (record.state && !isUp(record.state)) return { ...stopped, isOutdated: true };
  const hint = `\`lidhop back ${record.id} --dry-run\` starts it for a moment to find out.`;
  return {
    ...withEachSession(stopped, (one) => (one.agentState === 'working' ? { ...one, agentState: 'none' } : one)),
    isOutdated: true,
    meter: { ...state.meter, estimated: true },
    detail: `Its VM is stopped and no longer billed, and this computer did not see how far it got. ${hint}`,
  };
}
