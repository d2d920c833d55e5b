import { readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  historyTips,
  isInnerWorktree,
  type Manifest,
  type RepoState,
  type ShallowBoundary,
} from '../../shared/model/manifest';
import { unlessMissing } from '../system/files';
import type { Checkpoint } from './checkpoint';
import { asLines, gitLines, tryGit } from './git/command';
import { copyObjects } from './pack';
import { gitPath, isRepoFolder } from './read-repo';
import type { Store } from './store';

// A first handoff sends the tree and starts the agent on a shallow repo. The history follows.

/** Where each repo's history can be cut off for now. A merge or a rebase under way needs all of it, and so do worktrees. */
export function cutAtHeads({ manifest }: Checkpoint): ShallowBoundary {
  const shared = manifest.repos.filter(isInnerWorktree).flatMap(({ path, worktreeOf }) => [path, worktreeOf]);
  return Object.fromEntries(
    manifest.repos.flatMap(({ path, head, operation, partial }) =>
      head && !operation && !partial && !shared.includes(path) ? [[path, head]] : [],
    ),
  );
}

const cutOf = (cut: ShallowBoundary, path: string): string | undefined =>
  Object.hasOwn(cut, path) ? cut[path] : undefined;

/** The checkpoint as a shallow clone of its current branches would have it. Both ends work this out alike. */
export function withCut(checkpoint: Checkpoint, cut: ShallowBoundary): Checkpoint {
  const shorten = (repo: RepoState): RepoState => {
    // A worktree that is added while the history is on its way ends where its main repo does, which keeps its branch.
    const boundary = cutOf(cut, repo.worktreeOf ?? repo.path);
    if (!boundary) return repo;
    const heads = checkpoint.manifest.repos.filter((other) => other === repo || other.worktreeOf === repo.path);
    return {
      ...repo,
      refs: Object.fromEntries(heads.flatMap(({ branch, head }) => (branch && head ? [[branch, head]] : []))),
      shallow: [...new Set([...repo.shallow, boundary])].sort(),
    };
  };
  return {
    ...checkpoint,
    manifest: { ...checkpoint.manifest, repos: checkpoint.manifest.repos.map(shorten) as Manifest['repos'] },
  };
}

/** Gives repos that an agent is working in the history that has now arrived. Nothing that it has done is changed. */
export async function deepen(store: Store, root: string, checkpoint: Checkpoint, cut: ShallowBoundary): Promise<void> {
  for (const repo of checkpoint.manifest.repos) {
    const [boundary, place] = [cutOf(cut, repo.path), { cwd: join(root, repo.path) }];
    if (!boundary || !(await isRepoFolder(place.cwd))) continue;
    const gitFolder = dirname(await gitPath(place, 'objects'));
    await copyObjects(store, repo, join(gitFolder, 'objects'), historyTips([repo]), []);
    const present = new Set(await gitLines(place, ['for-each-ref', '--format=%(refname)']));
    const creations = Object.entries(repo.refs).flatMap(([name, oid]) =>
      present.has(name) || name === repo.branch ? [] : `create ${name} ${oid}`,
    );
    const create = async (lines: string[]): Promise<boolean> =>
      (await tryGit(place, ['update-ref', '--stdin'], { input: asLines(lines) })).code === 0;
    // One name that the agent has taken meanwhile must not cost the others.
    if (!(await create(creations))) for (const line of creations) await create([line]);
    const file = join(gitFolder, 'shallow');
    const listed = (await unlessMissing(readFile(file, 'utf8')))?.split('\n') ?? [];
    const left = [...new Set([...listed.filter((oid) => oid && oid !== boundary), ...repo.shallow])];
    await (left.length > 0 ? writeFile(file, asLines(left)) : rm(file, { force: true }));
  }
}
