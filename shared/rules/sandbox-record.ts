import { LidhopError } from '../model/errors';
import type { Conflicts, RecordPhase, RepoPlace, ReturnedWork, SandboxRecord } from '../model/sandbox-record';
import type { WardenState } from '../model/warden-state';

/** The repo that a return puts the work in. That need not be the one that was handed off, nor on the same computer. */
export interface ReturnTarget extends Pick<SandboxRecord, 'base' | 'isClone'> {
  repo: RepoPlace;
}

type NewSandbox = Pick<SandboxRecord, 'id' | 'host' | 'variables' | 'consentAt'> & {
  repo: RepoPlace;
  phase: 'standby' | 'preparing';
};

export type RecordEvent =
  /** A handoff or the guard has chosen a new sandbox, or one to reuse. */
  | { type: 'chosen'; sandbox: NewSandbox }
  /**
   * A host has listed a sandbox that has no record here. `repo` is null if another computer handed it off. `applied` is
   * its work, if the repo's history shows that in effect.
   */
  | {
      type: 'discovered';
      host: string;
      repo: RepoPlace | null;
      state: WardenState;
      thisComputerId: string;
      applied?: ReturnedWork;
    }
  | { type: 'sending go'; base: string }
  | { type: 'go confirmed' }
  /** A standby has taken the session over by itself. */
  | { type: 'took over'; base: string | null }
  /** A lost sandbox is being made again, on this host. */
  | { type: 'recovering'; host: string }
  | { type: 'fetched'; target: ReturnTarget; result: ReturnedWork }
  | { type: 'kept aside' }
  | { type: 'applied'; target: ReturnTarget; conflicts?: Conflicts }
  | { type: 'conflicts resolved' }
  | { type: 'return undone' }
  /** The undo of its return has itself been undone. */
  | { type: 'return redone' }
  | { type: 'repo moved'; root: string };

const ANY_PHASE = ['standby', 'preparing', 'going', 'away', 'fetched', 'home'] as const;

/** The phases in which each event can happen. */
const ALLOWED_IN: Record<RecordEvent['type'], readonly RecordPhase[]> = {
  // A sandbox is reused only when it holds no work.
  chosen: ['standby', 'home'],
  // Another process may have discovered the sandbox a moment earlier.
  discovered: ANY_PHASE,
  'sending go': ['preparing'],
  'go confirmed': ['going'],
  'took over': ['standby'],
  recovering: ['away'],
  // A sandbox that was kept up, or returned offline, can be returned again with more work.
  fetched: ['away', 'fetched', 'home'],
  'kept aside': ['fetched', 'home'],
  applied: ['fetched', 'home'],
  'conflicts resolved': ANY_PHASE,
  // An undo that was cut short is run again from its start.
  'return undone': ['fetched', 'home'],
  'return redone': ['fetched', 'home'],
  'repo moved': ANY_PHASE,
};

/** The session is in the sandbox, or on its way there. */
export const isAway = ({ phase }: SandboxRecord): boolean =>
  phase === 'preparing' || phase === 'going' || phase === 'away';

/** A handoff has begun, and this computer has not recorded how it ended. */
export const isUnsettled = ({ phase }: SandboxRecord): boolean => phase === 'preparing' || phase === 'going';

function discoveredPhase({ spec, ownership, returnedTo }: WardenState, thisComputerId: string): RecordPhase {
  if (spec.computer.id !== thisComputerId) return 'away';
  // Whether work that came back here was also applied may no longer be known, so the sandbox is kept and blocks nothing.
  if (returnedTo?.id === thisComputerId) return 'fetched';
  if (ownership.owner === 'sandbox' || returnedTo !== null) return 'away';
  return spec.automatic ? 'standby' : 'going';
}

function refusal(event: RecordEvent, record: SandboxRecord | undefined): LidhopError {
  const subject = record ? `${record.id} is recorded as "${record.phase}"` : 'The sandbox has no record';
  return new LidhopError('wrong_state', `${subject}, so the step "${event.type}" can’t follow.`);
}

/** The record after an event. Throws if the event can't happen now, and returns the same object if it changes nothing. */
export function transition(record: SandboxRecord | undefined, event: RecordEvent): SandboxRecord {
  if (record && !ALLOWED_IN[event.type].includes(record.phase)) throw refusal(event, record);
  if (event.type === 'chosen') return { ...event.sandbox, base: null, result: null };
  if (event.type === 'discovered') {
    const { host, repo, state, thisComputerId, applied } = event;
    const phase = discoveredPhase(state, thisComputerId);
    const found = { id: state.spec.id, host, repo, phase, base: state.base, variables: [], result: null };
    return record ?? (phase === 'fetched' && applied ? { ...found, phase: 'home', result: applied } : found);
  }
  if (!record) throw refusal(event, record);

  switch (event.type) {
    case 'sending go':
      return { ...record, phase: 'going', base: event.base };
    case 'go confirmed':
      return { ...record, phase: 'away' };
    case 'took over':
      return { ...record, phase: 'away', base: event.base };
    case 'recovering':
      return { ...record, host: event.host };
    case 'fetched':
      return { ...record, ...event.target, phase: 'fetched', result: event.result, isKeptAside: undefined };
    case 'kept aside':
      return { ...record, isKeptAside: true };
    case 'applied':
      return { ...record, ...event.target, phase: 'home', conflicts: event.conflicts };
    case 'conflicts resolved':
      return { ...record, conflicts: undefined };
    case 'return undone':
      return { ...record, phase: 'fetched', isKeptAside: true, conflicts: undefined };
    case 'return redone':
      return { ...record, phase: 'home' };
    case 'repo moved':
      if (!record.repo) throw refusal(event, record);
      return { ...record, repo: { ...record.repo, root: event.root } };
  }
}
