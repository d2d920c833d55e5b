import { hasCode, LidhopError } from '../../shared/model/errors';
import type { SshQuestion } from '../../shared/protocol/app-api';
import type { HostKey, SshQuestions } from '../engine';
import { type Deferred, deferred } from '../system/async';

/**
 * Puts SSH's questions to the user in the window, but only during an action that the user started. When the app
 * reconnects by itself, every question is declined: a dialog would come out of nowhere.
 */
export class SshPrompts implements SshQuestions {
  private runningActions = 0;
  /** Once the user has cancelled a question, the action is not asked about again. */
  private isCancelled = false;
  private pendingAnswer?: Deferred<boolean | string>;

  constructor(private readonly show: (question: SshQuestion | null) => void) {}

  async allowDuring<T>(action: () => Promise<T>): Promise<T> {
    this.runningActions++;
    this.isCancelled = false;
    try {
      return await action();
    } catch (error) {
      const isOwnDoing = this.isCancelled && hasCode(error, 'auth_failed', 'host_key_unknown');
      throw isOwnDoing ? new LidhopError('cancelled', 'Cancelled.') : error;
    } finally {
      this.runningActions--;
      if (this.runningActions === 0) this.close(false);
    }
  }

  async trustHostKey(key: HostKey): Promise<boolean> {
    return (await this.ask({ kind: 'hostKey', ...key })) === true;
  }

  async secret(prompt: string): Promise<string | null> {
    const answer = await this.ask({ kind: 'secret', prompt });
    return typeof answer === 'string' ? answer : null;
  }

  answer(value: boolean | string): void {
    this.isCancelled ||= value === false && this.pendingAnswer !== undefined;
    this.close(value);
  }

  private close(value: boolean | string): void {
    this.pendingAnswer?.resolve(value);
    this.pendingAnswer = undefined;
    this.show(null);
  }

  private ask(question: SshQuestion): Promise<boolean | string> {
    if (this.runningActions === 0 || this.isCancelled) return Promise.resolve(false);
    this.pendingAnswer = deferred();
    this.show(question);
    return this.pendingAnswer.promise;
  }
}
