import type { AgentEvent } from '../../../shared/model/warden-state';
import { clip } from '../../../shared/text/plain-text';
import { at, listAt, type Row, textAt } from '../../system/json-rows';
import { DONE, failedWith } from '../driving';
import type { CommandResult } from '../rehearsal';
import type { TurnEnd } from '../sandbox-agent';
import { describeCall } from './format';
import { commandResultOf, resultText } from './rehearsal';

/** Reads the messages of a turn, which have one form in the protocol and in the transcript. */
export class TurnLog {
  lastText = '';
  private lastCall = '';
  private lastResult?: CommandResult;

  read(row: Row): AgentEvent[] {
    return listAt(row, 'message', 'content').flatMap((block): AgentEvent[] => {
      const type = at(block, 'type');
      if (type === 'tool_use') {
        this.lastCall = describeCall(block);
        return [{ kind: 'tool', text: this.lastCall }];
      }
      if (type === 'tool_result') {
        this.lastResult = commandResultOf(block);
        return [{ kind: 'output', text: resultText(block) }];
      }
      if (type !== 'text' || row.type !== 'assistant') return [];
      this.lastText = textAt(block, 'text') ?? '';
      return [{ kind: 'text', text: this.lastText }];
    });
  }

  /** For a turn that ended with no error. No approval gets past a hook or a rule, so an agent that stopped at one can't go on. */
  finish(): TurnEnd {
    const result = this.lastResult;
    this.lastResult = undefined;
    if (result?.kind !== 'blocked by hook' && result?.kind !== 'denied') return DONE;
    const hook = result.hook ? `The repo’s hook \`${result.hook}\`` : 'A hook of the repo’s';
    const cause = result.kind === 'denied' ? 'A permission rule' : hook;
    return failedWith(`${cause} blocked the agent’s last step (${clip(this.lastCall, 200)}): ${result.output}`);
  }
}
