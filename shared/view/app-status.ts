import { formatCost } from '../model/cost';
import { capabilitiesOf, LOCAL_CAVEAT } from '../model/host';
import { baseName } from '../model/repo-path';
import type { AppState } from '../protocol/app-api';
import { CANNOT_MOVE, type LidAnswer, lidAnswer } from '../rules/protection';
import { formatDuration, MINUTE } from '../text/quantities';
import { askingSessions } from './describe';
import { actionToOffer, type Notice, noticeAbout, questionNotice } from './notice';
import { sessionLabel } from './session-names';
import type { SandboxSession, SandboxView } from './views';

// What the app makes of its state: the notices, whether the lid can be closed, and the tray's icon.

const DEADLINE_WARNING_MS = 10 * MINUTE;
const LONG_RETRY_MS = 10 * MINUTE;

/** One session can fail or wait while the others work on. */
function sessionNotices(view: SandboxView, session: SandboxSession): [key: string, Notice][] {
  const { agentState, detail, question } = session;
  const key = `${view.id} ${agentState} ${view.sessions.indexOf(session)}`;
  const name = view.sessions.length > 1 ? sessionLabel(view.sessions, session) : 'the agent';
  if (agentState === 'failed') {
    const offers = view.overallState === 'failed' ? actionToOffer(view) : null;
    return [[key, noticeAbout(view, `${name} failed`, detail ?? '', offers)]];
  }
  if (agentState !== 'waiting' || question) return [];
  return [[key, noticeAbout(view, `${name} is waiting for you`, detail ?? 'Open its terminal to answer.')]];
}

function sandboxNotices(view: SandboxView, now: number): [key: string, Notice][] {
  const { overallState, stopReason, lastKnownState: state, detail, deadline, retry, sessions } = view;
  const cost = formatCost(view.cost);
  const stopsAtSleep = view.hostKind !== null && !capabilitiesOf(view.hostKind).outlivesSleep;
  const leftMs = Date.parse(deadline ?? '') - now;
  const notices: [key: string, Notice][] = [];
  const add = (key: string, title: string, body: string, offers: Notice['offers'] = null): void => {
    notices.push([`${view.id} ${key}`, noticeAbout(view, title, body, offers)]);
  };
  if (!view.automatic)
    add('moved', `handed off to ${view.host}`, stopsAtSleep ? LOCAL_CAVEAT : `The agent goes on in ${view.id}.`);
  if (overallState === 'done') {
    const title = sessions.length > 1 ? 'the agents have finished' : 'the agent has finished';
    add('done', title, `${view.summary ?? ''} It cost ${cost}.`, 'bringBack');
  }
  if (state === 'lost') add('lost', 'the agent failed', detail ?? '');
  else notices.push(...sessions.flatMap((session) => sessionNotices(view, session)));
  for (const session of askingSessions(view))
    notices.push([`${view.id} question ${session.question.id}`, questionNotice(view, session)]);
  if (retry && now - Date.parse(retry.since) >= LONG_RETRY_MS)
    add(`retry ${retry.since}`, 'the agent is held up', `${retry.reason} It is tried again until the deadline.`);
  if (stopReason === 'budget')
    add('budget', 'the budget is spent', `${view.id} stopped at ${cost}. Its files are kept.`, 'bringBack');
  if (stopReason === 'deadline')
    add('deadline', 'stopped at the deadline', `The files in ${view.id} are kept.`, actionToOffer(view));
  if (state === 'running' && overallState === 'working' && leftMs > 0 && leftMs <= DEADLINE_WARNING_MS) {
    const body = `${view.id} is still working, and will be stopped then.`;
    add(`soon ${deadline ?? ''}`, `${formatDuration(leftMs)} to the deadline`, body, 'extend');
  }
  return notices;
}

/** Every notice that holds now, by a key that stays the same for as long as it does. The app announces new keys. */
export function standingNotices(
  { sandboxes, protections, sessions, autoRepos }: AppState,
  now: number,
): Map<string, Notice> {
  const away = sandboxes.filter(
    ({ work, handedOff, overallState }) => work === 'away' && handedOff && overallState !== 'none',
  );
  // Somebody who has never turned automatic handoff on does not expect any session to be protected.
  const isNews = (reason: string | null): boolean =>
    reason !== 'already_handed_off' && (reason !== CANNOT_MOVE || autoRepos.length > 0);
  const exposed = protections.filter(
    ({ state, sessionId, reason }) =>
      (state === 'held' || (state === 'unprotected' && isNews(reason))) &&
      sessions.some(({ id, activity }) => id === sessionId && activity === 'working'),
  );
  return new Map([
    ...away.flatMap((view) => sandboxNotices(view, now)),
    ...exposed.map(({ repo, reason, detail, state }): [string, Notice] => [
      `${repo} ${reason ?? ''}`,
      {
        title: `${baseName(repo)}: ${state === 'held' ? 'the agent is held' : 'not protected'}`,
        body: detail,
        sandbox: null,
        offers: null,
      },
    ]),
  ]);
}

export function lidAnswerOf(state: AppState, now: number | null): LidAnswer {
  if (!state.isLoaded) {
    const text = 'Looking for agents';
    return {
      isSafe: false,
      text,
      headline: text,
      cause: null,
      waitingIn: null,
      checkpointAge: null,
      fix: null,
      warnings: [],
    };
  }
  return lidAnswer({ ...state, isMoving: Object.values(state.busy).some(({ isMove }) => isMove) }, now);
}

export const needsAttention = ({ work, sessions, state, stopReason, cutOff }: SandboxView): boolean =>
  work === 'away' &&
  (state === 'lost' ||
    sessions.some(({ agentState }) => agentState === 'failed' || agentState === 'waiting') ||
    cutOff ||
    stopReason === 'budget' ||
    stopReason === 'deadline');

export type TrayStatus = 'ready' | 'working' | 'attention' | 'unprotected';

export function trayStatusOf(state: AppState): TrayStatus {
  if (state.problem || state.protections.some((protection) => protection.state === 'held')) return 'attention';
  if (state.isLoaded && !lidAnswerOf(state, null).isSafe) return 'unprotected';
  if (state.sandboxes.some(needsAttention)) return 'attention';
  const isAnyWorking = state.sandboxes.some(
    ({ lastKnownState, overallState }) => lastKnownState === 'running' && overallState === 'working',
  );
  return isAnyWorking ? 'working' : 'ready';
}
