// The git half of the strategy "auto": keeps the agent's commits on the branch, though HEAD or the index has changed here.
import type { RepoState } from '../../../shared/model/manifest';
import { sameEntry, type Tree } from '../../../shared/model/tree';
import { happenedWith, type StepsTaken } from '../../../shared/rules/repeated-steps';
import { SECOND } from '../../../shared/text/quantities';
import type { Capture } from '../../checkpoint/capture';
import { readTree } from '../../checkpoint/checkpoint';
import { asLines, gitLines, type GitPlace, tryGit } from '../../checkpoint/git/command';
import { listRefs } from '../../checkpoint/git/queries';
import { indexAt } from '../../checkpoint/move-head';
import { withShallowFile } from '../../checkpoint/pack-objects';
import type { Store } from '../../checkpoint/store';
import { replayCommits, withChange } from './replay-commits';
import type { ReturnSides } from './sides';

const MOST_REPLAYED = 200;

/** One repo as it was handed off, as it is here, and as the sandbox left it. */
export type RepoVersions = Record<'base' | 'local' | 'remote', RepoState & { head: string }>;

interface Commit {
  oid: string;
  tree: string;
  parents: string[];
  at: number;
  subject: string;
  /** The other side has a commit with the same patch. */
  isOnBothSides: boolean;
}

/** The commits that only one of two heads has, oldest first. */
async function commitsOnlyIn(store: Store, head: string, other: string): Promise<Commit[]> {
  const walk = ['rev-list', '--reverse', '--topo-order', '--right-only', '--cherry-mark', `-${MOST_REPLAYED + 1}`];
  const lines = await gitLines(store, [...walk, '--format=%m%x00%H%x00%T%x00%P%x00%ct%x00%s', `${other}...${head}`]);
  return lines
    .filter((line) => line.includes('\0'))
    .map((line) => {
      const [mark, oid = '', tree = '', parents = '', seconds, subject = ''] = line.split('\0');
      return {
        oid,
        tree,
        parents: parents.split(' '),
        at: Number(seconds) * SECOND,
        subject,
        isOnBothSides: mark === '=',
      };
    });
}

const isAncestor = async (store: Store, earlier: string, later: string): Promise<boolean> =>
  (await tryGit(store, ['merge-base', '--is-ancestor', earlier, later])).code === 0;

/** A commit that another ref has too, as after a push, can't be taken off the branch. */
async function isOnlyOnBranch(store: Store, repo: GitPlace, commits: readonly Commit[]): Promise<boolean> {
  const others = [...(await listRefs(repo, 'refs/remotes', 'refs/tags'))];
  const input = asLines([...commits.map(({ oid }) => oid), ...others.map(([, oid]) => `^${oid}`)]);
  const own = await gitLines(store, ['rev-list', '--ignore-missing', `-${MOST_REPLAYED + 1}`, '--stdin'], input);
  return commits.every(({ oid }) => own.includes(oid));
}

/**
 * The sandbox's head, if every commit that was made here was made there too. Otherwise its commits, on top of the
 * user's. Undefined if they don't apply there.
 */
export async function joinedHead(
  borrowed: Store,
  repo: GitPlace,
  { base, local, remote }: RepoVersions,
  readSteps: () => Promise<StepsTaken>,
): Promise<string | undefined> {
  if (local.head === base.head || local.head === remote.head) return remote.head;
  const store = await withShallowFile(borrowed, [local]);
  const [ours, theirs, steps] = await Promise.all([
    commitsOnlyIn(store, local.head, remote.head),
    commitsOnlyIn(store, remote.head, local.head),
    readSteps(),
  ]);
  const isByAgent = ({ at }: Commit): boolean =>
    steps.local.some((step) => /\bcommit\b/.test(step.input) && happenedWith(step, at));
  const isSame = (here: Commit, there: Commit): boolean =>
    here.tree === there.tree || (here.subject === there.subject && isByAgent(here));
  const areRepeats =
    ours.length === 0
      ? await isAncestor(store, base.head, local.head)
      : ours.every((here) => here.isOnBothSides || theirs.some((there) => isSame(here, there))) &&
        (await isOnlyOnBranch(store, repo, ours));
  if (areRepeats) return remote.head;

  if (local.branch !== remote.branch || !(await isAncestor(store, base.head, remote.head))) return undefined;
  // Commits from before the handoff that the user has since rewritten or dropped are not the agent's.
  const made = new Set(await gitLines(store, ['rev-list', `-${MOST_REPLAYED + 1}`, remote.head, `^${base.head}`]));
  const wanted = theirs.filter(
    (there) => made.has(there.oid) && !there.isOnBothSides && !ours.some((here) => isSame(here, there)),
  );
  if (made.size > MOST_REPLAYED || wanted.some(({ parents }) => parents.length !== 1)) return undefined;
  return replayCommits(
    store,
    wanted.map(({ oid }) => oid),
    local.head,
  );
}

/**
 * The index that goes with the new head. What either side had staged stays staged, and nothing else is: an entry that
 * was left as it is would show as a staged reversal of a commit.
 */
export async function joinedIndex(
  sides: ReturnSides,
  { store, checkpoint }: Capture,
  { local, remote, base }: RepoVersions,
  head: string,
): Promise<Tree> {
  const [baseIndex, localIndex, remoteIndex] = [sides.base, checkpoint, sides.remote].map((side) =>
    indexAt(side, local.path),
  ) as [Tree, Tree, Tree];
  const [localHead, remoteHead, newHead] = (await Promise.all(
    [local.head, remote.head, head].map((oid) => readTree(store, oid, sides.settings.limits.files)),
  )) as [Tree, Tree, Tree];
  const baseHead = base.head === local.head ? localHead : await readTree(store, base.head);
  const keys = [...localIndex.keys(), ...remoteIndex.keys()].map((key) => key.slice(2));
  const index: Tree = new Map();
  for (const path of new Set([...keys, ...newHead.keys()])) {
    const [was, here, there] = [baseIndex, localIndex, remoteIndex].map((side) => side.get(`0/${path}`));
    const isUntouchedThere = sameEntry(was, there) && sameEntry(baseHead.get(path), remoteHead.get(path));
    const isStagedHere = !sameEntry(here, was) && !sameEntry(here, localHead.get(path));
    const usual = sameEntry(newHead.get(path), remoteHead.get(path)) ? there : newHead.get(path);
    let entry = usual;
    if (isUntouchedThere && sameEntry(newHead.get(path), localHead.get(path))) entry = here;
    else if (isStagedHere) {
      const from = sameEntry(localHead.get(path), baseHead.get(path)) ? was : localHead.get(path);
      const merged = await withChange(store, usual, { path, from, to: here });
      entry = merged === null ? usual : merged;
    }
    if (entry) index.set(`0/${path}`, entry);
  }
  return index;
}
