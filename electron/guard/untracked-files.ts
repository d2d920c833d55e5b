import { readdirSync } from 'node:fs';
import { joinPath } from '../../shared/model/repo-path';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { SETTLED_MS } from '../checkpoint/file-ids';
import { decodePath, onDisk } from '../checkpoint/git/path-bytes';
import { listUntracked, type RepoReading } from '../checkpoint/read-repo';
import { ignoredPaths } from '../checkpoint/survey';
import { forEachInTurns } from '../system/async';
import type { Clock } from '../system/clock';
import { logIgnored } from '../system/debug-log';
import { lstatSyncIfExists } from '../system/files';

/** git is asked this often in any case: the user's own ignore file may change, and not every disk dates its folders. */
const LONGEST_REST_MS = MINUTE;
/** Reading the folders' times takes longer than a listing, and in a busy repo they are soon outdated. */
const READ_TIMES_EVERY_MS = 20 * SECOND;

interface Listing {
  paths: Set<string>;
  gitStamp: string;
  at: number;
  /** The change time of each folder that git looks into, and of each `.gitignore`. */
  times?: Map<string, number>;
}

/**
 * Lists a repo's untracked files. Starting git is most of what a scan costs, so it is not asked again while no folder has
 * changed.
 */
export class UntrackedFiles {
  private last?: Listing;
  private readTimesAt = 0;

  constructor(
    private readonly root: string,
    private readonly clock: Clock,
  ) {}

  private changedAt(path: string): number | undefined {
    return lstatSyncIfExists(onDisk(this.root, path))?.ctimeMs;
  }

  /** Undefined if one of them is so new that another change might not show. */
  private async readTimes(repos: readonly RepoReading[]): Promise<Listing['times']> {
    const ignored = new Set((await Promise.all(repos.map(ignoredPaths))).flat());
    const settledBefore = this.clock.now() - SETTLED_MS;
    const times = new Map<string, number>();
    const folders = [''];
    await forEachInTurns(folders, (folder) => {
      times.set(folder, this.changedAt(folder) ?? Infinity);
      for (const entry of readdirSync(onDisk(this.root, folder), { withFileTypes: true, encoding: 'latin1' })) {
        const isFolder = entry.isDirectory() && entry.name !== '.git';
        if (!isFolder && entry.name !== '.gitignore') continue;
        const path = joinPath(folder, decodePath(Buffer.from(entry.name, 'latin1')));
        if (!isFolder) times.set(path, this.changedAt(path) ?? Infinity);
        else if (!ignored.has(`${path}/`)) folders.push(path);
      }
    });
    return [...times.values()].every((time) => time < settledBefore) ? times : undefined;
  }

  private async areUnchanged(times: NonNullable<Listing['times']>): Promise<boolean> {
    let areSame = true;
    await forEachInTurns(times, ([path, time]) => void (areSame &&= this.changedAt(path) === time));
    return areSame;
  }

  /**
   * A nested repo and an unreadable folder are listed as files. `gitStamp` is that of `repos`, as of now. Unless
   * `isRoutine`, git is asked in any case.
   */
  async list(repos: readonly RepoReading[], gitStamp: string, isRoutine: boolean): Promise<Set<string>> {
    const { last } = this;
    const at = this.clock.now();
    const known = last?.gitStamp === gitStamp ? last.times : undefined;
    const isAtRest = known && (await this.areUnchanged(known).catch(logIgnored('read a folder’s time')));
    if (isRoutine && last && isAtRest && Math.abs(at - last.at) < LONGEST_REST_MS) return last.paths;
    let times = isAtRest ? known : undefined;
    // The times are read first, so that a file which appears meanwhile changes one.
    if (isRoutine && !known && last?.gitStamp === gitStamp && at >= this.readTimesAt) {
      this.readTimesAt = at + READ_TIMES_EVERY_MS;
      times = await this.readTimes(repos).catch(logIgnored('read the folders’ times'));
    }
    const listings = await Promise.all(
      repos.map(async ({ place, state }) => {
        const { untracked, unreadable } = await listUntracked(place);
        return [...untracked, ...unreadable].map((path) => joinPath(state.path, path.replace(/\/$/, '')));
      }),
    );
    this.last = { paths: new Set(listings.flat()), gitStamp, at, times };
    return this.last.paths;
  }
}
