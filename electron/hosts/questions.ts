import { SerialQueue } from '../system/async';

export interface HostKey {
  host: string;
  type: string;
  fingerprint: string;
}

/** How a connection asks the user. A front with nobody to ask answers false and null. */
export interface SshQuestions {
  trustHostKey(key: HostKey): Promise<boolean>;
  /** A passphrase, password or one-time code. */
  secret(prompt: string): Promise<string | null>;
}

/** Puts the questions of all connections to the user one at a time, though several hosts connect at once. */
export class QuestionQueue {
  private readonly queue = new SerialQueue();
  /** By prompt, and in memory only, so that the guard can reconnect with nobody there. */
  private readonly passphrases = new Map<string, string>();
  private unanswered = 0;

  constructor(private readonly user: SshQuestions) {}

  get isAsking(): boolean {
    return this.unanswered > 0;
  }

  forOneConnection(): SshQuestions {
    const asked = new Set<string>();
    return {
      trustHostKey: (key) => this.ask(() => this.user.trustHostKey(key)),
      secret: async (prompt) => {
        // When one connection asks the same thing twice, the remembered passphrase was wrong.
        const remembered = asked.has(prompt) ? undefined : this.passphrases.get(prompt);
        asked.add(prompt);
        const answer = remembered ?? (await this.ask(() => this.user.secret(prompt)));
        if (answer !== null && /passphrase/i.test(prompt)) this.passphrases.set(prompt, answer);
        return answer;
      },
    };
  }

  private ask<T>(question: () => Promise<T>): Promise<T> {
    this.unanswered++;
    return this.queue.run(question).finally(() => this.unanswered--);
  }
}
