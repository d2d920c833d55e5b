import { create } from 'zustand';
import { useShallow } from 'zustand/react/shallow';
import { type AppState, INITIAL_STATE } from '../../shared/protocol/app-api';
import { plainLine } from '../../shared/text/plain-text';
import { repoName } from '../../shared/view/repo-names';
import { describeAgents } from '../../shared/view/session-names';
import type { SandboxView } from '../../shared/view/views';

/** A copy of the app's state. Only events change it. */
export const useApp = create<AppState>(() => INITIAL_STATE);

/** The time, for countdowns. */
export const useNow = create<number>(() => Date.now());

export const useSandbox = (id: string): SandboxView | undefined =>
  useApp(({ sandboxes }) => sandboxes.find((view) => view.id === id));

/** The name of a repo, with its parent folders where another repo has the same name. */
export function useRepoNames(): (repo: string) => string {
  const repos = useApp(
    useShallow(({ sandboxes, sessions, autoRepos }) =>
      [...sandboxes, ...sessions, ...autoRepos].map(({ repo }) => repo),
    ),
  );
  return (repo) => plainLine(repoName(repo, repos));
}

/** What a sandbox's work is called: its session's title, or else what it was first told to do. */
export function useTitle({ sessionId, task, sessions }: SandboxView): string {
  const title = useApp(({ titles }) => titles[sessionId ?? '']);
  return plainLine(title ?? task?.replace(/\s+/g, ' ').trim() ?? `${describeAgents(sessions)} session`);
}

/** Whether an agent on this computer has one of the sandbox's sessions open, as a terminal that followed it does. */
export const useIsOpenHere = ({ sessions }: Pick<SandboxView, 'sessions'>): boolean =>
  useApp((state) => state.sessions.some(({ id }) => sessions.some(({ sessionId }) => sessionId === id)));
