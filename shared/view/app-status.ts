import { capabilitiesOf, LOCAL_CAVEAT } from '../model/host';
import { baseName } from '../model/repo-path';
import type { AppState } from '../protocol/app-api';
import { CANNOT_MOVE, isHeld, type LidAnswer, lidAnswer } from '../rules/protection';
import { listSome, SECOND } from '../text/quantities';
import { briefly, movedKey, type Notice, noticeAbout, questionNotice } from './notice';
import { isAtWork } from './report';
import { sandboxEvents } from './sandbox-events';
import type { SandboxView } from './views';

// What the app makes of its state: the notices, whether the lid can be closed, and the tray's icon.

function sandboxNotices(view: SandboxView, now: number): [key: string, Notice][] {
  const notices = sandboxEvents({ ...view, summary: briefly(view.summary) }, now).map(
    ({ key, title, body, offers, asking }): [string, Notice] => [
      `${view.id} ${key}`,
      asking ? questionNotice(view, asking) : noticeAbout(view, title, body, offers),
    ],
  );
  if (view.cutOff) {
    const body = `The agent in ${view.id} was cut off. Its files are kept.`;
    notices.push([`${view.id} cut off`, noticeAbout(view, `${view.host} restarted`, body, 'resume')]);
  }
  if (view.automatic || !isAtWork(view)) return notices;
  const stopsAtSleep = view.hostKind !== null && !capabilitiesOf(view.hostKind).outlivesSleep;
  const body = stopsAtSleep ? LOCAL_CAVEAT : `The agent goes on in ${view.id}.`;
  return [[movedKey(view), noticeAbout(view, `handed off to ${view.host}`, body)], ...notices];
}

function conflictNotice(view: SandboxView): [key: string, Notice] {
  return [
    `${view.id} conflicts`,
    noticeAbout(view, 'the return left conflicts', `They are in ${listSome(view.conflicts)}.`),
  ];
}

const HELD_GRACE_MS = 10 * SECOND;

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
    (protection) =>
      (isHeld(protection, sandboxes) || (protection.state === 'unprotected' && isNews(protection.reason))) &&
      sessions.some(({ id, activity }) => id === protection.sessionId && activity === 'working'),
  );
  return new Map([
    ...away.flatMap((view) => sandboxNotices(view, now)),
    ...sandboxes.filter(({ conflicts }) => conflicts.length > 0).map(conflictNotice),
    ...exposed.map(({ repo, reason, detail, state }): [string, Notice] => [
      `${repo} ${reason ?? ''}`,
      {
        title: `${baseName(repo)}: ${state === 'held' ? 'the agent is held' : 'not protected'}`,
        body: detail,
        sandbox: null,
        offers: null,
        ...(state === 'held' && { graceMs: HELD_GRACE_MS }),
      },
    ]),
  ]);
}

/** The key of `AppState.busy` while the app installs an update. */
export const UPDATE_ACTION = 'app update';

export function lidAnswerOf(state: AppState, now: number | null): LidAnswer {
  if (!state.isLoaded || UPDATE_ACTION in state.busy) {
    const text = state.isLoaded ? 'Keep the lid open: Lidhop is updating' : 'Looking for agents';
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

export function needsAttention(view: SandboxView): boolean {
  const { work, sessions, state, overallState, stopReason, cutOff, conflicts } = view;
  if (work !== 'away') return conflicts.length > 0;
  return (
    state === 'lost' ||
    sessions.some(({ agentState }) => agentState === 'failed' || agentState === 'waiting') ||
    cutOff ||
    (overallState !== 'done' && (stopReason === 'budget' || stopReason === 'deadline'))
  );
}

export type SandboxGroup = 'needsYou' | 'working' | 'finished';

/** A sandbox that gets no further without the user needs them, even if they paused it themselves. */
export function groupOf(view: SandboxView): SandboxGroup {
  const { work, keptAside, overallState, lastKnownState } = view;
  if (needsAttention(view)) return 'needsYou';
  if (work !== 'away') return work === 'home' || keptAside ? 'finished' : 'needsYou';
  if (overallState === 'done' && lastKnownState !== 'paused') return 'finished';
  return isAtWork(view) || !view.handedOff ? 'working' : 'needsYou';
}

export type TrayStatus = 'ready' | 'working' | 'attention' | 'unprotected';

export function trayStatusOf(state: AppState): TrayStatus {
  if (state.problem || state.protections.some((protection) => isHeld(protection, state.sandboxes))) return 'attention';
  if (state.isLoaded && !lidAnswerOf(state, null).isSafe) return 'unprotected';
  if (state.sandboxes.some(needsAttention)) return 'attention';
  const isAnyWorking = state.sandboxes.some(
    ({ lastKnownState, overallState }) => lastKnownState === 'running' && overallState === 'working',
  );
  return isAnyWorking ? 'working' : 'ready';
}
