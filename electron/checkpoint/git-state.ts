// What a checkpoint holds of git's own state, besides the manifest.
import type { LeftBehind } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import { MODE, type Tree } from '../../shared/model/tree';
import { readTree } from './checkpoint';
import type { RepoReading } from './read-repo';
import { type Store, writeBlob } from './store';

/** What stays behind is kept out of the index too. If it is committed, the other end gets it as HEAD has it. */
export async function collectIndexes(repos: RepoReading[], left: Map<string, LeftBehind>, work: Tree): Promise<Tree> {
  const index: Tree = new Map();
  for (const [number, { place, state, index: entries }] of repos.entries()) {
    const staysBehind = (path: string): boolean => left.has(joinPath(state.path, path));
    const hidden = new Set<string>();
    for (const { stage, path, mode, oid } of entries) {
      const inWork = work.get(joinPath(state.path, path));
      // Most entries are the working tree's too, and sharing them saves memory.
      const entry = inWork?.oid === oid && inWork.mode === mode ? inWork : { mode, oid };
      if (left.size > 0 && staysBehind(path)) hidden.add(path);
      else index.set(`${number}/${stage}/${path}`, entry);
    }
    if (hidden.size === 0) continue;

    for (const flag of ['intentToAdd', 'skipWorktree', 'assumeUnchanged'] as const)
      state[flag] = state[flag].filter((path) => !hidden.has(path));
    const committed = state.head ? await readTree(place, state.head) : undefined;
    for (const path of hidden) {
      const entry = committed?.get(path);
      const note = left.get(joinPath(state.path, path));
      if (!entry || !note || entry.mode === MODE.submodule) continue;
      index.set(`${number}/0/${path}`, entry);
      work.set(note.path, entry);
      if (note.reason === 'env') note.reason = 'committed-env';
    }
  }
  return index;
}

export async function storeStateFiles(store: Store, repos: readonly RepoReading[]): Promise<Tree> {
  const state: Tree = new Map();
  for (const [number, repo] of repos.entries())
    for (const [name, bytes] of repo.stateFiles)
      state.set(`${number}/${name}`, { mode: MODE.file, oid: await writeBlob(store, bytes) });
  return state;
}
