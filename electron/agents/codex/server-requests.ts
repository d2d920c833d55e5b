// What Codex's app server asks its clients while a turn waits.
import type { Answer } from '../../../shared/model/question';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { choiceText } from '../driving';
import { approvalOf, choiceOf } from '../questions';
import type { Asked } from '../sandbox-agent';
import { plainCommand } from './items';

export interface ServerRequest {
  questions: Asked[];
  resultFor(answers: readonly Answer[]): Row;
}

const permission = (text: string, resultFor: (isApproved: boolean) => Row): ServerRequest => ({
  questions: [approvalOf('permission', text)],
  resultFor: ([answer]) => resultFor(answer?.kind === 'approve'),
});

const decision = (isApproved: boolean): Row => ({ decision: isApproved ? 'accept' : 'decline' });

function userInput(questions: unknown[]): ServerRequest {
  return {
    questions: questions.map((question) => choiceOf(textAt(question, 'question') ?? '', listAt(question, 'options'))),
    resultFor: (answers) => ({
      answers: Object.fromEntries(
        questions.map((question, place) => [textAt(question, 'id') ?? '', { answers: [choiceText(answers[place])] }]),
      ),
    }),
  };
}

/** `step` describes the step that the request is about. Undefined for a request that is not for the user. */
export function parseServerRequest(method: string, params: unknown, step = ''): ServerRequest | undefined {
  const reason = textAt(params, 'reason') ?? '';
  switch (method) {
    case 'item/tool/requestUserInput':
      return userInput(listAt(params, 'questions'));
    case 'item/commandExecution/requestApproval': {
      const host = textAt(params, 'networkApprovalContext', 'host');
      const command = plainCommand(textAt(params, 'command') ?? '') || step || reason;
      return permission(host ? `Connect to ${host}: ${command}` : command, decision);
    }
    case 'item/fileChange/requestApproval':
      return permission(step || reason || 'Edit files', decision);
    case 'item/permissions/requestApproval': {
      const permissions = at(params, 'permissions');
      return permission(`${reason}\n${JSON.stringify(permissions)}`, (isApproved) => ({
        permissions: isApproved ? permissions : {},
        scope: 'turn',
      }));
    }
    case 'mcpServer/elicitation/request':
      return permission(textAt(params, 'message') ?? step, (isApproved) => ({
        action: isApproved ? 'accept' : 'decline',
        content: isApproved ? {} : null,
      }));
    default:
      return undefined;
  }
}
