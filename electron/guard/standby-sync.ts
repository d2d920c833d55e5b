import { createHash } from 'node:crypto';
import { hasCode } from '../../shared/model/errors';
import { branchName, type ShallowBoundary } from '../../shared/model/manifest';
import { STAYS_BEHIND_REASONS } from '../../shared/rules/file-kinds';
import type { Protection } from '../../shared/rules/protection';
import { LOCKFILES } from '../../shared/rules/setup-command';
import type { Checkpoint } from '../checkpoint/checkpoint';
import { withCut } from '../checkpoint/history-cut';
import { packCheckpoint } from '../checkpoint/pack';
import { isCut, sendHistoryOf } from '../engine/handoff/history';
import { sendPack } from '../engine/handoff/standby';
import { reached } from '../engine/steps';
import type { HostCaller } from '../hosts/connections';
import { finishesWithin } from '../system/async';
import type { RepoWatch } from './repo-watch';

export interface SyncTarget {
  call: HostCaller;
  id: string;
  /** What the standby's store has already, with its history cut off as it is there. */
  holds: Checkpoint | undefined;
  /** Where the history is to be cut off until the rest of it has arrived. */
  cut: ShallowBoundary;
}

const MOST_ATTEMPTS = 3;
/** The system holds sleep back for only a few seconds. */
const LAST_SCAN_MS = 500;

/** Keeps a standby's files and conversation level with the laptop's. It does nothing while nothing changes. */
export class StandbySync {
  /** The last checkpoint that the standby acknowledged, as it has it, and when that was taken. */
  sent?: Checkpoint;
  sentAt = 0;
  private cut: ShallowBoundary;
  private history?: Checkpoint | 'under way';
  private readonly closing = new AbortController();

  constructor(
    private readonly watch: RepoWatch,
    private readonly target: SyncTarget,
    private readonly onChange: () => void,
  ) {
    this.cut = target.cut;
  }

  get isBehind(): boolean {
    return this.watch.isStale || this.watch.latest?.checkpoint.id !== this.sent?.id || typeof this.history === 'object';
  }

  get branch(): string | null {
    return branchName(this.watch.latest?.checkpoint.manifest.repos[0].branch ?? null);
  }

  /** What has come to stay behind, which the user has seen in no preview. */
  get flagged(): Protection['staysBehind'] {
    return (this.watch.latest?.checkpoint.manifest.leftBehind ?? [])
      .filter(({ reason }) => reason === 'secret' || reason === 'large')
      .map(({ path, reason }) => ({ path, reason: STAYS_BEHIND_REASONS[reason] }));
  }

  /** Changes when running the set-up command again would give another result. */
  setupKey(script: string): string {
    const oids = LOCKFILES.map((name) => this.sent?.work.get(name)?.oid);
    return createHash('sha256')
      .update(JSON.stringify([script, oids]))
      .digest('hex');
  }

  close(): void {
    this.watch.close();
    this.closing.abort();
  }

  /** The watcher is only a hint, so the disk is looked at before the standby is armed, and again and again after that. */
  async setWorking(isWorking: boolean, isArming: boolean): Promise<void> {
    this.watch.setScanning(isWorking);
    if (isArming && this.sent) await this.watch.scan();
  }

  /** A checkpoint borrows the repo's objects, which the user's `git gc` may take at any moment. It is then taken anew. */
  async send(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.sendLatest();
      } catch (error) {
        if (attempt === MOST_ATTEMPTS || !hasCode(error, 'git_failed', 'bad_checkpoint')) throw error;
        this.watch.forgetChanges();
      }
    }
  }

  private async sendLatest(): Promise<void> {
    const { call, id, holds } = this.target;
    const takenAt = Date.now();
    reached('guard', 'checkpoint begun');
    const { checkpoint: whole, store } = await this.watch.capture();
    const arrived = typeof this.history === 'object' ? this.history : undefined;
    const cut = arrived ? {} : this.cut;
    const checkpoint = withCut(whole, cut);
    const since = [this.sent ?? holds, arrived].filter((held) => held !== undefined);
    if (checkpoint.id !== this.sent?.id || arrived)
      await sendPack(store, checkpoint, since, {}, (input) =>
        call('refresh', { id, checkpoint: checkpoint.id, cut }, { input }),
      );
    [this.sent, this.sentAt, this.cut] = [checkpoint, takenAt, cut];
    if (arrived) this.history = undefined;
    reached('guard', 'checkpoint acknowledged');
    await this.watch.tidy(checkpoint.id);
  }

  /** In the background: the standby can take over without it. One that fails is begun again by the next call. */
  followWithHistory(): void {
    const { latest } = this.watch;
    if (!isCut(this.cut) || this.history || !latest || latest.checkpoint.id !== this.sent?.id) return;
    const { checkpoint, store } = latest;
    this.history = 'under way';
    sendHistoryOf(this.target.call, this.target.id, store, checkpoint, this.cut, { signal: this.closing.signal }).then(
      () => ((this.history = checkpoint), this.onChange()),
      () => (this.history = undefined),
    );
  }

  /** What goes with "go". If it can't be made, the standby starts from what it has. */
  async *lastDelta(): AsyncGenerator<Buffer> {
    const { sent, cut } = this;
    if (!sent) return;
    await finishesWithin(this.watch.scan(), LAST_SCAN_MS);
    if (!this.isBehind) return;
    try {
      const { checkpoint, store } = await this.watch.capture(true);
      if (checkpoint.id === sent.id) return;
      yield Buffer.from(`${checkpoint.id}\n`);
      yield* packCheckpoint(store, withCut(checkpoint, cut), [sent]);
    } catch {
      return;
    }
  }
}
