// Which notifications a host owes its user now, and which buttons each has.
import type { Answer, Question } from '../model/question';
import { isUp } from '../model/warden-state';
import { clip, plainLine } from '../text/plain-text';
import { formatUsd, parseDuration } from '../text/quantities';
import { controlsOf, describeTimeLeft } from '../view/describe';
import { EXTEND_BY } from '../view/notice';
import { type SandboxEvent, sandboxEvents } from '../view/sandbox-events';
import type { SandboxView } from '../view/views';
import { chosenOptions } from './typed-answer';
import { hasKeyFor, type WardenStatus } from './warden/status';

const LONGEST_LABEL = 40;
/** As many as two messages have room for. */
const MOST_OPTION_BUTTONS = 6;

export type ButtonAction =
  | { kind: 'answer'; question: Question; answer: Answer }
  | { kind: 'extend'; byMs: number }
  | { kind: 'raiseBudget'; toUsd: number }
  | { kind: 'stop' };

export interface Button {
  /** Tells it from the event's other buttons. */
  id: string;
  label: string;
  action: ButtonAction;
}

export interface HostEvent extends SandboxEvent {
  buttons: Button[];
}

/** The number keeps an option from passing for one of Lidhop's own buttons. */
function answerButtons(question: Question): Button[] {
  const button = (id: string, label: string, answer: Answer): Button => ({
    id,
    label,
    action: { kind: 'answer', question, answer },
  });
  if (question.kind !== 'choice')
    return [button('approve', 'Approve', { kind: 'approve' }), button('deny', 'Deny', { kind: 'deny' })];
  return question.options.slice(0, MOST_OPTION_BUTTONS).map((option, place) => {
    const label = clip(plainLine(`${place + 1}. ${option}`), LONGEST_LABEL);
    return button(`option ${place + 1}`, label, chosenOptions([option]));
  });
}

function buttonsFor({ kind, asking }: SandboxEvent, view: SandboxView, hasKeys: boolean): Button[] {
  const stop: Button[] = controlsOf(view).stop ? [{ id: 'stop', label: 'Stop', action: { kind: 'stop' } }] : [];
  if (kind === 'takeover' || kind === 'retry') return view.overallState === 'working' ? stop : [];
  if (!hasKeys) return [];
  if (asking) return answerButtons(asking.question);
  if (kind === 'deadline') {
    const action = { kind: 'extend', byMs: parseDuration(EXTEND_BY) } as const;
    return [{ id: 'extend', label: `Extend by ${EXTEND_BY}`, action }, ...stop];
  }
  if (kind !== 'budget' || view.budgetUsd === null) return [];
  // One call can take the cost well past the budget.
  const spentUsd = Math.max(view.budgetUsd, view.cost.computeUsd + view.cost.tokensUsd);
  const toUsd = Math.ceil((spentUsd + view.budgetUsd / 2) * 100) / 100;
  return [{ id: 'raise', label: `Extend to ${formatUsd(toUsd)}`, action: { kind: 'raiseBudget', toUsd } }, ...stop];
}

/** What only the host tells: the laptop's app has its own words for these, once it hears of them. */
function eventsWhileAway({ state }: WardenStatus, view: SandboxView, now: number): SandboxEvent[] {
  const { id, host, overallState } = view;
  const events: SandboxEvent[] = [];
  if (state.spec.automatic) {
    const left = describeTimeLeft(view, now);
    const body = `It goes on in ${id}${left ? `, for ${left} at most` : ''}.`;
    events.push({ key: 'takeover', kind: 'takeover', title: `the agent moved to ${host}`, body, offers: null });
  }
  const isCutOffForGood = state.cutOff && !state.spec.keepsKey;
  if (isCutOffForGood) {
    const body = `The files in ${id} are kept. The agent goes on once your laptop reaches ${host} again.`;
    events.push({ key: 'restart', kind: 'failed', title: `${host} is shutting down`, body, offers: null });
  }
  if (overallState === 'interrupted' && !isUp(state) && state.stopReason === null && !state.cutOff)
    events.push({ key: 'killed', kind: 'failed', title: 'the agent failed', body: state.detail ?? '', offers: null });
  return events;
}

/** Every event that holds now. `view` is of the same status. */
export function hostEvents(status: WardenStatus, view: SandboxView, now: number): HostEvent[] {
  const { state } = status;
  const { failedTakeover, ownership } = state;
  if (failedTakeover) {
    const body = `${failedTakeover.detail} The session is still on your laptop.`;
    const key = `failed takeover ${failedTakeover.at}`;
    return [
      { key, kind: 'failed', title: `the agent could not move to ${view.host}`, body, offers: null, buttons: [] },
    ];
  }
  if (ownership.owner !== 'sandbox' || state.agentState === 'none') return [];
  // A limit that stops a sandbox whose agent had ended by itself cuts nothing off.
  const isNews = ({ kind, isWarning = false }: SandboxEvent): boolean =>
    isWarning || (kind !== 'deadline' && kind !== 'budget') || view.sessions.some(isInterrupted);
  const hasKeys = view.sessions.every(({ agent }) => hasKeyFor(status, agent));
  return [...eventsWhileAway(status, view, now), ...sandboxEvents(view, now).filter(isNews)].map((event) => ({
    ...event,
    // A sandbox is used for one handoff after another.
    key: `${state.createdAt} ${event.key}`,
    buttons: buttonsFor(event, view, hasKeys),
  }));
}

const isInterrupted = ({ agentState }: SandboxView['sessions'][number]): boolean => agentState === 'interrupted';
