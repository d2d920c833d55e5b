import type { AgentEvent } from '../../../shared/model/warden-state';
import { at, listAt, textAt } from '../../system/json-rows';
import { DONE, failedWith, INTERRUPTED } from '../driving';
import type { TurnEnd } from '../sandbox-agent';
import { itemEvents } from './items';
import { faultOf } from './login';

/** Marks the messages that the keeper sent, which the log has already. */
export const INSTRUCTION_PREFIX = 'lidhop-';

function endOf(turn: unknown, resetsAt: number | undefined): TurnEnd {
  if (at(turn, 'status') === 'completed') return DONE;
  if (at(turn, 'status') === 'interrupted') return INTERRUPTED;
  return failedWith(textAt(turn, 'error', 'message') ?? 'The turn failed.', faultOf(at(turn, 'error'), resetsAt));
}

/** Follows the app server's notifications about one thread. */
export class ThreadReader {
  turn: 'working' | TurnEnd | undefined;
  turnId?: string;
  /** What the last turn proposed, in plan mode. */
  plan?: string;
  /** When the plan's limit is lifted, if it has been reached. */
  limitResetsAt?: number;
  private readonly seen = new Set<string>();

  read(method: string, params: unknown): AgentEvent[] {
    switch (method) {
      case 'turn/started':
        this.begin(at(params, 'turn'));
        return [];
      case 'turn/completed':
        this.turn = endOf(at(params, 'turn'), this.limitResetsAt);
        return [];
      case 'item/started':
        return this.readItem('started', at(params, 'item'));
      case 'item/completed':
        return this.readItem('completed', at(params, 'item'));
      case 'error':
        return [{ kind: 'notice', text: textAt(params, 'error', 'message') ?? '' }];
      case 'warning':
        return [{ kind: 'notice', text: textAt(params, 'message') ?? '' }];
      default:
        return [];
    }
  }

  /** For a turn that began before the thread was followed. A step that is also notified is reported once. */
  catchUp(turn: unknown): AgentEvent[] {
    this.begin(turn);
    const events = listAt(turn, 'items').flatMap((item) => [
      ...this.readItem('started', item),
      ...(at(item, 'status') === 'inProgress' ? [] : this.readItem('completed', item)),
    ]);
    if (at(turn, 'status') !== 'inProgress') this.turn = endOf(turn, this.limitResetsAt);
    return events;
  }

  private begin(turn: unknown): void {
    this.turn = 'working';
    if (this.turnId === textAt(turn, 'id')) return;
    this.turnId = textAt(turn, 'id');
    this.plan = undefined;
    this.seen.clear();
  }

  private readItem(stage: 'started' | 'completed', item: unknown): AgentEvent[] {
    const key = `${stage} ${textAt(item, 'id') ?? ''}`;
    if (this.seen.has(key) || textAt(item, 'clientId')?.startsWith(INSTRUCTION_PREFIX)) return [];
    this.seen.add(key);
    if (stage === 'completed' && at(item, 'type') === 'plan') this.plan = textAt(item, 'text');
    return itemEvents(stage, item);
  }
}
