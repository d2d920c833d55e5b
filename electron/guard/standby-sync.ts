import { hasCode } from '../../shared/model/errors';
import { branchName, type ShallowBoundary } from '../../shared/model/manifest';
import { STAYS_BEHIND_REASONS } from '../../shared/rules/file-kinds';
import type { Protection } from '../../shared/rules/protection';
import type { Checkpoint } from '../checkpoint/checkpoint';
import { packCheckpoint } from '../checkpoint/pack';
import { withShallowBoundary } from '../checkpoint/shallow-boundary';
import type { SessionsToMove } from '../engine/handoff/contents';
import { isShallow, sendHistoryOf } from '../engine/handoff/history';
import { byteCounter, sendPack, sendThroughCache } from '../engine/handoff/send-pack';
import { setupKeyOf } from '../engine/handoff/setup-key';
import type { HeldCheckpoint } from '../engine/handoff/standby';
import type { HostCaller } from '../hosts';
import { finishesWithin } from '../system/async';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { markStepReached } from '../system/steps';
import type { RepoWatch } from './repo-watch';
import type { StandbyCalls } from './standby-calls';

export interface SyncTarget {
  call: HostCaller;
  calls: StandbyCalls;
  id: string;
  /** What the standby's store has already. */
  held: HeldCheckpoint | undefined;
  /** The repo is large enough for the host's cache. */
  isWorthCaching: boolean;
  /** Where the history ends until the rest of it has arrived. */
  boundary: ShallowBoundary;
}

const MOST_ATTEMPTS = 3;
/** The system holds sleep back for only a few seconds. */
const LAST_SCAN_MS = 500;

/** Keeps a standby's files and conversations the same as the laptop's. It does nothing while nothing changes. */
export class StandbySync {
  /** The last checkpoint that the standby acknowledged, with the shallow boundary that it has there. */
  sent?: Checkpoint;
  /** When that checkpoint was taken. */
  sentAt = 0;
  private boundary: ShallowBoundary;
  private isSendingHistory = false;
  /** The checkpoint whose whole history has reached the standby's store. The next `send` lets its repo use that. */
  private arrivedHistory?: Checkpoint;
  private readonly closing = new AbortController();

  constructor(
    private readonly watch: RepoWatch,
    private readonly target: SyncTarget,
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {
    this.boundary = target.boundary;
  }

  get isBehind(): boolean {
    return (
      this.watch.isStale || this.watch.latest?.checkpoint.id !== this.sent?.id || this.arrivedHistory !== undefined
    );
  }

  get branch(): string | null {
    return branchName(this.watch.latest?.checkpoint.manifest.repos[0].branch ?? null);
  }

  /** The files that stay behind for looking like secrets or being large. The user may not have seen them in a preview. */
  get leftBehind(): Protection['staysBehind'] {
    const ofSetup = this.watch.withheldSetupFiles.map((path) => ({ path, reason: 'secret' as const }));
    return [...(this.watch.latest?.checkpoint.manifest.leftBehind ?? []), ...ofSetup]
      .filter(({ reason }) => reason === 'secret' || reason === 'large')
      .map(({ path, reason }) => ({ path, reason: STAYS_BEHIND_REASONS[reason] }));
  }

  setupKey(script: string): string {
    return setupKeyOf(script, this.sent?.work);
  }

  close(): void {
    this.watch.close();
    this.closing.abort();
  }

  setSessions(sessions: SessionsToMove): Promise<void> {
    return this.watch.setSessions(sessions);
  }

  /** The file watcher is only a hint, so the disk is scanned before the standby is armed, and while the agent works. */
  async setWorking(isWorking: boolean, isArming: boolean): Promise<void> {
    this.watch.setScanning(isWorking);
    if (isArming && this.sent) await this.watch.scan();
  }

  /** A checkpoint borrows the repo's objects, which the user's `git gc` may delete at any moment. It is then retaken. */
  async send(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.sendLatest();
      } catch (error) {
        if (attempt === MOST_ATTEMPTS || !hasCode(error, 'git_failed', 'bad_checkpoint')) throw error;
        logIgnored(`send a checkpoint to ${this.target.id}`)(error);
        this.watch.forgetChanges();
      }
    }
  }

  private async sendLatest(): Promise<void> {
    const { call, calls, id, held, isWorthCaching } = this.target;
    const takenAt = this.clock.now();
    markStepReached('guard', 'checkpoint begun');
    const { checkpoint: whole, store } = await this.watch.capture();
    const { arrivedHistory } = this;
    const boundary = arrivedHistory ? {} : this.boundary;
    const checkpoint = withShallowBoundary(whole, boundary);
    const next = { checkpoint: checkpoint.id, cut: boundary };
    const last = this.sent ?? (held && withShallowBoundary(held.checkpoint, held.cut));
    const since = [last, arrivedHistory].filter((earlier) => earlier !== undefined);
    if (!last && isWorthCaching) {
      const target = { call, id, store, counted: byteCounter({}) };
      await sendThroughCache(target, whole, { cut: boundary, since }, ({ packs, input, signal }) =>
        calls.refresh({ ...next, packs }, input, signal),
      );
    } else if (checkpoint.id !== this.sent?.id || arrivedHistory) {
      const earlier = held && !this.sent ? { checkpoint: held.checkpoint.id, cut: held.cut } : undefined;
      await sendPack(store, checkpoint, since, {}, (input, isAgainstSince) =>
        calls.refresh({ ...next, held: isAgainstSince ? earlier : undefined }, input),
      );
    }
    this.sent = checkpoint;
    this.sentAt = takenAt;
    this.boundary = boundary;
    if (arrivedHistory) this.arrivedHistory = undefined;
    markStepReached('guard', 'checkpoint acknowledged');
    await this.watch.tidy(checkpoint.id);
  }

  /** Runs in the background, since the standby can take over without the history. After a failure, call it again. */
  startSendingHistory(): void {
    const { latest } = this.watch;
    if (!isShallow(this.boundary) || this.isSendingHistory || this.arrivedHistory) return;
    if (!latest || latest.checkpoint.id !== this.sent?.id) return;
    const { checkpoint, store } = latest;
    const { call, id } = this.target;
    this.isSendingHistory = true;
    sendHistoryOf(call, id, store, checkpoint, this.boundary, { signal: this.closing.signal }).then(
      () => {
        this.isSendingHistory = false;
        this.arrivedHistory = checkpoint;
        this.onChange();
      },
      (error: unknown) => {
        this.isSendingHistory = false;
        logIgnored(`send the history to ${id}`)(error);
      },
    );
  }

  /** The changes that travel with "go". If they can't be packed, the standby starts from the checkpoint that it has. */
  async *lastDelta(): AsyncGenerator<Buffer> {
    const { sent, boundary } = this;
    if (!sent) return;
    await finishesWithin(this.watch.scan(), LAST_SCAN_MS, this.clock);
    if (!this.isBehind) return;
    try {
      const { checkpoint, store } = await this.watch.capture(true);
      if (checkpoint.id === sent.id) return;
      yield Buffer.from(`${checkpoint.id}\n`);
      yield* packCheckpoint(store, withShallowBoundary(checkpoint, boundary), [sent]);
    } catch (error) {
      logIgnored(`pack the last changes for ${this.target.id}`)(error);
    }
  }
}
