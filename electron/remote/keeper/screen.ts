import { TERMINAL_INPUT, type TerminalSize, terminalSizeSchema } from '../../../shared/protocol/calls';
import { RESET_MODES } from '../../../shared/text/terminal-filter';
import { NEWLINE, split } from '../../system/byte-reader';
import { commandPipe } from '../../system/command-pipe';
import { logIgnored } from '../../system/debug-log';
import { parseRow } from '../../system/json-rows';
import type { Exchange } from '../../wire/peer';
import { tmuxArguments } from './tmux';

// A viewer is a tmux client in control mode, which needs no terminal of its own and sends the viewer's terminal no queries.

/** A viewer this far behind skips ahead to the screen as it is by then. The program never waits for it. */
const MOST_UNSENT = 512 * 1024;
const KEYS_PER_COMMAND = 256;
const BACKSLASH = 0x5c;

const PANE_MODES = {
  keypad_cursor_flag: '\x1b[?1h',
  keypad_flag: '\x1b=',
  insert_flag: '\x1b[4h',
  mouse_standard_flag: '\x1b[?1000h',
  mouse_button_flag: '\x1b[?1002h',
  mouse_all_flag: '\x1b[?1003h',
  mouse_sgr_flag: '\x1b[?1006h',
};
const PANE_FACTS = [
  'cursor_x',
  'cursor_y',
  'cursor_flag',
  'alternate_on',
  'pane_height',
  'scroll_region_upper',
  'scroll_region_lower',
  ...Object.keys(PANE_MODES),
];

/** tmux writes control characters and backslashes as three octal digits. */
function unescape(escaped: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(escaped.length);
  let length = 0;
  for (let position = 0; position < escaped.length; position++) {
    const isEscape = escaped[position] === BACKSLASH;
    bytes[length++] = isEscape
      ? parseInt(escaped.toString('latin1', position + 1, position + 4), 8)
      : (escaped[position] ?? 0);
    if (isEscape) position += 3;
  }
  return bytes.subarray(0, length);
}

/** The bytes that draw the pane afresh. A raw tail of its output could begin inside an escape sequence. */
function redraw([facts = [], lines = [], unfinished = []]: string[][], hasHistory: boolean): Buffer {
  const [x = 0, y = 0, hasCursor, isAlternate, height = 0, top = 0, bottom = 0, ...flags] = (facts[0] ?? '')
    .split(',')
    .map(Number);
  const screen = lines.splice(-height).join('\r\n');
  const text = [
    `\x1b[?1049l${RESET_MODES}\x1b[H\x1b[2J${hasHistory ? '\x1b[3J' : ''}`,
    ...lines.map((line) => `${line}\r\n`),
    isAlternate ? '\x1b[?1049h\x1b[H' : '',
    `${screen}\x1b[0m`,
    top > 0 || bottom < height - 1 ? `\x1b[${top + 1};${bottom + 1}r` : '',
    // tmux doesn't say whether pastes are bracketed. Shells and both agents want them so.
    `\x1b[${y + 1};${x + 1}H\x1b[?2004h${hasCursor ? '' : '\x1b[?25l'}`,
    ...Object.values(PANE_MODES).filter((_, position) => flags[position]),
  ];
  return Buffer.concat([Buffer.from(text.join('')), unescape(Buffer.from(unfinished.join('')))]);
}

/** Shows a tmux session to one viewer, and passes their keys in, until either goes away. */
export async function showScreen(
  folder: string,
  size: TerminalSize,
  history: number,
  { input, write, signal }: Exchange,
): Promise<void> {
  const tmux = commandPipe('tmux', tmuxArguments('-C', 'attach'), process.env, signal, folder);
  /** For each command that tmux has yet to answer, the callback that wants the answer, if any. */
  const answerHandlers: (((lines: string[]) => void) | undefined)[] = [];
  const command = (...commands: [string, ((lines: string[]) => void)?][]): void => {
    answerHandlers.push(...commands.map(([, onAnswer]) => onAnswer));
    tmux.writable.write(`${commands.map(([text]) => text).join(' ; ')}\n`);
  };
  const resize = ({ cols, rows }: TerminalSize): void => command([`refresh-client -C ${cols},${rows}`]);

  let unsent: Buffer[] = [];
  let unsentBytes = 0;
  let isSending = false;
  // While this is set, the pane's output is dropped, because a fresh drawing of the screen is to follow.
  let isSkipping = true;
  const flush = async (): Promise<void> => {
    isSending = true;
    while (unsent.length > 0) {
      const bytes = Buffer.concat(unsent);
      unsent = [];
      unsentBytes = 0;
      await write(bytes);
    }
    isSending = false;
    if (isSkipping) askForScreen();
  };
  const send = (bytes: Buffer): void => {
    unsent.push(bytes);
    if (!isSending) {
      flush().catch(logIgnored('send the screen to a viewer'));
      return;
    }
    unsentBytes += bytes.length;
    if (unsentBytes <= MOST_UNSENT) return;
    unsent = [];
    isSkipping = true;
  };
  let isAsking = false;
  function askForScreen(): void {
    if (isAsking) return;
    isAsking = true;
    isSkipping = true;
    const answers: string[][] = [];
    const keep = (lines: string[]): void => {
      answers.push(lines);
    };
    const draw = (lines: string[]): void => {
      isAsking = false;
      isSkipping = false;
      send(redraw([...answers, lines], history > 0));
    };
    // The commands go on one line, so that no output comes between them.
    command(
      [`display -p '${PANE_FACTS.map((name) => `#{${name}}`).join()}'`, keep],
      [`capture-pane -p -e -S -${history}`, keep],
      ['capture-pane -p -P -C', draw],
    );
  }

  const passKeys = async (): Promise<void> => {
    for await (const chunk of input) {
      const bytes = chunk.subarray(1);
      if (chunk[0] === TERMINAL_INPUT.size) resize(terminalSizeSchema.parse(parseRow(bytes)));
      else
        for (let start = 0; start < bytes.length; start += KEYS_PER_COMMAND)
          command([`send-keys -H ${bytes.toString('hex', start, start + KEYS_PER_COMMAND).replace(/../g, '$& ')}`]);
    }
  };
  // A command that is sent any sooner can run before the client has its session.
  const onAttached = (): void => {
    resize(size);
    askForScreen();
    passKeys().catch(logIgnored('pass on a viewer’s keys'));
  };

  let answer: { stamp: string; lines: string[] } | undefined;
  try {
    for await (const line of split(tmux.readable, NEWLINE)) {
      if (!answer && line.toString('latin1', 0, 8) === '%output ') {
        if (!isSkipping) send(unescape(line.subarray(line.indexOf(' ', 8) + 1)));
        continue;
      }
      const text = line.toString();
      // A new size takes effect a moment after it was asked for, and tmux and the viewer each rewrap in their own way.
      if (!answer && text.startsWith('%layout-change ')) askForScreen();
      if (!answer) answer = text.startsWith('%begin ') ? { stamp: text.slice('%begin '.length), lines: [] } : undefined;
      else if (text !== `%end ${answer.stamp}` && text !== `%error ${answer.stamp}`) answer.lines.push(text);
      else {
        // The stamp ends in 1 for a command that was sent, and in 0 for the attaching itself.
        if (answer.stamp.endsWith(' 1')) answerHandlers.shift()?.(answer.lines);
        else onAttached();
        answer = undefined;
      }
    }
  } finally {
    tmux.close();
  }
}
