import { createInterface, type Interface, type Key } from 'node:readline';
import { PassThrough, Writable } from 'node:stream';
import { messageOf } from '../../../shared/model/errors';
import type { Answer, Question } from '../../../shared/model/question';
import type { AgentEvent } from '../../../shared/model/warden-state';
import { TERMINAL_INPUT, type TerminalSize, terminalSizeSchema } from '../../../shared/protocol/calls';
import { parseAnswer } from '../../../shared/rules/typed-answer';
import { plainText } from '../../../shared/text/plain-text';
import { RESET_MODES } from '../../../shared/text/terminal-filter';
import { logPieces } from '../../../shared/view/log-pieces';
import { type Colour, COLOURS } from '../../../shared/view/log-text';
import { QUESTION_VERBS, questionLines, typingHint } from '../../../shared/view/question-text';
import { logIgnored } from '../../system/debug-log';
import { parseRow } from '../../system/json-rows';
import type { Exchange } from '../../wire/peer';
import type { Activity } from './run-reports';

const OUTPUT_LINES = 6;
/** Steps are left out for a viewer that is this far behind. The log has them all. */
const MOST_UNSENT = 512 * 1024;

/** Each answers whether the agent took it. */
export interface StepActions {
  prompt(text: string): Promise<boolean>;
  answer(questionId: string, answer: Answer): Promise<boolean>;
  interrupt(): Promise<void>;
}

const coloured = (colour: Colour, text: string): string => `\x1b[${COLOURS[colour]}m${plainText(text)}\x1b[0m`;

/** A turn's steps as they happen, above a line at which the viewer can instruct or answer the agent. */
export class StepsView {
  private readonly keys = new PassThrough();
  private readonly output: Writable & { columns: number };
  private readonly line: Interface;
  private question: Question | null = null;
  /** The question that was open when the viewer began the line. One that comes later is not answered by it. */
  private questionAtStart: Question | null = null;
  /** The last line that the viewer entered, which is on their screen already. */
  private entered?: string;
  private isClosed = false;

  constructor(
    private readonly title: string,
    { cols }: TerminalSize,
    { input, write }: Exchange,
    private readonly actions: StepActions,
  ) {
    const output = new Writable({
      write: (chunk: Buffer, _encoding, done) =>
        void (this.isClosed ? Promise.resolve() : write(chunk)).catch(logIgnored('show a step')).then(() => done()),
    });
    this.output = Object.assign(output, { columns: cols });
    output.write(`\x1b[?1049l${RESET_MODES}\x1b[H\x1b[2J`);
    this.line = createInterface({ input: this.keys, output, terminal: true, prompt: '> ', escapeCodeTimeout: 50 });
    const interrupt = (): void => void actions.interrupt().catch(logIgnored('interrupt the agent'));
    this.line.on(
      'line',
      (text) => void this.submit(text).catch((error: unknown) => this.print(coloured('red', messageOf(error)))),
    );
    this.line.on('SIGINT', () => (this.hasDraft ? this.line.write(null, { ctrl: true, name: 'u' }) : interrupt()));
    // Without a listener, Ctrl-Z would suspend the keeper.
    this.line.on('SIGTSTP', () => undefined);
    this.keys.prependListener('keypress', (_: unknown, key: Key) => {
      if (!this.hasDraft) this.questionAtStart = this.question;
      if (key.name === 'escape') interrupt();
    });
    const notice = `${title}’s own screen opens when this turn ends. Type to add an instruction, or press Esc to interrupt.`;
    this.print(coloured('dim', notice));
    this.passInput(input).catch(logIgnored('pass on a viewer’s keys'));
  }

  get hasDraft(): boolean {
    return this.line.line !== '';
  }

  addStep(step: AgentEvent): void {
    if (this.output.writableLength > MOST_UNSENT || (step.kind === 'prompt' && step.text === this.entered)) return;
    // The first piece is the time, which is not the viewer's.
    const pieces = logPieces({ ...step, seq: 0, at: 0 }, OUTPUT_LINES).slice(1);
    const text = pieces.map((piece) => (typeof piece === 'string' ? plainText(piece) : coloured(...piece))).join('');
    this.print(text.replaceAll(`\n${' '.repeat(9)}`, '\n'));
  }

  setActivity({ question }: Activity): void {
    if (question && question.id !== this.question?.id) {
      const heading = coloured('yellow', `${this.title} ${QUESTION_VERBS[question.kind]}:`);
      this.print([heading, ...questionLines(question), coloured('dim', typingHint(question))].join('\n'));
    }
    this.question = question;
  }

  close(): void {
    this.isClosed = true;
    this.line.close();
  }

  private print(text: string): void {
    if (this.isClosed) return;
    const { rows } = this.line.getCursorPos();
    const up = rows > 0 ? `\x1b[${rows}A` : '';
    // The line editor moves up by as many rows before it draws the line again.
    this.output.write(`${up}\r\x1b[J${text.replaceAll('\n', '\r\n')}${'\r\n'.repeat(rows + 1)}`);
    this.line.prompt(true);
  }

  private async submit(text: string): Promise<void> {
    const { actions, questionAtStart: question } = this;
    this.line.prompt();
    if (!text.trim()) return;
    this.entered = text.trimEnd();
    const isTaken = await (question ? actions.answer(question.id, parseAnswer(question, text)) : actions.prompt(text));
    if (!isTaken) this.print(coloured('red', question ? 'That question is no longer open.' : 'That was not sent.'));
  }

  private async passInput(input: Exchange['input']): Promise<void> {
    for await (const chunk of input) {
      const bytes = chunk.subarray(1);
      if (chunk[0] === TERMINAL_INPUT.size) this.output.columns = terminalSizeSchema.parse(parseRow(bytes)).cols;
      // Ctrl-D would close the line editor.
      else this.keys.write(Buffer.from(bytes.filter((byte) => byte !== 0x04)));
    }
  }
}
