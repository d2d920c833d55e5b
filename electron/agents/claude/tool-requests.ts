// A tool call that waits for the user. The protocol and the PermissionRequest hook describe and decide it alike.
import type { Answer } from '../../../shared/model/question';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { choiceText } from '../driving';
import { approvalOf, choiceOf } from '../questions';
import type { Asked } from '../sandbox-agent';
import { describeCall } from './format';

export interface ToolCall {
  name: string;
  input: Row;
}

const choicesIn = ({ name, input }: ToolCall): unknown[] =>
  name === 'AskUserQuestion' ? listAt(input, 'questions') : [];

/** `lastText` is what the agent said last, which is its plan if it has written none to a file. */
export function questionsOf(call: ToolCall, lastText: string): Asked[] {
  if (call.name === 'ExitPlanMode')
    return [approvalOf('plan', textAt(call.input, 'plan')?.trim() || lastText || 'Leave plan mode and start work?')];
  const choices = choicesIn(call).map((choice) =>
    choiceOf(textAt(choice, 'question') ?? '', listAt(choice, 'options'), at(choice, 'multiSelect') === true),
  );
  return choices.length > 0 ? choices : [approvalOf('permission', describeCall(call))];
}

/** `modeAfterPlan` is the permission mode that an approved plan is carried out in. */
export function decisionOn(call: ToolCall, answers: readonly Answer[], modeAfterPlan: string): Row {
  const choices = choicesIn(call);
  if (choices.length > 0) {
    const pairs = choices.map(
      (choice, place) => [textAt(choice, 'question') ?? '', choiceText(answers[place])] as const,
    );
    return { behavior: 'allow', updatedInput: { ...call.input, answers: Object.fromEntries(pairs) } };
  }
  const [answer] = answers;
  const isPlan = call.name === 'ExitPlanMode';
  if (answer?.kind === 'approve') {
    const setMode = { type: 'setMode', mode: modeAfterPlan, destination: 'session' };
    return { behavior: 'allow', updatedInput: call.input, ...(isPlan && { updatedPermissions: [setMode] }) };
  }
  const refusal = isPlan ? 'The user did not approve the plan.' : 'The user refused permission for this call.';
  return { behavior: 'deny', message: answer?.kind === 'text' ? `${refusal} They said: ${answer.text}` : refusal };
}
