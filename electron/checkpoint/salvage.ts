import { join } from 'node:path';
import { hasCode } from '../../shared/model/errors';
import { historyTips, type RepoState } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import { MODE, subtree } from '../../shared/model/tree';
import { logIgnored } from '../system/debug-log';
import { type Checkpoint, indexOf } from './checkpoint';
import { asLines, git, type GitPlace } from './git/command';
import { listUntracked, readRepo, type RepoReading } from './read-repo';
import { replaceFile } from './side-files';
import { borrowing, objectSizes, readBlob, type Store, withEnv } from './store';

// Reads a sandbox's repo whose git files are damaged. Nothing in the repo is changed.

const NO_HISTORY: Omit<RepoState, 'path'> = {
  branch: 'refs/heads/main',
  head: null,
  refs: {},
  shallow: [],
  partial: false,
  operation: null,
  operationObjects: [],
  intentToAdd: [],
  skipWorktree: [],
  assumeUnchanged: [],
  config: [],
  filtered: [],
};

export class Salvager {
  /** The git files and folders that were found damaged, and were not used. */
  readonly damaged = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly root: string,
    /** What was handed off, as the sandbox has it. */
    private readonly base: Checkpoint,
    private readonly scratch: string,
    private readonly mostFiles: number,
  ) {}

  /**
   * Reads the repo as it is. If that fails, with an index rebuilt from HEAD. If that fails too, only its files, with
   * the git state that was handed off.
   */
  async read(path: string): Promise<RepoReading> {
    const whole = await this.readIfWhole(path, {});
    if (whole) return whole;
    const env = { GIT_INDEX_FILE: join(this.scratch, `index-${this.damaged.size}`) };
    const place = { cwd: join(this.root, path), env: { ...env, GIT_CEILING_DIRECTORIES: join(this.root, path, '..') } };
    const withNewIndex = await unlessGitFails(
      git(place, ['read-tree', 'HEAD']).then(() => this.readIfWhole(path, env)),
    );
    this.damaged.add(joinPath(path, withNewIndex ? '.git/index' : '.git'));
    return withNewIndex ?? this.readFilesOnly(path);
  }

  private readIfWhole(path: string, env: Record<string, string>): Promise<RepoReading | undefined> {
    const read = async (): Promise<RepoReading | undefined> => {
      const repo = await readRepo(this.root, path, { isSandbox: true, mostFiles: this.mostFiles, env });
      const { state, index, commonFolder, objectFolder } = repo;
      if (state.partial) return repo;
      const withRepoObjects = withEnv(borrowing(this.store, [objectFolder]), {
        GIT_SHALLOW_FILE: join(commonFolder, 'shallow'),
      });
      const had = historyTips(this.base.manifest.repos).map((oid) => `^${oid}`);
      await git(
        withRepoObjects,
        ['rev-list', '--objects', '--quiet', '--stdin'],
        asLines([...historyTips([state]), ...had]),
      );
      const staged = new Set(index.filter(({ mode }) => mode !== MODE.submodule).map(({ oid }) => oid));
      return (await objectSizes(withRepoObjects, [...staged])).size === staged.size ? repo : undefined;
    };
    return unlessGitFails(read());
  }

  private async readFilesOnly(path: string): Promise<RepoReading> {
    const { store, base } = this;
    const number = base.manifest.repos.findIndex((repo) => repo.path === path);
    const state = structuredClone(base.manifest.repos[number] ?? { ...NO_HISTORY, path });
    const stateFiles = new Map<string, Buffer>();
    for (const [name, { oid }] of subtree(base.state, String(number))) stateFiles.set(name, await readBlob(store, oid));
    await replaceFile(join(store.cwd, 'info', 'exclude'), [stateFiles.get('info/exclude') ?? Buffer.alloc(0)]);
    const cwd = join(this.root, path);
    const place: GitPlace = {
      cwd,
      env: { ...store.env, GIT_WORK_TREE: cwd, GIT_INDEX_FILE: join(this.scratch, 'none') },
    };
    return {
      place,
      format: store.format,
      gitFolder: store.cwd,
      commonFolder: store.cwd,
      objectFolder: join(store.cwd, 'objects'),
      config: new Map(),
      state,
      index: Array.from(indexOf(base, number), ([key, entry]) => ({
        ...entry,
        stage: key.charAt(0),
        path: key.slice(2),
        tag: 'H',
      })),
      ...(await listUntracked(place, this.mostFiles)),
      stateFiles,
    };
  }
}

function unlessGitFails<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (!hasCode(error, 'git_failed', 'EACCES')) throw error;
    logIgnored('read a repo’s git files')(error);
    return undefined;
  });
}
