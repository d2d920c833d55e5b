import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Cut, historyTips, type Manifest, type RepoState } from '../../shared/manifest';
import { exists, unlessMissing } from '../system/files';
import type { Checkpoint } from './checkpoint';
import { asLines, gitLines, tryGit } from './command';
import { copyObjects } from './pack';
import type { Store } from './store';

// A first handoff sends the tree and starts the agent on a shallow repo. The history follows.

/** Where each repo's history can be cut off for now. A merge or a rebase under way needs all of it. */
export function cutAtHeads({ manifest }: Checkpoint): Cut {
  return Object.fromEntries(
    manifest.repos.flatMap(({ path, head, operation, partial }) =>
      head && !operation && !partial ? [[path, head]] : [],
    ),
  );
}

const cutOf = (cut: Cut, path: string): string | undefined => (Object.hasOwn(cut, path) ? cut[path] : undefined);

/** The checkpoint as a shallow clone of its current branches would have it. Both ends work this out alike. */
export function withCut(checkpoint: Checkpoint, cut: Cut): Checkpoint {
  const shorten = (repo: RepoState): RepoState => {
    const { branch, head, shallow } = repo;
    const boundary = cutOf(cut, repo.path);
    return boundary
      ? {
          ...repo,
          refs: branch && head ? { [branch]: head } : {},
          shallow: [...new Set([...shallow, boundary])].sort(),
        }
      : repo;
  };
  return {
    ...checkpoint,
    manifest: { ...checkpoint.manifest, repos: checkpoint.manifest.repos.map(shorten) as Manifest['repos'] },
  };
}

/** Gives repos that an agent is working in the history that has now arrived. Nothing that it has done is changed. */
export async function deepen(store: Store, root: string, checkpoint: Checkpoint, cut: Cut): Promise<void> {
  for (const repo of checkpoint.manifest.repos) {
    const [boundary, place, gitFolder] = [
      cutOf(cut, repo.path),
      { cwd: join(root, repo.path) },
      join(root, repo.path, '.git'),
    ];
    if (!boundary || !(await exists(join(gitFolder, 'objects')))) continue;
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
