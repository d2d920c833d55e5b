import { join } from 'node:path';
import type { Cut } from '../../../shared/manifest';
import { SESSION_PREFIX } from '../../agents/adapter';
import { HEADLESS_AGENTS } from '../../agents/headless';
import { type Capture, capture } from '../../git/capture';
import { type Checkpoint, readCheckpoint } from '../../git/checkpoint';
import { withCut } from '../../git/history-cut';
import { packCheckpoint } from '../../git/pack';
import { restoreRepos } from '../../git/restore';
import { tidyStore } from '../../git/store';
import { exists } from '../../system/files';
import { type Keeper, sessionPlace } from './keeper';

const CAPTURES_PER_TIDY = 20;

/** The sandbox's own checkpoints. */
export class Checkpointer {
  private base?: Checkpoint;
  private latest?: Capture;
  private captures = 0;

  constructor(private readonly keeper: Keeper) {}

  private async read(id: string): Promise<Checkpoint> {
    const held = [this.base, this.latest?.checkpoint].find((checkpoint) => checkpoint?.id === id);
    return held ?? readCheckpoint(this.latest?.store ?? this.keeper.store, id);
  }

  async capture(baseId: string, keep: readonly string[], cut: Cut = {}): Promise<string> {
    const { spec, layout, store } = this.keeper;
    const base = (this.base = await this.read(baseId));
    // An agent that deleted .git has still left files worth having.
    if (!(await exists(join(layout.repo, '.git', 'HEAD'))))
      await restoreRepos(store, layout.repo, withCut(base, cut), undefined, ['']);
    this.latest = await capture({
      root: layout.repo,
      store,
      limits: spec.limits,
      alsoTake: base.work.keys(),
      sideFiles: spec.sessionId ? await HEADLESS_AGENTS[spec.agent].files(sessionPlace(this.keeper)) : [],
      earlier: base,
      // The user's own files ride along unchanged, so that a checkpoint is enough to fill a fresh sandbox.
      carried: Object.keys(base.manifest.files).filter((name) => !name.startsWith(SESSION_PREFIX)),
      withStash: true,
    });
    const { id } = this.latest.checkpoint;
    if (++this.captures % CAPTURES_PER_TIDY === 0) await tidyStore(this.latest.store, [...keep, id]);
    return id;
  }

  async *pack(id: string, since: readonly string[], have: readonly string[], cut: Cut = {}): AsyncGenerator<Buffer> {
    const earlier = await Promise.all(since.map((other) => this.read(other)));
    yield* packCheckpoint(this.latest?.store ?? this.keeper.store, withCut(await this.read(id), cut), earlier, have);
  }
}
