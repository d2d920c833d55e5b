// The buttons that lead on from a sandbox's state, the same in a row, a report and a notice.
import { askingSessions, canBringBack, controlsOf } from '../shared/view/describe';
import { actionToOffer, EXTEND_BY, type Notice, OFFER_LABELS } from '../shared/view/notice';
import { isAtWork } from '../shared/view/report';
import type { SandboxView } from '../shared/view/views';
import { call } from './bridge';
import { goTo, openModal } from './stores/navigation';
import { attempt } from './stores/toasts';

export interface ButtonAction {
  label: string;
  onClick: () => void;
}

type Offer = NonNullable<Notice['offers']>;

export function actionFor(offer: Offer, id: string): ButtonAction {
  const handlers: Record<Offer, () => void> = {
    answer: () => goTo({ name: 'sandbox', id }),
    bringBack: () => openModal({ name: 'bringBack', id }),
    extend: () => attempt(() => call('extend', { id, by: EXTEND_BY }), id),
    raiseBudget: () => openModal({ name: 'raiseBudget', id }),
    recover: () => openModal({ name: 'recover', id }),
    resume: () => attempt(() => call('control', { id, action: 'resume' }), id),
  };
  return { label: OFFER_LABELS[offer], onClick: handlers[offer] };
}

/** The one thing that the user most likely wants to do next, if the sandbox needs anything. */
export function nextAction(view: SandboxView): ButtonAction | undefined {
  const { id, state, work } = view;
  if (view.conflicts.length > 0) return { label: 'Show conflicts', onClick: () => goTo({ name: 'sandbox', id }) };
  if (!canBringBack(view)) return undefined;
  if (work !== 'away' || state === 'unreachable' || view.returnedTo !== null) return actionFor('bringBack', id);
  if (state === 'lost') return actionFor('recover', id);
  if (state === 'paused' || (view.cutOff && controlsOf(view).resume)) return actionFor('resume', id);
  if (askingSessions(view).length > 0) return actionFor('answer', id);
  return actionFor((!isAtWork(view) && actionToOffer(view)) || 'bringBack', id);
}
