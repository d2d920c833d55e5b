import type { Limits } from '../../../shared/model/spec';
import type { ReceivedCheckpoint } from '../../../shared/protocol/calls';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { receiveCheckpoint } from '../../checkpoint/pack';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import type { Store } from '../../checkpoint/store';
import { acceptGrowth, compactChain } from '../../checkpoint/store-size';
import { SerialQueue } from '../../system/async';
import type { Bytes } from '../../system/run';

const REMEMBERED = 3;

/** The laptop's checkpoints in the sandbox's store. A standby gets thousands, and keeps the first and the last two. */
export class ReceivedCheckpoints {
  private recent: Checkpoint[] = [];
  /** Everything in `baseline` is in packs that are left alone. `packs` are the packs that came after it, which get compacted. */
  private baseline?: Checkpoint;
  private packs: string[] = [];
  private readonly compacting = new SerialQueue();

  constructor(
    private readonly store: Store,
    private readonly limits: Limits,
  ) {}

  async read({ checkpoint: id, cut }: ReceivedCheckpoint): Promise<Checkpoint> {
    return withShallowBoundary(
      this.recent.find((known) => known.id === id) ?? (await readCheckpoint(this.store, id)),
      cut,
    );
  }

  /** `onArrival` is called once every byte is here and has been verified by its hash, which is all that the laptop waits for. */
  async receive(
    next: ReceivedCheckpoint,
    previous: ReceivedCheckpoint | null,
    pack: Bytes,
    onArrival?: () => void,
  ): Promise<void> {
    const { store, limits } = this;
    const since = previous ? [await this.read(previous)] : [];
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
        this.baseline = whole;
        this.packs = [];
        return;
      }
      this.baseline ??= since[0];
      this.packs.push(name);
      if (this.baseline) this.packs = await compactChain(store, this.packs, [...since, whole], this.baseline);
    });
  }
}
