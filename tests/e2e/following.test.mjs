// A terminal whose session is handed off by command: with `lidhop claude` or `lidhop codex`, and without.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withDaemon } from '../../electron/agents/codex/daemon';
import { AGENTS, gate, has, read, scene, transcriptsOf, until, usually, writeFiles } from '../helpers/index.mjs';
import { openShell, SHELL_PROMPT, UNATTENDED } from '../lab/desk.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

/** Starts the agent's UI from a shell, and hands it off in the middle of a command. */
async function handedOff(agent, steps, { flags = '', beforeStart, beforeHandoff, ...shell } = {}) {
  const s = await scene();
  await beforeStart?.(s);
  const terminal = await openShell(s.laptop, s.repo, shell);
  await s.startWorking(agent, steps, {
    async start() {
      await terminal.enter(UNATTENDED[agent].command + flags);
      await terminal.untilAgentIsOpen(agent);
      await terminal.enter('Do the task.');
      return terminal;
    },
  });
  await beforeHandoff?.(s, terminal);
  const { id } = await s.json(['handoff', '--yes']);
  return { ...s, terminal, id };
}

test.runIf(IS_THOROUGH)('Codex’s terminal follows though one of the user’s MCP servers is slow to start', async () => {
  const beforeStart = (s) => s.sh('codex mcp add slow -- sleep 6');
  const { terminal } = await handedOff('codex', [{ say: 'Finished over there.' }], { beforeStart });
  await terminal.untilAgentIsOpen('codex', 'Finished over there.');
});

test.runIf(IS_THOROUGH)('a program that has taken the port of a closed Codex UI is left running', async () => {
  let other;
  async function beforeHandoff({ laptop, repo }, terminal) {
    const origins = await withDaemon(join(laptop.home, '.codex'), async (call) => {
      const { data: threadIds } = await call('thread/loaded/list', {});
      const lists = await Promise.all(threadIds.map((threadId) => call('mcpServerStatus/list', { threadId })));
      return lists.flatMap(({ data }) => data.flatMap(({ httpOrigin }) => httpOrigin ?? []));
    });
    await terminal.tmux('kill-server');
    const server = `require('net').createServer((s) => s.destroy()).listen(${new URL(origins[0]).port}, '127.0.0.1', () => console.log('up', 1))`;
    other = await openShell(laptop, repo, { follows: false });
    await other.enter(`until node -e "${server}"; do sleep 0.2; done`);
    await other.shows('up 1');
  }
  const { id } = await handedOff('codex', [{ say: 'Finished over there.' }], { beforeHandoff });
  expect(await other.visible()).not.toMatch(new RegExp(`Terminated|${id}`));
});

test.runIf(IS_THOROUGH).each([
  ['codex', ''],
  ['codex', ' --no-daemon'],
  ['claude', ''],
])(
  '%s%s, started plainly, leaves a working shell and the one command that picks the session up',
  async (agent, flags) => {
    const steps = [{ shell: 'echo there > result.txt' }, { say: 'Finished over there.' }];
    const { terminal, id, repo } = await handedOff(agent, steps, { follows: false, flags });
    await terminal.shows(`lidhop follow ${id}`);
    await until('the shell prompts below the notice', async () =>
      (await terminal.visible()).trim().endsWith(SHELL_PROMPT),
    );
    expect(await terminal.visible()).toContain(`this session is moving to ${id} on box`);
    const modes = await terminal.tmux('display', '-p', '#{alternate_on} #{cursor_flag} #{mouse_any_flag}');
    expect(modes.trim()).toBe('0 1 0');

    await terminal.enter(`lidhop follow ${id}`);
    await terminal.untilAgentIsOpen(agent, 'Finished over there.');
    expect(read(repo, 'result.txt')).toBe('there\n');
  },
);

test.runIf(IS_THOROUGH)(
  'a following terminal takes an answer and an instruction, and asks about a conflict',
  async () => {
    const last = gate();
    const options = ['Red', 'Blue'].map((label) => ({ label, description: `Paint it ${label}` }));
    const s = await handedOff('claude', [
      {
        tool: 'AskUserQuestion',
        input: { questions: [{ question: 'Which colour?', header: 'Colour', multiSelect: false, options }] },
      },
      { shell: 'echo "# Blue shop" > README.md' },
      { say: 'Painted.', hold: last.promise },
      { say: 'Tidied too.' },
    ]);
    const { terminal } = s;
    await terminal.shows('2. Blue');
    await terminal.enter('2');
    await terminal.shows('Blue shop');
    expect(s.remoteRequests().at(-1).text).toMatch(/Which colour\?\W+Blue/);
    await terminal.enter('Then tidy up.');
    await terminal.shows('Queued: Then tidy up.');

    writeFiles(s.repo, { 'README.md': '# My shop\n' });
    last.open();
    await terminal.shows('Changed here too: README.md');
    expect(read(s.repo, 'README.md')).toBe('# My shop\n');
    await terminal.enter('2');
    await terminal.untilAgentIsOpen('claude', 'Tidied too.');
    expect([read(s.repo, 'README.md'), transcriptsOf(s.laptop).length]).toEqual(['# Blue shop\n', 1]);
    expect(s.remoteRequests().at(-1).text.split('Then tidy up.')).toHaveLength(2);
  },
);

test.each(usually('codex', AGENTS))(
  '%s: one key brings a working agent home, even after an outage, and it carries on',
  async (agent) => {
    const steps = [
      { shell: 'touch there; sleep 300' },
      { shell: 'echo "here$LIDHOP_SANDBOX" > here.txt' },
      { say: 'Finished here.' },
    ];
    const s = await handedOff(agent, steps);
    const { terminal } = s;
    await terminal.shows('touch there');
    s.host.mode = 'down';
    s.host.cutLinks();
    await terminal.shows(`${s.id} on box · reconnecting`);
    s.host.mode = 'up';
    await terminal.shows(`${s.id} on box · working`);
    await terminal.type('C-r');
    await terminal.untilAgentIsOpen(agent, 'Finished here.');
    expect([has(s.repo, 'there'), read(s.repo, 'here.txt')]).toEqual([true, 'here\n']);
  },
);

test('every argument, the input and the exit code are the agent’s own', async () => {
  const s = await scene();
  writeFiles(s.laptop.home, { 'fake/claude': '#!/bin/sh\nprintf "[%s]" "$@" "$ELECTRON_RUN_AS_NODE"; cat; exit 7\n' });
  await s.sh('chmod +x ~/fake/claude');
  const env = { PATH: `${s.laptop.home}/fake:${s.laptop.env.PATH}`, ELECTRON_RUN_AS_NODE: '1' };
  expect(await s.lidhop(['claude', '--help', '--json', '--', 'a b', ''], { env, input: 'piped' })).toMatchObject({
    code: 7,
    stdout: '[--help][--json][--][a b][][]piped',
    stderr: '',
  });
  const missing = await s.lidhop(['codex'], { env: { PATH: s.laptop.env.PATH.split(':').at(-1) } });
  expect([missing.code, missing.stderr]).toEqual([1, expect.stringMatching(/no program called codex.*Install Codex/s)]);
});
