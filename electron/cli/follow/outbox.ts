import { randomUUID } from 'node:crypto';
import { hasCode, isOutOfReach, reportOf } from '../../../shared/model/errors';
import type { Question } from '../../../shared/model/question';
import { parseAnswer } from '../../../shared/rules/typed-answer';
import type { SandboxView } from '../../../shared/view/views';
import { answerQuestion, type Engine, type SandboxHandle, sendPrompt } from '../../engine';
import type { PromptLine } from './prompt-line';

interface EnteredLine {
  text: string;
  instructionId: string;
  /** What was on screen when the user began to type it. A question that came up later is not what it answers. */
  question: Question | null;
  /** The sandbox may have it, so it can no longer be given to the agent here instead. */
  wasSent: boolean;
}

const namesOption = ({ options }: Question, text: string): boolean =>
  options.some((label, position) => text === label || text === String(position + 1));

/** The lines that the user has entered for a followed session, until its sandbox has them. */
export class Outbox {
  private lines: EnteredLine[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly sessionId: string,
    private readonly prompt: PromptLine,
  ) {}

  /** A link was cut while a line was on its way. */
  get hasUnconfirmed(): boolean {
    return this.lines.some(({ wasSent }) => wasSent);
  }

  /** The question, unless an answer to it is on its way. */
  unlessAnswered(question: Question | null): Question | null {
    return this.lines.some((line) => line.question?.id === question?.id) ? null : question;
  }

  add(text: string, question: Question | null): void {
    this.lines.push({ text, question, instructionId: randomUUID(), wasSent: false });
  }

  /** Empties it, for when the session is no longer followed. */
  takeUnsent(): string[] {
    const lines = this.lines.splice(0);
    for (const { text } of lines.filter(({ wasSent }) => wasSent))
      this.prompt.print([['yellow', `This may not have reached the agent: ${text}`]]);
    return lines.filter(({ wasSent }) => !wasSent).map(({ text }) => text);
  }

  /** Returns whether there was a line. If the host is out of reach, the line stays first, and keeps its id. */
  async sendNext(sandbox: SandboxHandle, { sessions }: SandboxView): Promise<boolean> {
    const [line] = this.lines;
    if (!line) return false;
    // The log shows a choice a moment before the status does. A quick answer counts if it can be nothing but an option.
    const open = sessions.find(({ sessionId }) => sessionId === this.sessionId)?.question;
    if (!line.wasSent && open && namesOption(open, line.text)) line.question ??= open;
    line.wasSent = true;
    try {
      await this.deliver(sandbox, line);
    } catch (error) {
      if (isOutOfReach(error)) throw error;
      const { message, hint } = reportOf(error);
      this.prompt.print([['red', message], ` ${hint}`]);
      if (!hasCode(error, 'usage')) this.prompt.putBack(line.text);
    }
    this.lines.shift();
    return true;
  }

  private async deliver(sandbox: SandboxHandle, { text, question, instructionId }: EnteredLine): Promise<void> {
    const { engine, sessionId } = this;
    if (question) {
      await answerQuestion(engine, sandbox, { questionId: question.id, answer: parseAnswer(question, text) });
      return;
    }
    const { queue } = await sendPrompt(engine, sandbox, text, { sessionId, instructionId });
    if (queue.some((queued) => queued.text === text)) this.prompt.print([['dim', `Queued: ${text}`]]);
  }
}
