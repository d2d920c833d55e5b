import { readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { oldestCommit, type ShallowBoundary } from '../../shared/model/manifest';
import { unlessMissing } from '../system/files';
import type { CheckpointSummary } from './checkpoint';
import { asLines, gitLines, gitSucceeds } from './git/command';
import { giveHistory } from './given-history';
import { gitPath, isRepoFolder } from './read-repo';
import type { Store } from './store';

/** Adds the history that has now arrived to a sandbox's shallow repos. Nothing that the agent has done is changed. */
export async function deepen(
  store: Store,
  root: string,
  checkpoint: CheckpointSummary,
  boundary: ShallowBoundary,
): Promise<void> {
  for (const repo of checkpoint.manifest.repos) {
    const oldest = oldestCommit(boundary, repo.path);
    const place = { cwd: join(root, repo.path) };
    if (!oldest || !(await isRepoFolder(place.cwd))) continue;
    const gitFolder = dirname(await gitPath(place, 'objects'));
    await giveHistory(store, repo, join(gitFolder, 'objects'));
    const present = new Set(await gitLines(place, ['for-each-ref', '--format=%(refname)']));
    const creations = Object.entries(repo.refs).flatMap(([name, oid]) =>
      present.has(name) || name === repo.branch ? [] : `create ${name} ${oid}`,
    );
    const create = (lines: string[]): Promise<boolean> =>
      gitSucceeds('add refs to a deepened repo', place, ['update-ref', '--stdin'], { input: asLines(lines) });
    // One name that the agent has taken meanwhile must not keep the other refs from being created.
    if (!(await create(creations))) for (const line of creations) await create([line]);
    const file = join(gitFolder, 'shallow');
    const listed = (await unlessMissing(readFile(file, 'utf8')))?.split('\n') ?? [];
    const remaining = [...new Set([...listed.filter((oid) => oid && oid !== oldest), ...repo.shallow])];
    await (remaining.length > 0 ? writeFile(file, asLines(remaining)) : rm(file, { force: true }));
  }
}
