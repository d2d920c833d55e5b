import type { Stats } from 'node:fs';
import { readFile, readlink } from 'node:fs/promises';
import { baseName, foldName, isSafePath, isWithin, parentsOf } from '../../shared/model/repo-path';
import { diffTrees, type Entry, MODE } from '../../shared/model/tree';
import { MEGABYTE } from '../../shared/text/quantities';
import { mapLimited } from '../system/async';
import { STAGING_FOLDER } from './apply';
import { type Capture, type CaptureOptions, checkWorkSize } from './capture';
import { commitCheckpoint, MANIFEST_FILE, writeManifest } from './checkpoint';
import { tryGit } from './git/command';
import { asRecords, decodePath, onDisk } from './git/path-bytes';
import { storeSideFiles } from './side-files';
import { writeBlob } from './store';
import { TreeEditor } from './tree-editor';
import { fileInspector } from './work-files';

const MOST_PATHS = 500;
const LARGEST_FILE = 8 * MEGABYTE;
/** These change what git makes of other files. */
const RULE_FILES = ['.gitignore', '.gitattributes', '.gitmodules'];

type Options = Pick<CaptureOptions, 'root' | 'limits' | 'leave' | 'sideFiles' | 'alsoTake'>;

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

  /** Anything but plain edits, new files and deletions is left to git. */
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

  private async ignoredAmong(paths: string[]): Promise<Set<string> | undefined> {
    const place = this.last.repos[0]?.place;
    if (paths.length === 0 || !place) return new Set();
    const asking = { ...place, env: { ...place.env, GIT_LITERAL_PATHSPECS: '0' } };
    const { code, stdout } = await tryGit(asking, ['check-ignore', '-z', '--stdin'], {
      input: asRecords(paths.map((path) => `./${path}`)),
    });
    return code > 1
      ? undefined
      : new Set(
          stdout
            .toString('latin1')
            .split('\0')
            .map((path) => decodePath(Buffer.from(path, 'latin1')).slice(2)),
        );
  }

  private async entryFor(root: string, path: string, info: Stats): Promise<Entry> {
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

  /** Undefined where only a whole capture will do. After that, or a failure, this one is of no more use. */
  async capture(options: Options, changed: readonly string[]): Promise<Capture | undefined> {
    const { root, leave, limits, sideFiles = [] } = options;
    const { store, checkpoint: before, repos } = this.last;
    if (changed.length > MOST_PATHS || new Set(changed.map(foldName)).size < changed.length) return undefined;
    const found = await mapLimited(changed, fileInspector(root));
    if (!changed.every((path, position) => this.isPlain(path, found[position]))) return undefined;
    const named = new Set(options.alsoTake);
    const ignored = await this.ignoredAmong(
      changed.filter(
        (path, position) => found[position] && !before.work.has(path) && !this.tracked.has(path) && !named.has(path),
      ),
    );
    if (!ignored) return undefined;
    const taken = changed
      .map((path, position) => ({ path, info: found[position] }))
      .filter(({ path, info }) => (info ? !ignored.has(path) : before.work.has(path)));
    if (taken.some(({ path, info }) => leave?.({ path, tracked: this.tracked.has(path), size: info?.size ?? 0 })))
      return undefined;

    const [work, sizes] = [new Map(before.work), new Map(this.last.sizes)];
    const storeWork = mapLimited(taken, async ({ path, info }) => {
      const entry = info && (await this.entryFor(root, path, info));
      this.editor.set(`work/${path}`, entry);
      if (entry && info) return void (work.set(path, entry), sizes.set(path, info.size));
      return void (work.delete(path), sizes.delete(path));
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
    return (this.last = {
      store,
      repos,
      sizes,
      sideReadings: side.readings,
      checkpoint: { ...before, id, manifest, work, files: side.files },
    });
  }
}
