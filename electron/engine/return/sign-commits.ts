// Signs the agent's commits as they come home, where git would have signed them here. The signing key never moves.
import { join } from 'node:path';
import { messageOf } from '../../../shared/model/errors';
import type { RepoState } from '../../../shared/model/manifest';
import { MINUTE, plural } from '../../../shared/text/quantities';
import { type Checkpoint, writeCheckpoint } from '../../checkpoint/checkpoint';
import { asLines, GitError, gitLines, gitOrNull, type GitPlace, tryGit } from '../../checkpoint/git/command';
import { listRefs } from '../../checkpoint/git/queries';
import { repoIn } from '../../checkpoint/move-head';
import { withShallowFile } from '../../checkpoint/pack-objects';
import type { RepoReading } from '../../checkpoint/read-repo';
import type { Store } from '../../checkpoint/store';
import type { Assessment } from './assess';
import { withHead } from './commits';

const MOST_SIGNED = 200;
/** Time for the user to type a passphrase or touch a key. */
const SIGNING_MS = MINUTE;
const FIELDS = ['%T', '%P', '%an', '%ae', '%ad', '%cn', '%ce', '%cd', '%B'];

/** Oldest first. */
function commitsOf(store: Store, head: string, without: Iterable<string>): Promise<string[]> {
  const walk = ['rev-list', '--reverse', '--topo-order', '--ignore-missing', `-${MOST_SIGNED + 1}`, '--stdin'];
  return gitLines(store, walk, asLines([head, ...Array.from(without, (oid) => `^${oid}`)]));
}

/** git runs in the user's repo, for all of its settings, and writes to the store. */
async function signedCopy(store: Store, repo: GitPlace, oid: string, copies: Map<string, string>): Promise<string> {
  const show = ['log', '-1', '--no-show-signature', '--encoding=UTF-8', '--date=raw'];
  const text = (await gitOrNull(store, [...show, `--pretty=format:${FIELDS.join('%x00')}%x00`, oid])) ?? '';
  const [tree = '', parents = '', ...rest] = text.split('\0');
  const names = ['AUTHOR', 'COMMITTER'].flatMap((role) =>
    ['NAME', 'EMAIL', 'DATE'].map((part) => `GIT_${role}_${part}`),
  );
  const env = {
    ...Object.fromEntries(names.map((name, position) => [name, rest[position] ?? ''])),
    GIT_OBJECT_DIRECTORY: join(store.cwd, 'objects'),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: store.env.GIT_ALTERNATE_OBJECT_DIRECTORIES ?? '',
  };
  const parentFlags = parents.split(' ').flatMap((parent) => (parent ? ['-p', copies.get(parent) ?? parent] : []));
  const args = ['-c', 'i18n.commitEncoding=UTF-8', 'commit-tree', '-S', ...parentFlags, tree];
  const exit = await tryGit({ ...repo, env }, args, { input: rest[names.length], timeoutMs: SIGNING_MS });
  if (exit.code !== 0) throw new GitError(args, exit);
  return exit.stdout.toString().trim();
}

async function signRepo(
  borrowed: Store,
  { place, state }: RepoReading,
  wanted: RepoState & { head: string },
): Promise<{ head: string; notices: string[] }> {
  const store = await withShallowFile(borrowed, [state, wanted]);
  const where = state.path && ` in ${state.path}`;
  const known = [...(await listRefs(place, 'refs/heads', 'refs/remotes', 'refs/tags'))]
    .filter(([name]) => !name.startsWith('refs/heads/lidhop/'))
    .map(([, oid]) => oid)
    .concat(state.head ?? []);
  const pushed = Object.entries(wanted.refs).flatMap(([name, oid]) => (name.startsWith('refs/remotes/') ? oid : []));
  const arriving = await commitsOf(store, wanted.head, known);
  const commits = await commitsOf(store, wanted.head, [...known, ...pushed]);
  const notices =
    arriving.length > commits.length
      ? [
          `Lidhop did not sign ${plural(arriving.length - commits.length, 'commit')}${where} that the remote already has.`,
        ]
      : [];
  if (commits.length === 0) return { head: wanted.head, notices };
  try {
    if (commits.length > MOST_SIGNED) throw new Error(`There are more than ${MOST_SIGNED}.`);
    const copies = new Map<string, string>();
    for (const oid of commits) copies.set(oid, await signedCopy(store, place, oid, copies));
    notices.push(`Signed ${plural(commits.length, 'commit')}${where}, so the ids differ from those in the sandbox.`);
    return { head: copies.get(wanted.head) ?? wanted.head, notices };
  } catch (error) {
    const [first = ''] = commits;
    const fix = `git rebase --autostash --rebase-merges --force-rebase --gpg-sign ${first.slice(0, 12)}^`;
    notices.push(`The agent’s commits${where} are not signed. ${messageOf(error)}\nTo sign them: ${fix}`);
    return { head: wanted.head, notices };
  }
}

/** A failure to sign never holds the work up. The commits then come unsigned, and a notice says so. */
export async function withSignedCommits(assessment: Assessment): Promise<Assessment> {
  const { moves } = assessment;
  const { store, repos } = assessment.local;
  let target: Checkpoint = moves.target;
  const notices = [...assessment.notices];
  for (const repo of repos.filter(({ state }) => moves.movedRepos.includes(state.path))) {
    const wanted = repoIn(target, repo.state.path);
    if (!wanted?.head || (await gitOrNull(repo.place, ['config', '--type=bool', 'commit.gpgsign'])) !== 'true')
      continue;
    const signed = await signRepo(store, repo, { ...wanted, head: wanted.head });
    notices.push(...signed.notices);
    if (signed.head !== wanted.head) target = withHead(target, wanted, signed.head);
  }
  if (target !== moves.target) target = await writeCheckpoint(store, target);
  return { ...assessment, notices, moves: { ...moves, target } };
}
