import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import type { Leftovers } from '../../../shared/model/leftovers';
import type { ShallowBoundary } from '../../../shared/model/manifest';
import { isOnPlan, type PlanTokens } from '../../../shared/model/payment';
import { type ChangedFiles, changedFilesBetween } from '../../../shared/model/tree';
import { belongsToSession } from '../../agents/later-sessions';
import { type Capture, capture } from '../../checkpoint/capture';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { keepOutsideWorktrees } from '../../checkpoint/outside-worktrees';
import { packCheckpoint } from '../../checkpoint/pack';
import { readRepo } from '../../checkpoint/read-repo';
import { restoreRepos } from '../../checkpoint/restore';
import { Salvager } from '../../checkpoint/salvage';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import { withScratch } from '../../checkpoint/store';
import { TidySchedule, tidyStore } from '../../checkpoint/store-size';
import { logIgnored } from '../../system/debug-log';
import { exists, relativeInside } from '../../system/files';
import { readExtraFolders } from './extra-folders';
import { innerWorktrees, lastFillFile } from './fill';
import { commonGitFolder, type Keeper, mainGitFolder } from './keeper';
import { placedLaptopFiles } from './laptop-files';
import { findLeftovers, isWorthTaking, newIgnoredPaths, workBeganAt } from './leftovers';
import { PlanMeter } from './plan';
import { currentSessions, sessionFiles } from './sessions';

const CAPTURES_PER_TIDY = 20;

export interface CaptureRequest {
  base: string;
  cut: ShallowBoundary;
  /** Earlier checkpoints that the next pack builds on. */
  keep: readonly string[];
  salvage: boolean;
}

interface Captured {
  id: string;
  leftovers: Leftovers;
  changedFiles: ChangedFiles;
  planTokens?: PlanTokens;
}

/** The sandbox's own checkpoints. */
export class Checkpointer {
  private base?: Checkpoint;
  private latest?: Capture;
  private planMeter?: PlanMeter;
  private readonly tidying = new TidySchedule(CAPTURES_PER_TIDY);

  constructor(private readonly keeper: Keeper) {}

  private async read(id: string): Promise<Checkpoint> {
    const held = [this.base, this.latest?.checkpoint].find((checkpoint) => checkpoint?.id === id);
    return held ?? readCheckpoint(this.latest?.store ?? this.keeper.store, id);
  }

  private async captureWith(base: Checkpoint, salvager?: Salvager): Promise<{ latest: Capture; leftovers: Leftovers }> {
    const { keeper } = this;
    const { spec, layout, store } = keeper;
    const root = layout.repo;
    const since = await workBeganAt(keeper, lastFillFile(keeper));
    const worktrees = await keepOutsideWorktrees(store, root, await commonGitFolder(keeper));
    const laptopFiles = placedLaptopFiles(keeper, base);
    const alsoIgnore = laptopFiles.flatMap((path) => relativeInside(root, path) ?? []);
    const extra = await readExtraFolders(keeper, base, laptopFiles);
    let ignored: string[] = [];
    const latest = await capture({
      root,
      store,
      limits: spec.limits,
      read: (path) => salvager?.read(path) ?? readRepo(root, path, { isSandbox: true, mostFiles: spec.limits.files }),
      alsoRepos: [...base.manifest.repos.map(({ path }) => path), ...(await innerWorktrees(keeper))],
      alsoTake: base.work.keys(),
      alsoIgnore,
      async findMore(repos) {
        ignored = (await newIgnoredPaths(root, repos, since)).filter((path) => !alsoIgnore.includes(path));
        return ignored.filter(isWorthTaking);
      },
      extraFolders: extra.extraFolders,
      lastReadable: base.work,
      sideFiles: await sessionFiles(keeper),
      ...(await currentSessions(keeper)),
      earlier: base,
      // The user's own files stay in the checkpoint unchanged, so that a checkpoint is enough to fill a fresh sandbox.
      carried: Object.keys(base.manifest.files).filter((name) => !belongsToSession(spec.agent, name)),
    });
    const damaged = salvager?.damaged ?? [];
    return {
      latest,
      leftovers: await findLeftovers(keeper, {
        capture: latest,
        damaged,
        ignored: [...ignored, ...extra.ignored],
        worktrees,
        laptopFiles,
        since,
      }),
    };
  }

  async capture({ base: baseId, cut, keep, salvage }: CaptureRequest): Promise<Captured> {
    const { keeper } = this;
    const { spec, layout, store } = keeper;
    const base = await this.read(baseId);
    if (isOnPlan(spec) && base !== this.base) this.planMeter = new PlanMeter(keeper, base.manifest.files);
    this.base = base;
    // An agent that deleted .git has still left files worth having.
    if (!(await exists(join(layout.repo, '.git'))))
      await restoreRepos(store, layout.repo, withShallowBoundary(base, cut), {
        only: [''],
        mainGitFolder: mainGitFolder(keeper),
      });
    const salvaging = (): ReturnType<typeof this.captureWith> =>
      withScratch(store, (scratch) =>
        this.captureWith(
          base,
          new Salvager(store, layout.repo, withShallowBoundary(base, cut), scratch, spec.limits.files),
        ),
      );
    const { latest, leftovers } = await (salvage
      ? salvaging()
      : this.captureWith(base).catch((error: unknown) => {
          if (!hasCode(error, 'git_failed', 'EACCES')) throw error;
          return salvaging();
        }));
    this.latest = latest;
    const { id } = latest.checkpoint;
    if (this.tidying.isDueAfter(latest)) await tidyStore(latest.store, [...keep, id]);
    const planTokens = await this.planMeter
      ?.count(await sessionFiles(keeper))
      .catch(logIgnored('count the plan’s tokens'));
    return { id, leftovers, planTokens, changedFiles: changedFilesBetween(base.work, latest.checkpoint.work) };
  }

  async *pack(
    id: string,
    since: readonly string[],
    have: readonly string[],
    cut: ShallowBoundary = {},
  ): AsyncGenerator<Buffer> {
    const earlier = await Promise.all(since.map((other) => this.read(other)));
    yield* packCheckpoint(
      this.latest?.store ?? this.keeper.store,
      withShallowBoundary(await this.read(id), cut),
      earlier,
      have,
    );
  }
}
