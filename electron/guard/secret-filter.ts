import type { LeftBehind } from '../../shared/model/manifest';
import { isWithin } from '../../shared/model/repo-path';
import { MODE, type Tree } from '../../shared/model/tree';
import { secretByName, secretInText } from '../../shared/text/secrets';
import type { Capture } from '../checkpoint/capture';
import { tryGit } from '../checkpoint/git/command';
import { onDisk } from '../checkpoint/git/path-bytes';
import { uncommittedChanges } from '../checkpoint/survey';
import { secretIn } from '../engine/handoff/secret-scan';
import { mapLimited } from '../system/async';

/** With nobody there to see a preview, a file that has come to look like a secret stays behind. */
export class SecretFilter {
  private readonly withheld = new Set<string>();
  private examined?: Tree;

  constructor(
    private readonly root: string,
    /** The files and folders that the user has seen move, or named. */
    private readonly allowed: readonly string[],
  ) {}

  reasonFor(path: string): LeftBehind['reason'] | null {
    return this.withheld.has(path) ? 'secret' : null;
  }

  /** What is committed moves with the history anyway, so such a file's edits would stay behind for nothing. */
  private async isCommittedSo({ repos }: Capture, path: string): Promise<boolean> {
    const repo = repos.findLast(({ state }) => isWithin(state.path, path));
    if (!repo) return false;
    const inner = path.slice(repo.state.path ? repo.state.path.length + 1 : 0);
    const { code, stdout } = await tryGit(repo.place, ['cat-file', 'blob', `HEAD:${inner}`]);
    return code === 0 && (secretByName(path) ?? secretInText(stdout.toString('latin1'))) !== undefined;
  }

  /** Looks at what has changed. Returns whether the capture may be sent; if not, another must be taken. */
  async approves(capture: Capture): Promise<boolean> {
    const { work } = capture.checkpoint;
    const { examined } = this;
    const changed = examined
      ? [...work].flatMap(([path, { oid }]) => (examined.get(path)?.oid === oid ? [] : path))
      : (await uncommittedChanges(capture)).map(({ path }) => path);
    const isFile = (path: string): boolean => ![undefined, MODE.symlink].includes(work.get(path)?.mode as undefined);
    const paths = [...new Set([...changed.filter(isFile), ...this.withheld])].filter(
      (path) => !this.allowed.some((allowed) => isWithin(allowed, path)),
    );
    const verdicts = await mapLimited(
      paths,
      async (path) =>
        (await secretIn(path, onDisk(this.root, path), true)) !== undefined &&
        !(await this.isCommittedSo(capture, path)),
    );
    this.examined = work;
    const news = paths.filter((path, position) => verdicts[position] !== this.withheld.has(path));
    for (const path of news) if (!this.withheld.delete(path)) this.withheld.add(path);
    return news.length === 0;
  }
}
