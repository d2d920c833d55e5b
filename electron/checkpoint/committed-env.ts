import { historyTips } from '../../shared/model/manifest';
import { joinPath } from '../../shared/model/repo-path';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { logIgnored } from '../system/debug-log';
import { asLines, GitError, gitRecords, tryGit } from './git/command';
import type { RepoReading } from './read-repo';

/** Searching a long history for a warning isn't worth more of the user's time. */
const HISTORY_SEARCH_MS = 1500;

interface EarlierSearch {
  tips: string[];
  files: string[];
}

const excluding = (tips: readonly string[]): string[] => tips.map((oid) => `^${oid}`);

/** False after a rewrite, which may have been made to take such a file out. */
async function isStillInHistory({ place, state }: RepoReading, { tips }: EarlierSearch): Promise<boolean> {
  const input = asLines([...tips, ...excluding(historyTips([state]))]);
  const { code, stdout } = await tryGit(place, ['rev-list', '--max-count=1', '--stdin'], { input });
  return code === 0 && stdout.length === 0;
}

/** `.env` files that some commit has, and which therefore travel with the history. Only what is new since `last` is searched. */
export async function committedEnvFiles(repo: RepoReading, last?: EarlierSearch): Promise<string[]> {
  const { place, state } = repo;
  if (!state.head) return [];
  const tips = historyTips([state]);
  if (last?.tips.join() === tips.join()) return last.files;
  const searched = last && (await isStillInHistory(repo, last)) ? last : { tips: [], files: [] };
  const globbing = { ...place, env: { ...place.env, GIT_LITERAL_PATHSPECS: '0' } };
  const added = ['--format=', '--name-only', '-z', '--no-renames', '--no-show-signature', '--diff-filter=A'];
  const args = ['log', '--stdin', ...added, '--', ':(glob)**/.env*'];
  const [log, inHead] = await Promise.all([
    tryGit(globbing, args, { input: asLines([...tips, ...excluding(searched.tips)]), timeoutMs: HISTORY_SEARCH_MS }),
    gitRecords(place, ['ls-tree', '-r', '-z', '--name-only', '--full-tree', state.head]),
  ]);
  if (log.code !== 0) logIgnored('search the whole history for .env files')(new GitError(args, log));
  const found = [...inHead, ...log.stdout.toString().split('\0')].filter(isEnvFile);
  return [...new Set([...found.map((path) => joinPath(state.path, path)), ...searched.files])];
}
