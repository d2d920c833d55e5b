import { type ProviderName, PROVIDERS } from '../../../shared/model/cloud-providers';
import { NEW_METER, setRunning } from '../../../shared/model/cost';
import type { Spec } from '../../../shared/model/spec';
import { isUp, newWardenState, type WardenState } from '../../../shared/model/warden-state';
import { HOUR } from '../../../shared/text/quantities';
import type { VmRecord } from '../../store/vm-records';
import type { Vm, VmLabel } from './provider';

// How a VM's note, and its warden's word if it can be had, become the state that everything above sees.

export function newNote({ id, maker, agent, size }: VmLabel & Pick<Vm, 'size'>, host: string, now: number): VmRecord {
  return {
    ...{ id, maker, agent, size, host, handle: null, notedAt: now, spec: null, extendedMs: 0, state: null },
    ...{ mayHoldWork: true, restedAt: null, meter: NEW_METER, expiresAt: null, reaches: [], heldKey: null },
    unusedMs: 0,
    isDiscarded: false,
  };
}

export const isBilled = (note: VmRecord): boolean => note.meter.since !== null;

export function asStarted(note: VmRecord, now: number): VmRecord {
  return isBilled(note) ? note : { ...note, restedAt: null, meter: setRunning(note.meter, true, now) };
}

/** One that is found stopped is taken to have run until its expiry. */
export function asStopped(note: VmRecord, now: number): VmRecord {
  if (!isBilled(note)) return note;
  const expiry = note.expiresAt ?? now;
  return {
    ...note,
    expiresAt: null,
    unusedMs: Math.max(0, expiry - now),
    meter: setRunning(note.meter, false, Math.min(now, expiry)),
  };
}

/** Each handoff is metered by itself. The first also pays for the VM's making. */
export function withState(note: VmRecord, state: WardenState, now: number): VmRecord {
  const { startedAt } = state.meter;
  const isNext = note.meter.startedAt !== 0 && note.meter.startedAt !== startedAt;
  const meter = isNext ? setRunning(NEW_METER, isBilled(note), now) : note.meter;
  // A new session is named by its agent, once.
  const spec = note.spec && { ...note.spec, sessionId: note.spec.sessionId ?? state.spec.sessionId };
  return { ...note, spec, state, meter: { ...meter, startedAt } };
}

/** A VM that was never looked into is taken to hold work, so that nothing removes it unasked. */
function unknownState({ id, maker, agent, size, notedAt, spec }: VmRecord): WardenState {
  const blank: Spec = {
    ...{
      id,
      agent,
      size,
      computer: { id: maker, name: 'an unknown computer' },
      repo: '(not known)',
      agentHome: '',
      folder: '',
    },
    ...{ branch: null, objectFormat: 'sha1', sessionId: null, permissions: {}, agentSettings: {}, isolation: 'vm' },
    ...{ network: { mode: 'open', allow: [] }, deadlineMs: HOUR, idleMs: HOUR, budgetUsd: null, usdPerHour: 0 },
    ...{ prices: {}, limits: { bytes: 0, files: 0 }, setup: null, missing: [], automatic: false, firstPrompt: null },
  };
  return newWardenState(spec ?? blank, notedAt, { epoch: 0, owner: spec ? 'laptop' : 'sandbox' });
}

/**
 * The warden sits beside the agent, so the terms are never taken from it: they decide which key is sent, which session
 * is replaced, and the permissions that it comes home with. And a VM is billed also while its warden has stopped.
 */
export function pictureOf(provider: ProviderName, note: VmRecord, state: WardenState, now: number): WardenState {
  const { id, agent, size } = note;
  const billedMs = state.meter.startedAt === 0 ? 0 : setRunning(note.meter, false, now).runningMs;
  const ownMs = setRunning(state.meter, false, state.updatedAt).runningMs;
  return {
    ...state,
    spec: {
      ...(note.spec ?? state.spec),
      id,
      agent,
      size,
      isolation: 'vm',
      usdPerHour: PROVIDERS[provider].rate(size),
    },
    meter: { ...state.meter, runningMs: Math.max(ownMs, billedMs), since: isBilled(note) ? state.updatedAt : null },
    isOutdated: undefined,
  };
}

/** As it was last seen, for a VM that runs and can't be asked. */
export function lastPicture(provider: ProviderName, note: VmRecord, now: number): WardenState {
  const state = pictureOf(provider, note, note.state ?? unknownState(note), now);
  return { ...state, expiresAt: note.expiresAt ?? undefined };
}

export function stoppedPicture(provider: ProviderName, note: VmRecord, now: number): WardenState {
  const last = lastPicture(provider, asStopped(note, now), now);
  const state = { ...last, updatedAt: Math.max(now, last.updatedAt), expiresAt: undefined };
  if (note.restedAt !== null) return state;
  const { epoch, owner } = state.ownership;
  const stopped = {
    ...state,
    state: 'stopped',
    pausedAt: null,
    interactive: false,
    ownership: { epoch, owner },
  } as const;
  if (!note.mayHoldWork) return stopped;
  if (note.state && !isUp(note.state)) return { ...stopped, isOutdated: true };
  const look = `\`lidhop back ${note.id} --dry-run\` starts it for a moment to find out.`;
  return {
    ...stopped,
    isOutdated: true,
    agentState: state.agentState === 'working' ? 'none' : state.agentState,
    meter: { ...state.meter, estimated: true },
    detail: `Its VM is stopped and no longer billed, and this computer did not see how far it got. ${look}`,
  };
}
