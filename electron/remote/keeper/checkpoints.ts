import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import type { Leftovers } from '../../../shared/model/leftovers';
import type { ShallowBoundary } from '../../../shared/model/manifest';
import { isOnPlan, type PlanTokens } from '../../../shared/model/payment';
import { type ChangedFiles, changedFilesBetween } from '../../../shared/model/tree';
import { belongsToSession } from '../../agents/later-sessions';
import { type Capture, capture, type CaptureOptions } from '../../checkpoint/capture';
import { type Checkpoint, type CheckpointSummary, readSummary } from '../../checkpoint/checkpoint';
import { keepOutsideWorktrees } from '../../checkpoint/outside-worktrees';
import { packCheckpoint } from '../../checkpoint/pack';
import { readRepo } from '../../checkpoint/read-repo';
import { restoreRepos } from '../../checkpoint/restore';
import { Salvager } from '../../checkpoint/salvage';
import { withShallowBoundary } from '../../checkpoint/shallow-boundary';
import { type Store, withScratch } from '../../checkpoint/store';
import { TidySchedule, tidyStore } from '../../checkpoint/store-size';
import { logIgnored } from '../../system/debug-log';
import { exists, relativeInside } from '../../system/files';
import { readExtraFolders } from './extra-folders';
import { innerWorktrees, lastFillFile } from './fill';
import { commonGitFolder, type Keeper, mainGitFolder } from './keeper';
import { placedLaptopFiles } from './laptop-files';
import { findLeftovers, isWorthTaking, newIgnoredPaths, workBeganAt } from './leftovers';
import { PlanMeter } from './plan';
import { QuickCheckpoints } from './quick-checkpoints';
import { currentSessions, sessionFiles } from './sessions';

const CAPTURES_PER_TIDY = 20;

export interface CaptureRequest {
  base: string;
  cut: ShallowBoundary;
  /** Earlier checkpoints that the next pack builds on. */
  keep: readonly string[];
  salvage: boolean;
  /** A whole one follows soon, so this one may rely on the system's file events. */
  mayBeQuick?: boolean;
}

interface Captured {
  id: string;
  leftovers: Leftovers;
  changedFiles: ChangedFiles;
  planTokens?: PlanTokens;
}

interface CaptureResult {
  latest: Capture;
  leftovers: Leftovers;
}

/** The sandbox's own checkpoints. */
export class Checkpointer {
  private base?: Checkpoint;
  /** The last two checkpoints, and the store that can read them. Their lists of files would take too much memory. */
  private recent: CheckpointSummary[] = [];
  private store: Store;
  private planMeter?: PlanMeter;
  private readonly tidying = new TidySchedule(CAPTURES_PER_TIDY);

  private readonly quick: QuickCheckpoints;
  /** Those of the last whole capture. Undefined unless that found git's files whole. */
  private leftovers?: Leftovers;

  constructor(private readonly keeper: Keeper) {
    this.store = keeper.store;
    this.quick = new QuickCheckpoints(keeper.layout.repo);
  }

  /** What a quick capture and a whole one share. */
  private async optionsAfter(base: Checkpoint): Promise<CaptureOptions & { alsoIgnore: string[] }> {
    const { keeper } = this;
    const { spec, layout, store } = keeper;
    return {
      root: layout.repo,
      store,
      limits: spec.limits,
      alsoTake: base.work.keys(),
      alsoIgnore: placedLaptopFiles(keeper, base).flatMap((path) => relativeInside(layout.repo, path) ?? []),
      lastReadable: base.work,
      sideFiles: await sessionFiles(keeper),
      ...(await currentSessions(keeper)),
      earlier: base,
      // The user's own files stay in the checkpoint unchanged, so that a checkpoint is enough to fill a fresh sandbox.
      carried: Object.keys(base.manifest.files).filter((name) => !belongsToSession(spec.agent, name)),
    };
  }

  private async captureQuickly(base: Checkpoint): Promise<CaptureResult | undefined> {
    const { leftovers } = this;
    if (!leftovers || base !== this.base) return undefined;
    const latest = await this.quick
      .capture(await this.optionsAfter(base))
      .catch(logIgnored('capture only the changed files'));
    return latest && { latest, leftovers };
  }

  private async captureWith(base: Checkpoint, salvager?: Salvager): Promise<CaptureResult> {
    const { keeper } = this;
    const { spec, layout, store } = keeper;
    const root = layout.repo;
    const since = await workBeganAt(keeper, lastFillFile(keeper));
    const worktrees = await keepOutsideWorktrees(store, root, await commonGitFolder(keeper));
    const laptopFiles = placedLaptopFiles(keeper, base);
    const extra = await readExtraFolders(keeper, base, laptopFiles);
    let ignored: string[] = [];
    const shared = await this.optionsAfter(base);
    const options: CaptureOptions = {
      ...shared,
      read: (path) => salvager?.read(path) ?? readRepo(root, path, { isSandbox: true, mostFiles: spec.limits.files }),
      alsoRepos: [...base.manifest.repos.map(({ path }) => path), ...(await innerWorktrees(keeper))],
      async findMore(repos) {
        ignored = (await newIgnoredPaths(root, repos, since)).filter((path) => !shared.alsoIgnore.includes(path));
        return ignored.filter(isWorthTaking);
      },
      extraFolders: extra.extraFolders,
    };
    const latest = await this.quick.afterWhole(() => capture(options));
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

  private async captureWhole(base: Checkpoint, { cut, salvage }: CaptureRequest): Promise<CaptureResult> {
    const { keeper } = this;
    const { spec, layout, store } = keeper;
    this.leftovers = undefined;
    // An agent that deleted .git has still left files worth having.
    if (!(await exists(join(layout.repo, '.git'))))
      await restoreRepos(store, layout.repo, withShallowBoundary(base, cut), {
        only: [''],
        mainGitFolder: mainGitFolder(keeper),
      });
    const salvaging = (): Promise<CaptureResult> =>
      withScratch(store, (scratch) =>
        this.captureWith(
          base,
          new Salvager(store, layout.repo, withShallowBoundary(base, cut), scratch, spec.limits.files),
        ),
      );
    if (salvage) return salvaging();
    try {
      const result = await this.captureWith(base);
      this.leftovers = result.leftovers;
      return result;
    } catch (error) {
      if (!hasCode(error, 'git_failed', 'EACCES')) throw error;
      return salvaging();
    }
  }

  async capture(request: CaptureRequest): Promise<Captured> {
    const { keeper } = this;
    const { keep, salvage, mayBeQuick } = request;
    const base = this.base?.id === request.base ? this.base : await keeper.received.readAndForgetOthers(request.base);
    const quick = mayBeQuick && !salvage ? await this.captureQuickly(base) : undefined;
    if (isOnPlan(keeper.spec) && base !== this.base) this.planMeter = new PlanMeter(keeper, base.manifest.files);
    this.base = base;
    const { latest, leftovers } = quick ?? (await this.captureWhole(base, request));
    const { id, manifest } = latest.checkpoint;
    this.recent = [...this.recent.slice(-1), { id, manifest }];
    this.store = latest.store;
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
    const { store } = this;
    const summaryOf = async (other: string): Promise<CheckpointSummary> =>
      [this.base, ...this.recent].find((known) => known?.id === other) ?? readSummary(store, other);
    yield* packCheckpoint(
      store,
      withShallowBoundary(await summaryOf(id), cut),
      await Promise.all(since.map(summaryOf)),
      have,
    );
  }
}
