import type { Question } from '../../shared/protocol/app-api';
import type { HostKey, SshQuestions } from '../hosts/ssh/types';
import { type Deferred, deferred } from '../system/async';

/** SSH's questions, put in the window. The app also reconnects by itself, and then asks nothing: it would be unprovoked. */
export class Questions implements SshQuestions {
  private actions = 0;
  private open?: Deferred<boolean | string>;

  constructor(private readonly show: (question: Question | null) => void) {}

  async whileAsking<T>(action: () => Promise<T>): Promise<T> {
    this.actions++;
    try {
      return await action();
    } finally {
      if (--this.actions === 0) this.answer(false);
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
    this.open?.resolve(value);
    this.open = undefined;
    this.show(null);
  }

  private ask(question: Question): Promise<boolean | string> {
    if (this.actions === 0) return Promise.resolve(false);
    this.open = deferred();
    this.show(question);
    return this.open.promise;
  }
}
