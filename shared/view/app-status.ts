import { capabilitiesOf, LOCAL_CAVEAT } from '../model/host';
import { baseName } from '../model/repo-path';
import type { AppState } from '../protocol/app-api';
import { CANNOT_MOVE, type LidAnswer, lidAnswer } from '../rules/protection';
import { type Notice, noticeAbout, questionNotice } from './notice';
import { sandboxEvents } from './sandbox-events';
import type { SandboxView } from './views';

// What the app makes of its state: the notices, whether the lid can be closed, and the tray's icon.

function sandboxNotices(view: SandboxView, now: number): [key: string, Notice][] {
  const notices = sandboxEvents(view, now).map(({ key, title, body, offers, asking }): [string, Notice] => [
    `${view.id} ${key}`,
    asking ? questionNotice(view, asking) : noticeAbout(view, title, body, offers),
  ]);
  if (view.automatic) return notices;
  const stopsAtSleep = view.hostKind !== null && !capabilitiesOf(view.hostKind).outlivesSleep;
  const body = stopsAtSleep ? LOCAL_CAVEAT : `The agent goes on in ${view.id}.`;
  return [[`${view.id} moved`, noticeAbout(view, `handed off to ${view.host}`, body)], ...notices];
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
