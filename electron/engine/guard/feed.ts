import { createHash } from 'node:crypto';

import { LidhopError } from '../../../shared/errors';
import { STAYS_BEHIND_REASONS } from '../../../shared/file-kinds';
import { branchName } from '../../../shared/manifest';
import type { Protection } from '../../../shared/protection';
import { LOCKFILES } from '../../../shared/setup-command';
import { SESSION_PREFIX } from '../../agents/adapter';
import type { Capture } from '../../git/capture';
import type { Checkpoint } from '../../git/checkpoint';
import { git } from '../../git/command';
import { packCheckpoint } from '../../git/pack';
import { tidyStore } from '../../git/store';
import { Serial } from '../../system/async';
import { relativeInside } from '../../system/files';
import { PathWatch, watchTrees } from '../../system/folder-watch';
import { captureCargo, type Cargo, sideFilesOf } from '../handoff/cargo';
import { sendPack } from '../handoff/standby';
import type { HostCaller } from '../links';
import { SecretFilter } from './secret-filter';

const CAPTURES_PER_TIDY = 25;
const MOST_ATTEMPTS = 4;

/** Keeps a standby's files and conversation level with the laptop's. It does nothing while nothing changes. */
export class Feed {
  /** The last checkpoint that the standby acknowledged, and when it was taken. */
  sent?: Checkpoint;
  sentAt = 0;
  private latest?: Capture;
  private isStale = true;
  private captures = 0;
  private readonly capturing = new Serial();
  private readonly secrets: SecretFilter;
  private readonly cargo: Cargo;
  private readonly sessionWatch: PathWatch;
  private stopWatching?: () => void;

  constructor(
    cargo: Cargo,
    seenSecrets: readonly string[],
    private readonly onChange: () => void,
  ) {
    const { selection, repo } = cargo;
    this.secrets = new SecretFilter(repo.root, [...seenSecrets, ...selection.alsoTake]);
    const leave: typeof selection.leave = (file) => selection.leave(file) ?? this.secrets.reasonFor(file.path);
    this.cargo = { ...cargo, selection: { ...selection, leave } };
    this.sessionWatch = new PathWatch(this.changed);
  }

  private readonly changed = (): void => {
    this.isStale = true;
    this.onChange();
  };

  get isBehind(): boolean {
    return this.isStale || this.latest?.checkpoint.id !== this.sent?.id;
  }

  get branch(): string | null {
    return branchName(this.latest?.checkpoint.manifest.repos[0].branch ?? null);
  }

  /** What has come to stay behind, which the user has seen in no preview. */
  get flagged(): Protection['staysBehind'] {
    return (this.latest?.checkpoint.manifest.leftBehind ?? [])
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

  async watch(): Promise<void> {
    const { repo, selection } = this.cargo;
    const gitFolder = await git({ cwd: repo.root }, ['rev-parse', '--absolute-git-dir']);
    const isTaken = (folder: string): boolean => selection.alsoTake.some((path) => path.startsWith(folder));
    const skipped = selection.ignored.filter((path) => !isTaken(path)).map((path) => path.replace(/\/$/, ''));
    const isLinked = relativeInside(repo.root, gitFolder) === null;
    this.stopWatching = await watchTrees(
      isLinked ? [repo.root, gitFolder] : [repo.root],
      ['.git/objects', ...skipped],
      this.changed,
    );
  }

  close(): void {
    this.stopWatching?.();
    this.sessionWatch.keep([]);
  }

  private capture(): Promise<Capture> {
    return this.capturing.run(async () => {
      if (this.latest && !this.isStale) return this.latest;
      this.isStale = false;
      try {
        return (this.latest = await this.captureWithoutSecrets());
      } catch (error) {
        this.isStale = true;
        throw error;
      }
    });
  }

  private async captureWithoutSecrets(): Promise<Capture> {
    const sideFiles = await sideFilesOf(this.cargo);
    this.sessionWatch.keep(
      sideFiles.flatMap(({ name, path }) => (name.startsWith(SESSION_PREFIX) && name.endsWith('.jsonl') ? path : [])),
    );
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const capture = await captureCargo(this.cargo, sideFiles, this.latest?.checkpoint);
      if (await this.secrets.approves(capture)) return capture;
    }
    throw new LidhopError(
      'busy',
      'Files that look like secrets keep appearing in the repo.',
      'Add them to .gitignore.',
    );
  }

  /** `held` is what the standby has, where that is not what this feed last sent. */
  async send(call: HostCaller, id: string, held = this.sent): Promise<void> {
    const takenAt = Date.now();
    const { checkpoint, store } = await this.capture();
    if (checkpoint.id !== held?.id)
      await sendPack(store, checkpoint, held ? [held] : [], {}, (input) =>
        call('refresh', { id, checkpoint: checkpoint.id }, { input }),
      );
    [this.sent, this.sentAt] = [checkpoint, takenAt];
    if (++this.captures % CAPTURES_PER_TIDY === 0)
      await this.capturing.run(() =>
        tidyStore(store, [checkpoint.id, this.latest?.checkpoint.id ?? checkpoint.id], '1.minute.ago'),
      );
  }

  /** What goes with "go". If it can't be made, the standby starts from what it has. */
  async *lastDelta(): AsyncGenerator<Buffer> {
    const { sent } = this;
    if (!sent || !this.isBehind) return;
    try {
      const { checkpoint, store } = await this.capture();
      if (checkpoint.id === sent.id) return;
      yield Buffer.from(`${checkpoint.id}\n`);
      yield* packCheckpoint(store, checkpoint, [sent]);
    } catch {
      return;
    }
  }
}
