import { LidhopError } from '../../shared/model/errors';
import { SerialQueue } from '../system/async';

export interface Action {
  /** The host, key, repo, session or sandbox that the action changes. */
  id: string;
  /** What the user is shown while it runs, such as "Checking". */
  doing: string;
  /** A handoff or a return. */
  isMove: boolean;
}

/**
 * Runs the user's actions on one subject in the order of their clicks. The window, the tray and notifications all
 * offer actions, so none of them can prevent a click while an earlier action is still running.
 */
export class ActionQueue {
  private readonly queues = new Map<string, SerialQueue>();
  private readonly moves = new Map<string, Action>();

  /** Nothing waits behind a handoff or a return, because afterwards the session is no longer where the user saw it. */
  async run<T>(action: Action, work: () => Promise<T>): Promise<T> {
    const { id, isMove } = action;
    const move = this.moves.get(id);
    if (move) throw new LidhopError('busy', `${move.doing} is still under way.`, 'Wait for it to finish.');
    const queue = this.queues.get(id) ?? new SerialQueue();
    this.queues.set(id, queue);
    if (isMove) this.moves.set(id, action);
    try {
      return await queue.run(work);
    } finally {
      if (isMove) this.moves.delete(id);
    }
  }
}
