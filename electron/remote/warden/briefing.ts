import { AGENT_TITLES } from '../../../shared/model/agents';
import { type Occasion, sessionStatuses } from '../../../shared/model/sessions';
import { DEFAULT_PATIENCE_MS, movedSessions, type Spec } from '../../../shared/model/spec';
import { endOfWork, type WardenState } from '../../../shared/model/warden-state';
import type { Layout } from '../../../shared/protocol/keeper-calls';
import { formatDuration, listSome } from '../../../shared/text/quantities';
import { folderNotes } from './folder-notes';
import { networkNotes } from './network-notes';
import { pushNotes } from './push-notes';
import { gapWithReason } from '../../../shared/view/setup-text';

const ARRIVALS: Occasion[] = ['moved', 'slept', 'recovered'];
const STOPS: Partial<Record<Occasion, string>> = {
  stop: 'stopped',
  deadline: 'stopped at its deadline',
  budget: 'stopped when its budget was spent',
};

function whatHappened(occasion: Occasion, isNewSession: boolean, repo: string): string {
  if (occasion === 'host-restart')
    return 'The sandbox’s host restarted. Your files are as they were; background processes are gone.';
  if (STOPS[occasion])
    return `The sandbox ${STOPS[occasion]} and has started again. Its files are as they were; background processes are gone.`;
  if (occasion === 'recovered') {
    return `The sandbox was lost. This is a fresh one, restored at ${repo} from the last checkpoint. Later steps, installed packages, running processes, and ignored and temporary files are gone.`;
  }
  const what = isNewSession ? 'You are in' : 'This session has moved from the user’s laptop to';
  return `${what} a sandbox on another machine. The repo, with its uncommitted changes, is at ${repo}.`;
}

function aboutQuestions({ patienceMs = DEFAULT_PATIENCE_MS }: Spec): string {
  const waits =
    patienceMs === null
      ? 'Your work waits until they answer.'
      : `A choice that they have not answered after ${formatDuration(patienceMs)} comes back to you to decide. A plan or a permission waits until they answer.`;
  return `The user may be away, so decide what you reasonably can. If you need them, ask with your tool for questions, where you have one, and not in a reply. ${waits}`;
}

function aboutOtherSessions(spec: Spec, session: number): string[] {
  const others = movedSessions(spec)
    .filter((_, place) => place !== session)
    .map(({ agent, sessionId }) => `${AGENT_TITLES[agent]} ${sessionId ?? '(a new session)'}`);
  if (others.length === 0) return [];
  return [`Other sessions share this repo, and may change its files while you work: ${others.join(', ')}.`];
}

interface Circumstances {
  layout: Layout;
  now: number;
  /** Why the agent's last turn ended early, if it did. */
  explanation?: string;
}

/** What an agent that is being started is told ahead of its instruction. Null if nothing has happened. */
export function briefing(
  state: WardenState,
  session: number,
  { layout, now, explanation }: Circumstances,
): string | null {
  const { spec, setup } = state;
  const { untold: occasion, sessionId } = sessionStatuses(state)[session] ?? {};
  const lines = explanation ? [`${explanation} Your files are kept; background tasks are gone.`] : [];
  if (!occasion) return explanation ? `[Lidhop] ${lines.join('\n')}` : null;
  const deadline = endOfWork(state);
  lines.push(
    whatHappened(occasion, !sessionId, layout.repo),
    aboutQuestions(spec),
    ...aboutOtherSessions(spec, session),
  );
  if (ARRIVALS.includes(occasion)) {
    lines.push(...folderNotes(spec, layout));
    if (spec.missing.length > 0) lines.push(`These did not come along: ${listSome(spec.missing, 30)}.`);
    const { missingPrograms = [], rehearsal } = state;
    if (missingPrograms.length > 0)
      lines.push(
        `These programs were used on the laptop, and are not installed here: ${listSome(missingPrograms, 30)}.`,
      );
    if (rehearsal?.gaps?.length)
      lines.push(`These came along, and did not work when tried: ${listSome(rehearsal.gaps.map(gapWithReason), 30)}.`);
    if (occasion === 'slept')
      lines.push('The laptop went to sleep or offline. The files may be a step ahead of this conversation.');
    const since = occasion === 'slept' ? ', though not for dependencies that were added in this turn' : '';
    if (setup?.ok) lines.push(`The repo’s set-up command has already run${since}.`);
    else if (setup) lines.push(`The repo’s set-up command failed. Its output ended:\n${setup.output.slice(-1500)}`);
  }
  if (Object.keys(state.cut).length > 0)
    lines.push(
      'The git history is still on its way from the laptop, and may not arrive. Until it has, the repo is shallow, with only the current branch.',
    );
  lines.push(...networkNotes(state), ...pushNotes(spec));
  if (state.deadline !== null)
    lines.push(
      `Your deadline is ${new Date(deadline).toUTCString()}, in ${formatDuration(deadline - now)}. You will be stopped then, and the files kept.`,
    );
  return `[Lidhop] ${lines.join('\n')}`;
}
