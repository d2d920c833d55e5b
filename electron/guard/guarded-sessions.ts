// Which of a repo's sessions its one standby is for. The rest of the guard only follows what is decided here.
import { type ErrorReport, reportOf } from '../../shared/model/errors';
import { MOST_SESSIONS } from '../../shared/model/spec';
import type { SessionView } from '../../shared/view/handoff-views';
import { TOO_MANY_SESSIONS } from '../engine/handoff/session-group';
import type { Clock } from '../system/clock';
import { isMomentary, type SessionFailure, sessionRetryMs } from './failures';

interface Refusal {
  /** Null for a failure that ends by itself in a moment. */
  problem: ErrorReport | null;
  retryAt: number;
}

export interface StandbyRoster {
  /** The sessions that the standby has, beginning with the first. */
  sessionIds: readonly string[];
  /** Whether the standby has been seen to start this session. */
  hasRehearsed(id: string): boolean;
}

const isWorking = ({ activity }: SessionView): boolean => activity === 'working';

export class GuardedSessions {
  /** Every live session of the repo, newest first. */
  all: readonly SessionView[] = [];
  /** The sessions that are left out for a fault of their own, so that the others stay protected. */
  private readonly refusals = new Map<string, Refusal>();

  constructor(private readonly clock: Clock) {}

  /** The user may have fixed something, so every session that was left out is tried again. */
  update(sessions: readonly SessionView[]): void {
    this.all = sessions;
    for (const [id, refusal] of this.refusals) {
      if (sessions.some((session) => session.id === id && isWorking(session))) refusal.retryAt = 0;
      else this.refusals.delete(id);
    }
  }

  /**
   * The working sessions, in the order that the standby has them. Only one at a time is new to it, so that a failure can be
   * put down to that one. If none is working, one idle session keeps the standby warm.
   */
  choose(standby: StandbyRoster | undefined): SessionView[] {
    const held = (standby?.sessionIds ?? []).flatMap((id) => this.all.find((session) => session.id === id) ?? []);
    const ordered = [...new Set([...held, ...this.all])];
    const working = ordered.filter(isWorking);
    const due = working.filter(({ id }) => this.isDue(id));
    if (due.length === 0) return (working.length > 0 ? working : ordered).slice(0, 1);
    const isKnown = ({ id }: SessionView): boolean => standby?.hasRehearsed(id) ?? false;
    const newcomer = due.find((session) => !isKnown(session));
    return due.filter((session) => isKnown(session) || session === newcomer).slice(0, MOST_SESSIONS);
  }

  /** Leaves a session out for a while. Returns false if that would help no other session. */
  refuse(failure: SessionFailure): boolean {
    const { sessionId } = failure;
    this.refusals.delete(sessionId);
    if (!this.all.some((other) => other.id !== sessionId && isWorking(other) && this.isDue(other.id))) return false;
    const problem = isMomentary(failure) ? null : reportOf(failure);
    this.refusals.set(sessionId, { problem, retryAt: this.clock.now() + sessionRetryMs(failure) });
    return true;
  }

  accept(sessions: readonly SessionView[]): void {
    for (const { id } of sessions) this.refusals.delete(id);
  }

  /** Why a working session is left out, if it is. */
  problemOf(id: string, standby: StandbyRoster | undefined): ErrorReport | null {
    const isFull = standby?.sessionIds.length === MOST_SESSIONS && !standby.sessionIds.includes(id);
    return this.refusals.get(id)?.problem ?? (isFull ? TOO_MANY_SESSIONS : null);
  }

  /** How long until a session that was left out is tried again. */
  get nextRetryMs(): number {
    const waits = Array.from(this.refusals.values(), ({ retryAt }) => retryAt - this.clock.now());
    return Math.min(...waits.filter((waitMs) => waitMs > 0));
  }

  private isDue(id: string): boolean {
    return (this.refusals.get(id)?.retryAt ?? 0) <= this.clock.now();
  }
}
