import {
  isInnerWorktree,
  type Manifest,
  oldestCommit,
  type RepoState,
  type ShallowBoundary,
} from '../../shared/model/manifest';
import type { CheckpointSummary } from './checkpoint';

// A first handoff sends the tree and starts the agent on a shallow repo. The history follows (deepen.ts).
// The shallow boundary says, for each repo, at which commit its history ends until then.

/** Ends each repo's history at its HEAD. A merge or a rebase under way needs the whole history, and so do worktrees. */
export function boundaryAtHeads({ manifest }: CheckpointSummary): ShallowBoundary {
  const shared = manifest.repos.filter(isInnerWorktree).flatMap(({ path, worktreeOf }) => [path, worktreeOf]);
  return Object.fromEntries(
    manifest.repos.flatMap(({ path, head, operation, partial }) =>
      head && !operation && !partial && !shared.includes(path) ? [[path, head]] : [],
    ),
  );
}

/** The checkpoint as a shallow clone of its current branches would have it. Both ends work this out alike. */
export function withShallowBoundary<T extends CheckpointSummary>(checkpoint: T, boundary: ShallowBoundary): T {
  const shorten = (repo: RepoState): RepoState => {
    // A worktree that is added while the history is on its way shares its main repo's boundary. The main repo
    // keeps its branch.
    const oldest = oldestCommit(boundary, repo.worktreeOf ?? repo.path);
    if (!oldest) return repo;
    const heads = checkpoint.manifest.repos.filter((other) => other === repo || other.worktreeOf === repo.path);
    return {
      ...repo,
      refs: Object.fromEntries(heads.flatMap(({ branch, head }) => (branch && head ? [[branch, head]] : []))),
      shallow: [...new Set([...repo.shallow, oldest])].sort(),
    };
  };
  return {
    ...checkpoint,
    manifest: { ...checkpoint.manifest, repos: checkpoint.manifest.repos.map(shorten) as Manifest['repos'] },
  };
}
