import type { Question } from '../../../shared/model/question';
import { at, lastRowsOf, listAt, parseRow, textAt } from '../../system/json-rows';
import { approvalOf, choiceOf, withId } from '../questions';
import type { Activity } from '../session-place';
import { activityAfter, describeCall, TURN_MARKS } from './format';

/** Where a thread's rollout ends. */
export interface LastTurn {
  /** A rollout doesn't record a request for approval, so a thread that waits for one reads as working. */
  activity: Activity;
  /** What the thread asks if it is waiting, by this account or by the daemon's. */
  question: Question | null;
}

const ROWS = [...Object.keys(TURN_MARKS), '"call_id"', '"Plan"', '"thread_settings_applied"'];

/** A call may ask several choices. The agent asks the others again once it has the answer to the first. */
function questionOf(call: unknown): Question {
  const isChoice = textAt(call, 'name') === 'request_user_input';
  const [choice] = isChoice ? listAt(parseRow(textAt(call, 'arguments') ?? ''), 'questions') : [];
  const asked = choice
    ? choiceOf(textAt(choice, 'question') ?? '', listAt(choice, 'options'))
    : approvalOf('permission', describeCall(call));
  return withId(asked, textAt(call, 'call_id'));
}

export async function readLastTurn(rollout: string): Promise<LastTurn> {
  const openCalls = new Map<unknown, unknown>();
  let activity: Activity = 'working';
  let plan: Question | null = null;
  for await (const row of lastRowsOf(rollout, ROWS)) {
    const { payload } = row;
    const kind = textAt(payload, 'type') ?? '';
    const mode = textAt(payload, 'thread_settings', 'collaboration_mode', 'mode') ?? 'plan';
    if (activityAfter(row)) openCalls.clear();
    activity = activityAfter(row) ?? activity;
    if (kind === 'task_started' || kind === 'turn_aborted' || mode !== 'plan') plan = null;
    else if (kind.endsWith('_call')) openCalls.set(at(payload, 'call_id'), payload);
    else if (kind.endsWith('_call_output')) openCalls.delete(at(payload, 'call_id'));
    else if (kind === 'item_completed' && at(payload, 'item', 'type') === 'Plan')
      plan = withId(approvalOf('plan', textAt(payload, 'item', 'text') ?? ''), textAt(payload, 'item', 'id'));
  }
  // Codex ends the turn with its plan, and the UI then asks whether to carry it out.
  if (activity === 'idle') return { activity: plan ? 'waiting' : 'idle', question: plan };
  const questions = [...openCalls.values()].map(questionOf);
  const choice = questions.find(({ kind }) => kind === 'choice');
  return { activity: choice ? 'waiting' : 'working', question: choice ?? questions[0] ?? null };
}
