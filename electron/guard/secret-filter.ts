import { isAbsolute, resolve } from 'node:path';
import type { LeftBehind } from '../../shared/model/manifest';
import { isWithin } from '../../shared/model/repo-path';
import { MODE, type Tree } from '../../shared/model/tree';
import { secretByName, secretInText } from '../../shared/text/secrets';
import type { Capture } from '../checkpoint/capture';
import { tryGit } from '../checkpoint/git/command';
import { encodePath } from '../checkpoint/git/path-bytes';
import { uncommittedChanges } from '../checkpoint/survey';
import { extraFilesOf } from '../engine/extra-folders/survey';
import { secretIn } from '../engine/handoff/secret-scan';
import { mapLimited } from '../system/async';

/** With nobody there to see a preview, a file that has come to look like a secret stays behind. */
export class SecretFilter {
  private readonly withheld = new Set<string>();
  private examined?: Tree;
  /** The extra folders' files go by their absolute paths. */
  private examinedExtra = new Map<string, string>();

  constructor(
    private readonly root: string,
    /** The files and folders that the user saw in the preview, or named. */
    private readonly allowed: readonly string[],
  ) {}

  reasonFor(path: string): LeftBehind['reason'] | null {
    return this.withheld.has(path) ? 'secret' : null;
  }

  /** A file that looks like a secret in HEAD too moves with the history anyway, so its edits would stay behind for nothing. */
  private async isSecretInHead({ repos }: Capture, path: string): Promise<boolean> {
    const repo = repos.findLast(({ state }) => isWithin(state.path, path));
    if (!repo || isAbsolute(path)) return false;
    const inner = path.slice(repo.state.path ? repo.state.path.length + 1 : 0);
    const { code, stdout } = await tryGit(repo.place, ['cat-file', 'blob', `HEAD:${inner}`]);
    return code === 0 && (secretByName(path) ?? secretInText(stdout.toString('latin1'))) !== undefined;
  }

  /** Examines the files that have changed. Returns false if that changed what is withheld, so that a new capture is needed. */
  async approves(capture: Capture): Promise<boolean> {
    const { work } = capture.checkpoint;
    const { examined } = this;
    const changed = examined
      ? [...work].flatMap(([path, { oid }]) => (examined.get(path)?.oid === oid ? [] : path))
      : (await uncommittedChanges(capture)).map(({ path }) => path);
    const isFile = (path: string): boolean => work.has(path) && work.get(path)?.mode !== MODE.symlink;
    const extra = extraFilesOf(capture.checkpoint);
    const changedExtra = [...extra.keys()].filter((path) => this.examinedExtra.get(path) !== extra.get(path));
    const paths = [...new Set([...changed.filter(isFile), ...changedExtra, ...this.withheld])].filter(
      (path) => !this.allowed.some((allowed) => isWithin(allowed, path)),
    );
    const areSecret = await mapLimited(
      paths,
      async (path) =>
        (await secretIn(path, encodePath(resolve(this.root, path)), true)) !== undefined &&
        !(await this.isSecretInHead(capture, path)),
    );
    this.examined = work;
    this.examinedExtra = extra;
    const reclassified = paths.filter((path, position) => areSecret[position] !== this.withheld.has(path));
    for (const path of reclassified) {
      if (this.withheld.has(path)) this.withheld.delete(path);
      else this.withheld.add(path);
    }
    return reclassified.length === 0;
  }
}
