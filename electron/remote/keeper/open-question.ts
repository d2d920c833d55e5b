import { randomUUID } from 'node:crypto';
import { type Answer, LONGEST_QUESTION, type Question } from '../../../shared/model/question';
import type { AgentRequest } from '../../agents/sandbox-agent';

/** Presents an agent's requests one question at a time. */
export class OpenQuestion {
  private request?: AgentRequest;
  private answers: Answer[] = [];
  private id = '';
  private readonly answered = new WeakSet<AgentRequest>();

  constructor(private readonly requests: () => readonly AgentRequest[]) {}

  get current(): Question | null {
    const request = this.requests().find((each) => !this.answered.has(each));
    if (request !== this.request) {
      this.request = request;
      this.answers = [];
      this.id = randomUUID();
    }
    const asked = request?.questions[this.answers.length];
    return asked ? { id: `${this.id}.${this.answers.length}`, ...asked } : null;
  }

  /** Whether the open question is the permission that the user approved before the agent asked for it in this run. */
  repeats({ text }: Question): boolean {
    const { current } = this;
    // A text that was cut short may hide a difference.
    return current?.kind === 'permission' && current.text === text && text.length < LONGEST_QUESTION;
  }

  /** The agent gets its reply with the answer to the request's last question. `current` moves on at once. */
  async answer(answer: Answer): Promise<void> {
    const { request } = this;
    const answers = [...this.answers, answer];
    this.answers = answers;
    if (!request || answers.length < request.questions.length) return;
    this.answered.add(request);
    await request.reply(answers).catch((error: unknown) => {
      this.answered.delete(request);
      throw error;
    });
  }
}
