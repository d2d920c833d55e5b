import type { ButtonAction } from '../../../../shared/rules/notifications';
import { allSessions } from '../../../../shared/rules/warden/status';
import { formatDuration, formatUsd } from '../../../../shared/text/quantities';
import { answerQuestion } from '../answers';
import { extend, restart, resume, stop } from '../lifecycle';
import { requireBudget, requireKeyFor } from '../preconditions';
import type { LockedWarden } from '../warden';

/** A button brings no key. The warden still has those that the laptop sent. */
const NO_KEYS = { key: null };

async function goOnFor(warden: LockedWarden, forMs: number): Promise<void> {
  requireBudget(warden);
  for (const session of allSessions(warden)) requireKeyFor(warden, session);
  await restart(warden, forMs);
  await resume(warden, NO_KEYS);
}

/** Does what a button says. Returns what was done, in Lidhop's own words. */
export async function pressButton(warden: LockedWarden, action: ButtonAction): Promise<string> {
  const isStopped = warden.state.state === 'stopped';
  switch (action.kind) {
    case 'answer':
      await answerQuestion(warden, { questionId: action.question.id, answer: action.answer, ...NO_KEYS });
      return 'the agent has your answer';
    case 'extend':
      if (isStopped) await goOnFor(warden, action.byMs);
      else extend(warden, action.byMs, undefined);
      return `extended by ${formatDuration(action.byMs)}`;
    case 'raiseBudget':
      extend(warden, undefined, action.toUsd);
      if (isStopped) await resume(warden, NO_KEYS);
      return `the budget is now ${formatUsd(action.toUsd)}`;
    case 'stop':
      await stop(warden, 'user');
      return 'stopped, with its files kept';
  }
}
