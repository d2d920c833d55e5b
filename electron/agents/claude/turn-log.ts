import type { PlanFault } from '../../../shared/model/payment';
import type { AgentEvent } from '../../../shared/model/warden-state';
import { clip } from '../../../shared/text/plain-text';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { DONE, failedWith } from '../driving';
import type { CommandResult } from '../rehearsal';
import type { TurnEnd } from '../sandbox-agent';
import { describeCall } from './format';
import { faultIn, isApiError } from './login';
import { commandResultOf, resultText } from './rehearsal';

function eventsOf(row: Row, block: unknown): AgentEvent[] {
  const type = at(block, 'type');
  if (type === 'tool_use') return [{ kind: 'tool', text: describeCall(block) }];
  if (type === 'tool_result') return [{ kind: 'output', text: resultText(block) }];
  if (type !== 'text' || row.type !== 'assistant') return [];
  return [{ kind: isApiError(row) ? 'notice' : 'text', text: textAt(block, 'text') ?? '' }];
}

/** Reads the messages of a turn, which have one form in the protocol and in the transcript. */
export class TurnLog {
  lastText = '';
  /** Why the agent's last call to the model failed, if it did. */
  fault?: PlanFault;
  private lastCall = '';
  private lastResult?: CommandResult;

  read(row: Row): AgentEvent[] {
    const blocks = listAt(row, 'message', 'content');
    const events = blocks.flatMap((block) => eventsOf(row, block));
    // A subagent's steps are shown, and say nothing about how the turn ends.
    if (textAt(row, 'parent_tool_use_id') !== undefined) return events;
    const last = (kind: AgentEvent['kind']): string | undefined =>
      events.findLast((event) => event.kind === kind)?.text;
    const result = blocks.findLast((block) => at(block, 'type') === 'tool_result');
    if (row.type === 'assistant') this.fault = faultIn(row);
    this.lastText = last('text') ?? this.lastText;
    this.lastCall = last('tool') ?? this.lastCall;
    if (result !== undefined) this.lastResult = commandResultOf(result);
    return events;
  }

  /** For a turn that ended with no error. No approval gets past a hook or a rule, so an agent that stopped at one can't go on. */
  finish(): TurnEnd {
    const result = this.lastResult;
    this.lastResult = undefined;
    if (result?.kind !== 'blocked by hook' && result?.kind !== 'denied') return DONE;
    const hook = result.hook ? `The hook \`${result.hook}\`` : 'A hook';
    const cause = result.kind === 'denied' ? 'A permission rule' : hook;
    return failedWith(`${cause} blocked the agent’s last step (${clip(this.lastCall, 200)}): ${result.output}`);
  }
}
