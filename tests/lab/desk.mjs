// A user at a laptop: a shell in a real terminal, an agent's interactive UI, and a lid.
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { commandLineOf, processesWithHomeIn } from './host.mjs';
import { CLI, writeFiles } from './laptop.mjs';
import { signalAll, until } from './processes.mjs';

export const SHELL_PROMPT = 'me@laptop$';

/** How each agent is started with no approvals, and what its UI then shows when it is ready for a prompt. */
export const UNATTENDED = {
  claude: { command: 'claude --dangerously-skip-permissions', mode: 'bypass permissions on', prompt: '❯' },
  codex: { command: 'codex -s danger-full-access -a never', mode: '? for shortcuts', prompt: '› Ask Codex' },
};

/** An interactive bash with `lidhop` on its PATH. With `follows`, its start-up file has the `shell-init` line. */
export async function openShell(laptop, cwd, { follows = true, size } = {}) {
  const bin = join(laptop.home, 'bin');
  if (mkdirSync(bin, { recursive: true })) symlinkSync(CLI, join(bin, 'lidhop'));
  const settings = join(laptop.home, '.claude/settings.json');
  const ownSettings = existsSync(settings) ? JSON.parse(readFileSync(settings, 'utf8')) : {};
  writeFiles(laptop.home, {
    '.claude/settings.json': JSON.stringify({ ...ownSettings, skipDangerousModePermissionPrompt: true }),
    // As root, Claude Code skips approvals only where IS_SANDBOX is set.
    '.bashrc': `PS1='${SHELL_PROMPT} '; PATH=~/bin:$PATH; export IS_SANDBOX=1\n${follows ? 'eval "$(lidhop shell-init bash)"\n' : ''}`,
  });
  const terminal = await laptop.terminal(cwd, ['bash', '-i'], size);
  await terminal.shows(SHELL_PROMPT);
  return {
    ...terminal,
    /** Waits until the agent's own UI is what the terminal shows, and takes input. */
    untilAgentIsOpen: (agent, text = '') =>
      terminal.until(`${agent} is open`, async () => {
        const visible = await terminal.visible();
        const { mode, prompt } = UNATTENDED[agent];
        return [mode, prompt, text].every((part) => visible.includes(part)) && !/Ctrl-R|Resuming|loading/.test(visible);
      }),
  };
}

const isStopped = (pid) => !commandLineOf(pid) || /\) T /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

/**
 * Stands in for sleep: every process of the laptop stops, and its connections die without a word. Parents stop first and
 * go on last, so that no shell sees its job stopped. Returns the function that wakes it.
 */
export async function freezeLaptop(laptop, host) {
  const pids = processesWithHomeIn(dirname(laptop.home)).sort((a, b) => a - b);
  for (const pid of pids) {
    signalAll([pid], 'SIGSTOP');
    // A shell that is still running would learn that its job has stopped, and take the terminal back.
    if (/^(?:tmux|bash\0-i)/.test(commandLineOf(pid))) await until('the shell has stopped', () => isStopped(pid));
  }
  host.goSilent();
  return () => {
    host.mode = 'up';
    signalAll(pids.toReversed(), 'SIGCONT');
  };
}
