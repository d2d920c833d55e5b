import { shellQuote } from '../../../shared/text/shell-quote';
import type { RepoReading } from '../../checkpoint/read-repo';
import { refsKeptIn } from '../../checkpoint/return-refs';
import type { Store } from '../../checkpoint/store';

// What the user is told where there is no history, so that a return keeps its refs in a git folder of Lidhop's own.

/** How the user runs git on the refs that a return has kept for `repo`. */
export function gitForKeptRefs(store: Store, repo: RepoReading): string {
  const folder = refsKeptIn(store, repo);
  return folder === undefined ? 'git' : shellQuote('git', '--git-dir', folder);
}

/** Says where the agent's commits are, and how to take them. Undefined if `refs` are in the repo itself. */
export function keptCommitsNotice(store: Store, repo: RepoReading, refs: readonly string[]): string | undefined {
  const folder = refsKeptIn(store, repo);
  const [first] = refs;
  if (folder === undefined || first === undefined) return undefined;
  const fetch = `${shellQuote('git', 'fetch', folder, first)} && git reset FETCH_HEAD`;
  const [what, command] = repo.state.isPlainFolder
    ? ['This folder is not a git repo', `git init && ${fetch}`]
    : ['This repo has no commit', fetch];
  return `${what}, so the agent’s commits are kept outside it. To make them its history once the work is applied, run in ${repo.place.cwd}: ${command}`;
}
