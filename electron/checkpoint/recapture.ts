import type { Stats } from 'node:fs';
import { readFile, readlink } from 'node:fs/promises';
import { type Manifest, manifestOf } from '../../shared/model/manifest';
import { baseName, foldName, isSafePath, isWithin, parentsOf } from '../../shared/model/repo-path';
import { diffTrees, MODE, type Tree, type TreeEntry } from '../../shared/model/tree';
import { MEGABYTE } from '../../shared/text/quantities';
import { mapLimited } from '../system/async';
import { STAGING_FOLDER } from './apply';
import { type Capture, type CaptureOptions, checkWorkSize, currentSessionsOf, storeAllSideFiles } from './capture';
import { commitCheckpoint, MANIFEST_FILE, writeManifest } from './checkpoint';
import { extraFolderPaths } from './extra-folders';
import { checkIgnore } from './git/check-ignore';
import { onDisk } from './git/path-bytes';
import { rereadGit, trackedPaths } from './reread-git';
import { writeBlob } from './store';
import { TreeEditor } from './tree-editor';
import { fileInspectorSync } from './work-files';

const MOST_PATHS = 500;
const LARGEST_FILE = 8 * MEGABYTE;
/** A change to one of these changes how git treats other files. */
const RULE_FILES = ['.gitignore', '.gitattributes', '.gitmodules'];

export interface Changes {
  paths: readonly string[];
  /** A git command may have run. */
  hasGitChanged?: boolean;
}

/** Takes a checkpoint from the one before and the paths that have changed since, at a cost that follows the change. */
export class Recapturer {
  private tracked: ReadonlySet<string>;

  private constructor(
    private last: Capture,
    private readonly editor: TreeEditor,
    private readonly isSandbox: boolean,
  ) {
    this.tracked = trackedPaths(last.repos);
  }

  static async after(capture: Capture, isSandbox = false): Promise<Recapturer> {
    return new Recapturer(capture, await TreeEditor.open(capture.store, capture.checkpoint.id), isSandbox);
  }

  /** Whether the change is a plain edit, new file or deletion. Anything else needs a whole capture. */
  private isPlain(path: string, info: Stats | undefined): boolean {
    const { work, manifest } = this.last.checkpoint;
    if (!isSafePath(path) || isWithin(STAGING_FOLDER, path) || RULE_FILES.includes(baseName(path).toLowerCase()))
      return false;
    if (manifest.leftBehind.some((left) => left.path === path) || this.editor.hasFolder(`work/${path}`)) return false;
    if (!info || work.has(path))
      return !info || ((info.isFile() || info.isSymbolicLink()) && info.size <= LARGEST_FILE);
    // A new folder may be a repo, or hold files that the watch missed.
    const folder = parentsOf(path).at(-1);
    const isKnownPlace =
      manifest.repos.length === 1 && (folder === undefined || this.editor.hasFolder(`work/${folder}`));
    return isKnownPlace && info.isFile() && info.size <= LARGEST_FILE;
  }

  /** Undefined if git could not tell. */
  private async ignoredAmong(paths: string[]): Promise<Set<string> | undefined> {
    const place = this.last.repos[0]?.place;
    if (paths.length === 0 || !place) return new Set();
    const { ignored, isComplete } = await checkIgnore(place, paths);
    return isComplete ? ignored : undefined;
  }

  private async entryFor(root: string, path: string, info: Stats, index: Tree): Promise<TreeEntry> {
    const { store, repos } = this.last;
    if (info.isSymbolicLink())
      return { mode: MODE.symlink, oid: await writeBlob(store, await readlink(onDisk(root, path), 'buffer')) };
    const hasExecutableBit = repos[0]?.config.get('core.filemode') !== 'false';
    const isExecutable = hasExecutableBit ? info.mode & 0o100 : index.get(`0/0/${path}`)?.mode === MODE.executable;
    return {
      mode: isExecutable ? MODE.executable : MODE.file,
      oid: await writeBlob(store, await readFile(onDisk(root, path))),
    };
  }

  /** Those of the paths that the next checkpoint has or drops. Undefined if one of them takes a whole capture. */
  private async sortChanged(
    { root, leave, alsoTake }: CaptureOptions,
    paths: readonly string[],
    tracked: ReadonlySet<string>,
  ): Promise<{ path: string; info?: Stats }[] | undefined> {
    const { work } = this.last.checkpoint;
    if (paths.length > MOST_PATHS || new Set(paths.map(foldName)).size < paths.length) return undefined;
    const inspect = fileInspectorSync(root);
    const files = paths.map((path) => ({ path, info: inspect(path) }));
    if (!files.every(({ path, info }) => this.isPlain(path, info))) return undefined;
    const mayBeIgnored = files.filter(
      ({ path, info }) => info && !tracked.has(path) && (!work.has(path) || this.tracked.has(path)),
    );
    const named = new Set(mayBeIgnored.length > 0 ? alsoTake : []);
    const ignored = await this.ignoredAmong(mayBeIgnored.flatMap(({ path }) => (named.has(path) ? [] : path)));
    if (!ignored || [...ignored].some((path) => work.has(path))) return undefined;
    const taken = files.filter(({ path, info }) => (info ? !ignored.has(path) : work.has(path) || tracked.has(path)));
    const stays = taken.some(({ path, info }) => leave?.({ path, tracked: tracked.has(path), size: info?.size ?? 0 }));
    return stays ? undefined : taken;
  }

  /** Undefined when a whole capture is needed. After that, or after a failure, this Recapturer must not be used again. */
  async capture(options: CaptureOptions, { paths, hasGitChanged }: Changes): Promise<Capture | undefined> {
    const { root, limits, extraFolders = [] } = options;
    const { store, checkpoint: before } = this.last;
    // Their files are kept as they were. The caller asks for a whole capture when one of those has changed.
    if (extraFolders.map(({ path }) => path).join() !== extraFolderPaths(before).join()) return undefined;
    const unchanged = { repos: this.last.repos, index: before.index, state: before.state, paths: [] };
    const git = hasGitChanged && paths.length <= MOST_PATHS ? await rereadGit(this.last, this.isSandbox) : unchanged;
    if (!git) return undefined;
    const { repos, index, state } = git;
    const tracked = git.paths.length > 0 ? trackedPaths(repos) : this.tracked;
    const taken = await this.sortChanged(options, [...new Set([...paths, ...git.paths])], tracked);
    if (!taken) return undefined;

    const work = new Map(before.work);
    const sizes = new Map(this.last.sizes);
    const storeWork = mapLimited(taken, async ({ path, info }) => {
      const entry = info && (await this.entryFor(root, path, info, index));
      this.editor.set(`work/${path}`, entry);
      if (entry && info) {
        work.set(path, entry);
        sizes.set(path, info.size);
      } else {
        work.delete(path);
        sizes.delete(path);
      }
    });
    const [side] = await Promise.all([
      storeAllSideFiles(store, options, before.files, this.last.sideReadings),
      storeWork,
    ]);
    checkWorkSize(sizes, limits);
    const parts = { index, state, files: side.files };
    for (const part of ['index', 'state', 'files'] as const)
      for (const { path, to } of diffTrees(before[part], parts[part])) this.editor.set(`${part}/${path}`, to);
    const { leftBehind, extraFolders: listed } = before.manifest;
    const manifest = manifestOf({
      repos: repos.map((repo) => repo.state) as Manifest['repos'],
      leftBehind,
      extraFolders: listed,
      files: side.sizes,
      ...currentSessionsOf(options),
    });
    this.editor.set(MANIFEST_FILE, await writeManifest(store, manifest));
    const id = await commitCheckpoint(store, await this.editor.write());
    const checkpoint = { ...before, ...parts, id, manifest, work };
    this.last = { ...this.last, repos, sizes, sideReadings: side.readings, checkpoint };
    this.tracked = tracked;
    return this.last;
  }
}
