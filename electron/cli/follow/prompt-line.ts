import { clearScreenDown, createInterface, cursorTo, type Interface, type Key, moveCursor } from 'node:readline';
import { clip, plainLine } from '../../../shared/text/plain-text';
import type { TextPiece } from '../../../shared/view/log-text';
import { render } from '../terminal';

const BRACKETED_PASTE = { on: '\x1b[?2004h', off: '\x1b[?2004l' };

export interface PromptListener {
  /** The first key of a line. */
  onLineBegun(): void;
  onLine(text: string): void;
  /** Ctrl-R */
  onReturnKey(): void;
  /** Ctrl-C or Ctrl-D on an empty line, or the end of the terminal. */
  onLeave(): void;
  onLineEmptied(): void;
}

/** The bottom of the terminal: a status line, and a line to type on. What is printed scrolls by above them. */
export class PromptLine {
  private reader?: Interface;
  private status = '';
  private hint = '';
  /** The whole lines of a paste, which are sent together with the line that is still being typed. */
  private pastedLines: string[] = [];
  private isPasting = false;

  constructor(private readonly listener: PromptListener) {}

  /** What has been typed and not entered. */
  get draft(): string {
    return [...this.pastedLines, this.reader?.line ?? ''].join('\n');
  }

  open(): void {
    const { stdin, stdout } = process;
    const reader = createInterface({ input: stdin, output: stdout, terminal: true, historySize: 0 });
    this.reader = reader;
    reader.on('line', (line) => this.onLine(line)).on('SIGINT', () => this.onInterrupt());
    reader.on('close', () => {
      if (this.reader === reader) this.listener.onLeave();
    });
    // After Ctrl-Z and `fg`, readline stays paused until it prompts again.
    reader.on('SIGCONT', () => this.draw());
    stdin.prependListener('keypress', this.beforeKey).on('keypress', this.afterKey);
    stdout.write(BRACKETED_PASTE.on);
    this.draw();
  }

  close(): void {
    const { reader } = this;
    if (!reader) return;
    this.erase(reader);
    this.reader = undefined;
    this.pastedLines = [];
    process.stdin.off('keypress', this.beforeKey).off('keypress', this.afterKey);
    process.stdout.write(BRACKETED_PASTE.off);
    reader.close();
  }

  /** Lends the terminal to another prompt, such as for an SSH password, which must never land on this line. */
  async whileClosed<T>(work: () => Promise<T>): Promise<T> {
    if (!this.reader) return work();
    const { draft } = this;
    this.close();
    try {
      return await work();
    } finally {
      this.open();
      this.putBack(draft);
    }
  }

  /** Puts text in front of what is being typed. */
  putBack(text: string): void {
    const lines = text.split('\n');
    if (this.draft === '') this.reader?.write(lines.pop() ?? '');
    this.pastedLines.unshift(...lines);
    this.draw();
  }

  setStatus(status: string, hint: string): void {
    if (status === this.status && hint === this.hint) return;
    this.status = status;
    this.hint = hint;
    this.draw();
  }

  print(...lines: TextPiece[][]): void {
    const { reader } = this;
    const text = lines.map((pieces) => `${render(process.stdout, pieces)}\n`).join('');
    const rows = reader ? this.erase(reader) : 0;
    // readline moves up by as many rows as it last drew.
    process.stdout.write(text + '\n'.repeat(rows));
    this.draw();
  }

  private erase(reader: Interface): number {
    const { rows } = reader.getCursorPos();
    moveCursor(process.stdout, 0, -rows);
    cursorTo(process.stdout, 0);
    clearScreenDown(process.stdout);
    return rows;
  }

  private draw(): void {
    const { stdout } = process;
    const fit = (text: string): string => clip(plainLine(text), Math.max(10, (stdout.columns || 80) - 1));
    const pasted = this.pastedLines.length > 0 ? `[${this.pastedLines.length} more lines] ` : '';
    const rows = [render(stdout, [['cyan', fit(this.status)]]), render(stdout, [['dim', fit(this.hint)]])];
    this.reader?.setPrompt(`\n${rows.join('\n')}\n> ${pasted}`);
    this.reader?.prompt(true);
  }

  /** readline has just moved below the line, and forgotten it. */
  private onLine(line: string): void {
    const { stdout } = process;
    const promptRows = this.reader?.getCursorPos().rows ?? 0;
    const width = (this.reader?.getCursorPos().cols ?? 0) + line.length;
    moveCursor(stdout, 0, -(promptRows + 1 + Math.floor(width / (stdout.columns || 80))));
    clearScreenDown(stdout);
    const lines = [...this.pastedLines, line];
    this.pastedLines = this.isPasting ? lines : [];
    this.draw();
    const text = lines.join('\n').trim();
    if (!this.isPasting && text !== '') this.listener.onLine(text);
  }

  private onInterrupt(): void {
    if (this.draft === '') return this.listener.onLeave();
    this.pastedLines = [];
    this.reader?.write(null, { ctrl: true, name: 'e' });
    this.reader?.write(null, { ctrl: true, name: 'u' });
    this.draw();
  }

  private readonly beforeKey = (_text: string | undefined, key: Key | undefined): void => {
    if (this.draft === '') this.listener.onLineBegun();
    if (key?.name === 'paste-start' || key?.name === 'paste-end') this.isPasting = key.name === 'paste-start';
    else if (key?.ctrl && key.name === 'r' && !this.isPasting) this.listener.onReturnKey();
  };

  private readonly afterKey = (): void => {
    if (this.draft === '') this.listener.onLineEmptied();
  };
}
