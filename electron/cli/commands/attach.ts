import { LidhopError } from '../../../shared/model/errors';
import type { TerminalSize } from '../../../shared/protocol/calls';
import { RESET_MODES } from '../../../shared/text/terminal-filter';
import { openTerminal, Screen } from '../../engine/sandboxes/terminal';
import type { Context } from '../context';
import { interrupted } from '../foreground';
import { progress, tell } from '../terminal';

/** Ctrl-] */
const DETACH = 0x1d;

export async function attach(context: Context, id: string | undefined, { shell }: { shell?: boolean }): Promise<void> {
  const { stdin, stdout } = process;
  if (!stdin.isTTY || !stdout.isTTY || context.wantsJson)
    throw new LidhopError(
      'usage',
      'Attaching needs a terminal.',
      'In a script, use `lidhop logs -f`, `send` or `exec`.',
    );
  const found = await context.sandbox(id);
  const kind = shell ? 'shell' : 'agent';
  progress(`Attaching to ${found.record.id}. Ctrl-] detaches, and leaves it running`);
  await openTerminal(context.engine, found, kind);

  const size = (): TerminalSize => ({ cols: stdout.columns || 80, rows: stdout.rows || 24 });
  const leave = new AbortController();
  void interrupted().then(() => leave.abort());
  // What is on the screen now scrolls away instead of being drawn over.
  stdout.write('\n'.repeat(size().rows));
  const screen = new Screen(context.engine, found, {
    kind,
    size: size(),
    history: 0,
    signal: leave.signal,
    onText: (text) => new Promise((resolve) => stdout.write(text, () => resolve())),
    onLink: (isUp) => isUp || stdout.write('\x1b7\x1b[H\x1b[7m Reconnecting… Ctrl-] detaches. \x1b[0m\x1b8'),
  });
  stdout.on('resize', () => screen.resize(size()));
  stdin.setRawMode(true).on('data', (keys: Buffer) => {
    const end = keys.indexOf(DETACH);
    screen.type(end < 0 ? keys : keys.subarray(0, end));
    if (end >= 0) leave.abort();
  });
  try {
    await screen.ended;
  } finally {
    stdin.setRawMode(false).pause();
    stdout.write(`\x1b[?1049l${RESET_MODES}\x1b[${size().rows};1H\n`);
  }
  tell(
    leave.signal.aborted
      ? `Detached. ${found.record.id} goes on; \`lidhop attach\` returns to it.`
      : `The ${kind} has ended.`,
  );
}
