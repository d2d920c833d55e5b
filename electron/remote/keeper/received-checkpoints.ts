import type { CachedPack } from '../../../shared/model/cached-pack';
import type { Limits } from '../../../shared/model/spec';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import { receiveCachedPack } from '../../checkpoint/cached-packs';
import {
  type Checkpoint,
  type CheckpointSummary,
  readCheckpoint,
  readCheckpointAfter,
} from '../../checkpoint/checkpoint';
import { receiveCheckpoint } from '../../checkpoint/pack';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import type { Store } from '../../checkpoint/store';
import { acceptGrowth, compactChain } from '../../checkpoint/store-size';
import { SerialQueue } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Bytes } from '../../system/run';

const REMEMBERED = 3;

/** The laptop's checkpoints in the sandbox's store. A standby gets thousands, and keeps the first and the last two. */
export class ReceivedCheckpoints {
  private recent: Checkpoint[] = [];
  /** Everything in `baseline` is in packs that are left alone. `packs` are the packs that came after it, which get compacted. */
  private baseline?: CheckpointSummary;
  private packs: string[] = [];
  private readonly compacting = new SerialQueue();

  constructor(
    private readonly store: Store,
    private readonly limits: Limits,
  ) {}

  async read({ checkpoint: id, cut }: ReceivedCheckpoint): Promise<Checkpoint> {
    return withShallowBoundary(await this.readNear(id, this.recent.at(-1)), cut);
  }

  /** Reads only what differs from `near`, if that is given. */
  async readNear(id: string, near: Checkpoint | undefined): Promise<Checkpoint> {
    const known = this.recent.find((checkpoint) => checkpoint.id === id);
    return known ?? (near ? readCheckpointAfter(this.store, id, near) : readCheckpoint(this.store, id));
  }

  /** Once the agent works, only its base is needed in memory. */
  async readAndForgetOthers(id: string): Promise<Checkpoint> {
    const checkpoint = await this.readNear(id, this.recent.at(-1));
    this.recent = [checkpoint];
    return checkpoint;
  }

  /** The sandbox may have damaged its store since. The pack is then verified without it. */
  private async readHeld(held: ReceivedCheckpoint | undefined): Promise<Checkpoint[]> {
    const checkpoint =
      held && (await this.readNear(held.checkpoint, undefined).catch(logIgnored('read the last handoff’s checkpoint')));
    if (!checkpoint) return [];
    this.recent = [checkpoint];
    return [withShallowBoundary(checkpoint, held.cut)];
  }

  /** Stores one of the host's cached packs. */
  addPack(kind: CachedPack['kind'], bytes: Bytes): Promise<void> {
    return receiveCachedPack(this.store, kind, bytes, this.limits);
  }

  /** `onArrival` is called once every byte is here and has been verified by its hash, which is all that the laptop waits for. */
  async receive(
    next: ReceivedCheckpoint,
    previous: ReceivedCheckpoint | null,
    pack: Bytes,
    { held, onArrival }: { held?: ReceivedCheckpoint; onArrival?: () => void } = {},
  ): Promise<void> {
    const { store, limits } = this;
    const since = previous ? [await this.read(previous)] : await this.readHeld(held);
    let name = '';
    const onPack = (stored: string): void => {
      name = stored;
      onArrival?.();
    };
    const checkpoint = await receiveCheckpoint(store, {
      id: next.checkpoint,
      boundary: next.cut,
      pack,
      since,
      isSinceVerified: previous ? previous.checkpoint !== next.checkpoint : false,
      limits,
      hostile: false,
      onPack,
    });
    this.recent = [...this.recent, checkpoint].slice(-REMEMBERED);
    await this.compacting.run(async () => {
      const whole = withShallowBoundary(checkpoint, next.cut);
      // A second pack for the same checkpoint holds the repo's history, which is too large ever to repack.
      if (previous?.checkpoint === next.checkpoint) await acceptGrowth(store);
      if (!previous || previous.checkpoint === next.checkpoint) {
        this.baseline = { id: whole.id, manifest: whole.manifest };
        this.packs = [];
        return;
      }
      this.baseline ??= since[0];
      this.packs.push(name);
      if (this.baseline) this.packs = await compactChain(store, this.packs, [...since, whole], this.baseline);
    });
  }
}
