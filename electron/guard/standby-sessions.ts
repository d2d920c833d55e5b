import { isDeepStrictEqual } from 'node:util';
import type { AgentName } from '../../shared/model/agents';
import { errorFrom, LidhopError } from '../../shared/model/errors';
import { movedSessions } from '../../shared/model/spec';
import type { WardenState } from '../../shared/model/warden-state';
import { SECOND } from '../../shared/text/quantities';
import type { SessionsToMove, SessionToMove } from '../engine/handoff/contents';
import { pollUntil } from '../system/async';
import type { Clock } from '../system/clock';
import type { Lease } from './lease';
import type { StandbySync } from './standby-sync';

const DISARM_TIMEOUT_MS = 2 * SECOND;
const DISARM_POLL_MS = 10;

export const idsOf = (sessions: SessionsToMove): string[] => sessions.map(({ place }) => place.id);

const filesOf = (sessions: SessionsToMove): unknown[] =>
  sessions.map(({ place, setup }) => [place.id, setup?.files, setup?.extraFolders]);

/** What must be in the sandbox for a session's set-up to work. */
const needsOf = ({ setup }: SessionToMove): unknown =>
  setup && [
    setup.fileRoots,
    setup.extraFolders,
    setup.secrets,
    new Set(setup.programs.flatMap(({ program, isRule }) => (isRule ? program : []))),
  ];

const unsettled = (): LidhopError => new LidhopError('busy', 'The standby has not answered yet.');

/**
 * Changes which sessions a standby has, in an order that is safe wherever it is cut off. Whenever the standby could take
 * over, the claim on disk names every session that its spec may name, and its checkpoint has their files.
 */
export class StandbySessions {
  /** The sessions that the warden's spec is sure to name. */
  private acknowledged: readonly string[] = [];
  /** A change has had no answer, so the spec may name more. */
  private isInDoubt = true;

  constructor(
    /** The sessions whose files are in the checkpoints. */
    public list: SessionsToMove,
    private readonly lease: Lease,
    private readonly sync: StandbySync,
    private readonly clock: Clock,
  ) {}

  get ids(): string[] {
    return idsOf(this.list);
  }

  are(ids: readonly string[]): boolean {
    return !this.isInDoubt && ids.join() === this.acknowledged.join();
  }

  hasAgent(name: AgentName): boolean {
    return this.list.some(({ agent }) => agent === name);
  }

  has(id: string): boolean {
    return this.acknowledged.includes(id);
  }

  /**
   * The first session's files have their own place in a checkpoint, so no checkpoint suits both an old first session and
   * a new one. And a standby that has stopped takes no files until it has been told its sessions.
   */
  canChangeWhileArmed([first]: SessionsToMove): boolean {
    return first.place.id === this.list[0].place.id && this.lease.state?.state === 'standby';
  }

  /**
   * Whether a session's set-up has come to need other files, secrets or programs. A takeover before those are known to be
   * there could run without a rule.
   */
  hasOtherNeeds(sessions: SessionsToMove): boolean {
    return sessions.some((session, position) => {
      const earlier = this.list.findIndex(({ place }) => place.id === session.place.id);
      // The repo's own part of the set-up goes with whichever session is first.
      const isComparable = earlier >= 0 && (earlier === 0) === (position === 0);
      return isComparable && !isDeepStrictEqual(needsOf(session), needsOf(this.list[earlier] ?? session));
    });
  }

  async disarm(): Promise<void> {
    const { lease } = this;
    if (lease.isReleased) return;
    // With no link, a standby that stays armed still protects the sessions that it has.
    if (lease.failure) throw errorFrom(lease.failure);
    lease.setArmed(false);
    if (!(await pollUntil(() => lease.isReleased, DISARM_TIMEOUT_MS, DISARM_POLL_MS, this.clock))) throw unsettled();
  }

  /** `tell` sends the warden the sessions. Unless it `staysReady`, the standby is disarmed until it has their files. */
  async change(wanted: SessionsToMove, staysReady: boolean, tell: () => Promise<WardenState>): Promise<WardenState> {
    const { lease } = this;
    const ids = idsOf(wanted);
    if (!this.are(ids)) {
      if (staysReady) await this.makeRoomFor(wanted);
      this.acknowledged = this.acknowledged.filter((id) => ids.includes(id));
      this.isInDoubt = true;
    }
    const state = await tell();
    const told = movedSessions(state.spec);
    const isAsSent = wanted.every(
      ({ agent, place }, position) => told[position]?.agent === agent && told[position].sessionId === place.id,
    );
    if (!isAsSent || told.length !== wanted.length)
      throw new LidhopError('warden_outdated', 'An earlier release started the standby.');
    lease.setSessions(ids);
    await this.setFiles(wanted);
    this.acknowledged = ids;
    this.isInDoubt = false;
    return state;
  }

  private async makeRoomFor(wanted: SessionsToMove): Promise<void> {
    const { lease } = this;
    const { ids } = this;
    await this.setFiles([...this.list, ...wanted.filter(({ place }) => !ids.includes(place.id))]);
    if (idsOf(wanted).every((id) => this.has(id))) return;
    await this.sync.send();
    // A "go" may be on its way with files that lack the new session, which would also be held for nothing.
    if (lease.holdsAgent) throw unsettled();
    lease.setSessions([...new Set([...lease.sessionIds, ...idsOf(wanted)])]);
  }

  private async setFiles(sessions: SessionsToMove): Promise<void> {
    if (!isDeepStrictEqual(filesOf(sessions), filesOf(this.list))) await this.sync.setSessions(sessions);
    this.list = sessions;
  }
}
