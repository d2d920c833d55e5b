import { expect, onTestFinished, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { gate, read, scene, transcriptPath, until } from '../helpers/index.mjs';
import { askChoices, DATABASE } from '../helpers/protocols.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const UI_FLAGS = { claude: ['--allowedTools', 'Bash', '--'], codex: ['-s', 'workspace-write', '-a', 'on-request'] };

/** Starts both agents' own UIs. Each takes one step, and gets its next only once `next` is opened. */
async function startBoth(s, next) {
  const start = async (agent) => {
    s.model.scripts[agent] = [
      { shell: `echo laptop >> ${agent}.txt` },
      { shell: `echo "\${LIDHOP_SANDBOX:+sandbox}" >> ${agent}.txt`, hold: next.promise },
      { say: `All done by ${agent}.` },
    ];
    const terminal = await s.laptop.terminal(s.repo, [agent, ...UI_FLAGS[agent], `Do script:${agent}`]);
    onTestFinished(terminal.close);
    await until(`${agent} asks for its second step`, () =>
      s.model.requests.some(({ script, index }) => script === agent && index === 1),
    );
    return terminal;
  };
  return Promise.all(['claude', 'codex'].map(start));
}

async function expectBothHome(s, moved) {
  const { applied, sessions } = await s.json(['back']);
  expect([applied, read(s.repo, 'claude.txt'), read(s.repo, 'codex.txt')]).toEqual([
    true,
    'laptop\nsandbox\n',
    'laptop\nsandbox\n',
  ]);
  for (const { agent, sessionId } of moved) {
    expect(sessions).toContainEqual(expect.objectContaining({ agent, sessionId, localResumeCommand: null }));
    expect(read(transcriptPath(s.laptop, sessionId))).toContain(`All done by ${agent}.`);
  }
}

test('Claude Code and Codex at work in one repo move together at sleep, and come home together', async () => {
  const s = await guardedScene();
  const logind = await s.startLogind();
  s.startGuard();
  const terminals = await startBoth(s, s.next);
  await until('both sessions are protected', async () => {
    const { safeToClose, sessions } = await s.json(['auto', 'status']);
    return safeToClose && sessions.filter(({ state }) => state === 'ready').length === 2;
  });

  await logind.emit('PrepareForSleep', true);
  await s.untilStandby('runs both', ({ sessions }) => sessions.every(({ agentState }) => agentState === 'working'));
  await logind.emit('PrepareForSleep', false);
  await Promise.all(terminals.map((terminal) => terminal.shows('this session has moved')));
  s.next.open();
  const { sessions } = await s.json(['wait']);
  expect(sessions.map(({ agent, agentState }) => `${agent} ${agentState}`).sort()).toEqual([
    'claude done',
    'codex done',
  ]);
  await expectBothHome(s, sessions);
});

test.runIf(IS_THOROUGH)('by command, a session that waits in its UI moves along, with its question', async () => {
  const s = await scene();
  const next = gate();
  s.model.scripts.asks = [askChoices('claude', [DATABASE]), { say: 'Chosen.' }];
  const asking = await s.laptop.terminal(s.repo, ['claude', '--permission-mode', 'default', '--', 'script:asks']);
  onTestFinished(asking.close);
  await asking.shows('SQLite');
  const terminals = [asking, ...(await startBoth(s, next))];
  const { stdout, stderr } = await s.lidhop(['handoff', '--yes', '--json', '--patience', 'forever']);
  const { id, sessions } = JSON.parse(stdout);
  expect(sessions.map(({ agentState }) => agentState).sort(), stderr).toEqual(['waiting', 'working', 'working']);
  for (const { sessionId } of sessions) expect(stderr).toContain(`session ${sessionId} (live; it is ended here)`);
  expect(s.host.stateOf(id).spec.patienceMs).toBe(null);
  await Promise.all(terminals.map((terminal) => terminal.shows(`is moving to ${id}`)));

  next.open();
  await s.json(['answer', 'SQLite']);
  await s.untilDone(id);
  await expectBothHome(
    s,
    sessions.filter(({ agentState }) => agentState === 'working'),
  );
  const { sessionId } = sessions.find(({ agentState }) => agentState === 'waiting');
  expect(read(transcriptPath(s.laptop, sessionId))).toContain('Chosen.');
});
