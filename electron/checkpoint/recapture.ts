import type { Stats } from 'node:fs';
import { readFile, readlink } from 'node:fs/promises';
import { baseName, foldName, isSafePath, isWithin, parentsOf } from '../../shared/model/repo-path';
import { diffTrees, MODE, type TreeEntry } from '../../shared/model/tree';
import { MEGABYTE } from '../../shared/text/quantities';
import { mapLimited } from '../system/async';
import { STAGING_FOLDER } from './apply';
import { type Capture, type CaptureOptions, checkWorkSize } from './capture';
import { commitCheckpoint, MANIFEST_FILE, writeManifest } from './checkpoint';
import { extraFolderPaths } from './extra-folders';
import { checkIgnore } from './git/check-ignore';
import { onDisk } from './git/path-bytes';
import { storeSideFiles } from './side-files';
import { writeBlob } from './store';
import { TreeEditor } from './tree-editor';
import { fileInspector } from './work-files';

const MOST_PATHS = 500;
const LARGEST_FILE = 8 * MEGABYTE;
/** A change to one of these changes how git treats other files. */
const RULE_FILES = ['.gitignore', '.gitattributes', '.gitmodules'];

type Options = Pick<CaptureOptions, 'root' | 'limits' | 'leave' | 'sideFiles' | 'alsoTake' | 'extraFolders'>;

/** Takes a checkpoint from the one before and the paths that have changed since, at a cost that follows the change. */
export class Recapturer {
  private constructor(
    private last: Capture,
    private readonly editor: TreeEditor,
    private readonly tracked: ReadonlySet<string>,
  ) {}

  static async after(capture: Capture): Promise<Recapturer> {
    const { store, checkpoint, repos } = capture;
    const editor = await TreeEditor.open(store, checkpoint, { work: checkpoint.work, files: checkpoint.files });
    const tracked = repos.flatMap(({ state, index }) =>
      index.map(({ path }) => (state.path ? `${state.path}/${path}` : path)),
    );
    return new Recapturer(capture, editor, new Set(tracked));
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

  private async entryFor(root: string, path: string, info: Stats): Promise<TreeEntry> {
    const { store, repos, checkpoint } = this.last;
    if (info.isSymbolicLink())
      return { mode: MODE.symlink, oid: await writeBlob(store, await readlink(onDisk(root, path), 'buffer')) };
    const hasExecutableBit = repos[0]?.config.get('core.filemode') !== 'false';
    const isExecutable = hasExecutableBit
      ? info.mode & 0o100
      : checkpoint.index.get(`0/0/${path}`)?.mode === MODE.executable;
    return {
      mode: isExecutable ? MODE.executable : MODE.file,
      oid: await writeBlob(store, await readFile(onDisk(root, path))),
    };
  }

  /** Undefined when a whole capture is needed. After that, or after a failure, this Recapturer must not be used again. */
  async capture(options: Options, changed: readonly string[]): Promise<Capture | undefined> {
    const { root, leave, limits, sideFiles = [], extraFolders = [] } = options;
    const { store, checkpoint: before } = this.last;
    // Their files are kept as they were. The caller asks for a whole capture when one of those has changed.
    if (extraFolders.map(({ path }) => path).join() !== extraFolderPaths(before).join()) return undefined;
    if (changed.length > MOST_PATHS || new Set(changed.map(foldName)).size < changed.length) return undefined;
    const infos = await mapLimited(changed, fileInspector(root));
    if (!changed.every((path, position) => this.isPlain(path, infos[position]))) return undefined;
    const named = new Set(options.alsoTake);
    const ignored = await this.ignoredAmong(
      changed.filter(
        (path, position) => infos[position] && !before.work.has(path) && !this.tracked.has(path) && !named.has(path),
      ),
    );
    if (!ignored) return undefined;
    const taken = changed
      .map((path, position) => ({ path, info: infos[position] }))
      .filter(({ path, info }) => (info ? !ignored.has(path) : before.work.has(path)));
    if (taken.some(({ path, info }) => leave?.({ path, tracked: this.tracked.has(path), size: info?.size ?? 0 })))
      return undefined;

    const work = new Map(before.work);
    const sizes = new Map(this.last.sizes);
    const storeWork = mapLimited(taken, async ({ path, info }) => {
      const entry = info && (await this.entryFor(root, path, info));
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
      storeSideFiles(store, sideFiles, before.files, this.last.sideReadings),
      storeWork,
    ]);
    checkWorkSize(sizes, limits);
    for (const { path, to } of diffTrees(before.files, side.files)) this.editor.set(`files/${path}`, to);
    const manifest = { ...before.manifest, files: side.sizes };
    this.editor.set(MANIFEST_FILE, await writeManifest(store, manifest));
    const id = await commitCheckpoint(store, await this.editor.write());
    const checkpoint = { ...before, id, manifest, work, files: side.files };
    this.last = { ...this.last, sizes, sideReadings: side.readings, checkpoint };
    return this.last;
  }
}
