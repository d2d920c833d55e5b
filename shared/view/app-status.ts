import { formatCost } from '../model/cost';
import { LOCAL_CAVEAT } from '../model/host';
import { baseName } from '../model/repo-path';
import type { AppState } from '../protocol/app-api';
import { type LidAnswer, lidAnswer } from '../rules/protection';
import { formatDuration, MINUTE } from '../text/quantities';
import { aboutSandbox, type Notice, offerFor } from './notice';
import type { SandboxView } from './views';

// What the app makes of its state: the notices, the lid's answer and the tray's mood.

const DEADLINE_WARNING_MS = 10 * MINUTE;
const LONG_RETRY_MS = 10 * MINUTE;

function sandboxNotices(view: SandboxView, now: number): [key: string, Notice][] {
  const { agentState, stopReason, lastKnownState: state, detail, deadline, retry } = view;
  const cost = formatCost(view.cost);
  const leftMs = Date.parse(deadline ?? '') - now;
  const notices: [isTrue: boolean, key: string, title: string, body: string, offers: Notice['offers']][] = [
    [
      !view.automatic,
      'moved',
      `handed off to ${view.host}`,
      view.hostKind === 'local' ? LOCAL_CAVEAT : `The agent goes on in ${view.id}.`,
      null,
    ],
    [
      agentState === 'done' && !view.interactive,
      'done',
      'the agent has finished',
      `${view.summary ?? ''} It cost ${cost}.`,
      'bringBack',
    ],
    [
      agentState === 'failed' || state === 'lost',
      'failed',
      'the agent failed',
      detail ?? '',
      state === 'lost' ? null : offerFor(view),
    ],
    [
      retry !== null && now - Date.parse(retry.since) >= LONG_RETRY_MS,
      `retry ${retry?.since ?? ''}`,
      'the agent is held up',
      `${retry?.reason ?? ''} It is tried again until the deadline.`,
      null,
    ],
    [
      agentState === 'waiting',
      'waiting',
      'the agent is waiting for you',
      detail ?? 'Open its terminal to answer.',
      null,
    ],
    [
      stopReason === 'budget',
      'budget',
      'the budget is spent',
      `${view.id} stopped at ${cost}. Its files are kept.`,
      'bringBack',
    ],
    [
      stopReason === 'deadline',
      'deadline',
      'stopped at the deadline',
      `The files in ${view.id} are kept.`,
      offerFor(view),
    ],
    [
      state === 'running' && agentState === 'working' && leftMs > 0 && leftMs <= DEADLINE_WARNING_MS,
      `soon ${deadline ?? ''}`,
      `${formatDuration(leftMs)} to the deadline`,
      `${view.id} is still working, and will be stopped then.`,
      'extend',
    ],
  ];
  return notices.flatMap(([isTrue, key, ...words]): [string, Notice][] =>
    isTrue ? [[`${view.id} ${key}`, aboutSandbox(view, ...words)]] : [],
  );
}

/** Every notice that holds now, by a key that stays the same for as long as it does. A new key is news. */
export function standingNotices({ sandboxes, protections, sessions }: AppState, now: number): Map<string, Notice> {
  const away = sandboxes.filter(
    ({ work, handedOff, agentState }) => work === 'away' && handedOff && agentState !== 'none',
  );
  const exposed = protections.filter(
    ({ state, sessionId, reason }) =>
      (state === 'held' || (state === 'unprotected' && reason !== 'already_handed_off')) &&
      sessions.some(({ id, activity }) => id === sessionId && activity === 'working'),
  );
  return new Map([
    ...away.flatMap((view) => sandboxNotices(view, now)),
    ...exposed.map(({ sessionId, repo, reason, detail, state }): [string, Notice] => [
      `${sessionId} ${reason ?? ''}`,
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
  if (!state.isLoaded) return { isSafe: false, text: 'Looking for agents', fix: null, warnings: [] };
  return lidAnswer({ ...state, isMoving: Object.values(state.busy).some(({ isMove }) => isMove) }, now);
}

export const needsAttention = ({ work, agentState, state, stopReason, cutOff }: SandboxView): boolean =>
  work === 'away' &&
  (state === 'lost' ||
    agentState === 'failed' ||
    agentState === 'waiting' ||
    cutOff ||
    stopReason === 'budget' ||
    stopReason === 'deadline');

export type TrayStatus = 'ready' | 'working' | 'attention' | 'unprotected';

export function trayStatusOf(state: AppState): TrayStatus {
  if (state.problem || state.protections.some((protection) => protection.state === 'held')) return 'attention';
  if (state.isLoaded && !lidAnswerOf(state, null).isSafe) return 'unprotected';
  if (state.sandboxes.some(needsAttention)) return 'attention';
  return state.sandboxes.some(
    ({ lastKnownState, agentState }) => lastKnownState === 'running' && agentState === 'working',
  )
    ? 'working'
    : 'ready';
}
