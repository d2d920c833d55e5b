import { LidhopError } from '../../../shared/model/errors';
import type { TerminalSize } from '../../../shared/protocol/calls';
import { LEAVE_ALTERNATE_SCREEN } from '../../../shared/text/terminal-codes';
import { RESET_MODES } from '../../../shared/text/terminal-filter';
import { flag } from '../flags';
import { interrupted } from '../foreground';
import type { SandboxCommand } from '../sandbox-command';
import { sessionFlag } from '../session-flag';
import { printNote, progress } from '../terminal';

/** Ctrl-] */
const DETACH_KEY = 0x1d;
/** Drawn in reverse video at the top left, with the cursor put back afterwards. */
const RECONNECTING_BANNER = '\x1b7\x1b[H\x1b[7m Reconnecting… Ctrl-] detaches. \x1b[0m\x1b8';

export const attach: SandboxCommand = {
  syntax: 'attach [id]',
  description: 'take the agent’s own terminal UI; Ctrl-] detaches',
  flags: [
    flag('--shell', 'a shell in the sandbox instead').conflicts('session'),
    sessionFlag('whose UI, in place of the first’s'),
  ],
  examples: ['attach', 'attach calm-otter --shell'],
  async run(context, id: string | undefined, { shell, session }: { shell?: boolean; session?: string }) {
    const { openTerminal, Screen } = await import('../../client/terminal');
    const { stdin, stdout } = process;
    if (!stdin.isTTY || !stdout.isTTY || context.wantsJson)
      throw new LidhopError(
        'usage',
        'Attaching needs a terminal.',
        'In a script, use `lidhop logs -f`, `send` or `exec`.',
      );
    const { describeRestart } = await import('../../../shared/view/describe');
    const sandbox = await context.sandbox(id);
    const { link } = sandbox;
    const before = await sandbox.view();
    if (before.state === 'stopped' && before.work === 'away')
      progress(`Starting ${link.id} again, ${describeRestart(before)}`);
    const kind = shell ? 'shell' : 'agent';
    progress(`Attaching to ${link.id}. Ctrl-] detaches, and leaves it running`);
    const { sessionId } = await openTerminal(link, kind, session);

    const size = (): TerminalSize => ({ cols: stdout.columns || 80, rows: stdout.rows || 24 });
    const detach = new AbortController();
    void interrupted().then(() => detach.abort());
    // What is on the screen now scrolls away instead of being drawn over.
    stdout.write('\n'.repeat(size().rows));
    const screen = new Screen(link, {
      kind,
      sessionId,
      size: size(),
      history: 0,
      signal: detach.signal,
      onText: (text) => new Promise((resolve) => stdout.write(text, () => resolve())),
      onLink(isUp) {
        if (!isUp) stdout.write(RECONNECTING_BANNER);
      },
    });
    stdout.on('resize', () => screen.resize(size()));
    stdin.setRawMode(true).on('data', (keys: Buffer) => {
      const end = keys.indexOf(DETACH_KEY);
      screen.type(end < 0 ? keys : keys.subarray(0, end));
      if (end >= 0) detach.abort();
    });
    try {
      await screen.ended;
    } finally {
      stdin.setRawMode(false).pause();
      stdout.write(`${LEAVE_ALTERNATE_SCREEN}${RESET_MODES}\x1b[${size().rows};1H\n`);
    }
    const ending = shell ? 'The shell has ended.' : 'The agent’s screen has closed.';
    printNote(detach.signal.aborted ? `Detached. ${link.id} goes on; \`lidhop attach\` returns to it.` : ending);
  },
};
