import { NOTHING_PUSHED, type PushAccess, type PushRecord, repoUrlOf } from '../model/push';
import { plainLine } from '../text/plain-text';

// Scripts depend on these names: add, never rename.

/** Which branches of which repo may be pushed. */
export interface PushTarget {
  repo: string;
  branches: string[];
}

export type PushView = PushTarget & {
  [List in keyof PushRecord]: (Omit<PushRecord[List][number], 'at'> & { at: string })[];
};

export const pushTargetOf = (access: PushAccess): PushTarget => ({
  repo: repoUrlOf(access),
  branches: access.branches,
});

export function pushViewOf(access: PushAccess | undefined, record = NOTHING_PUSHED): PushView | null {
  const dated = <T extends { at: number }>(list: T[]) =>
    list.map((entry) => ({ ...entry, at: new Date(entry.at).toISOString() }));
  if (!access) return null;
  const { pushed, pullRequests, refused } = record;
  return { ...pushTargetOf(access), pushed: dated(pushed), pullRequests: dated(pullRequests), refused: dated(refused) };
}

export const describePushTarget = (target: PushTarget | null): string =>
  target
    ? plainLine(`${target.branches.join(', ')} to ${target.repo}, with pull requests; no force or deletion`)
    : 'nothing';

const MOST_REFUSALS_SHOWN = 3;

/** The rows of a sandbox's status, each a label and a line. */
export function pushFacts(view: PushView | null): [string, string][] {
  if (!view) return [];
  const rows = (label: string, lines: string[]): [string, string][] => lines.map((line) => [label, plainLine(line)]);
  return [
    ['may push', describePushTarget(view)],
    ...rows(
      'pushed',
      view.pushed.map(({ branch, commit }) => `${branch} at ${commit.slice(0, 8)}`),
    ),
    ...rows(
      'pull request',
      view.pullRequests.map(({ branch, url }) => `${url} (${branch})`),
    ),
    ...rows(
      'refused',
      view.refused.slice(-MOST_REFUSALS_SHOWN).map(({ what, reason }) => `${what}: ${reason}`),
    ),
  ];
}
