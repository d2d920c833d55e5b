import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { withServer } from '../../electron/agents/codex/daemon';
import { holdingHooks, writeFence } from '../../electron/agents/hook-file';
import { fenceCommands } from '../../electron/engine/auto/fence-script';
import { confirmDialog } from '../helpers/dialogs.mjs';
import { guardedScene, SIGNED_STEP } from '../helpers/guarded.mjs';
import { AGENTS, has, read, until, usually, writeFiles } from '../helpers/index.mjs';
import { commandLineOf, treeOf } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { signalAll } from '../lab/processes.mjs';

const isDone = ({ agentState }) => agentState === 'done';
const isHeld = ({ child }) => treeOf(child.pid).some((pid) => /^sh\0.*lidhop-fence\.sh.*tool/.test(commandLineOf(pid)));

test.each(usually('codex'))(
  '%s: with the link cut and the laptop frozen unannounced, the sandbox takes over and the thawed agent takes no step',
  async (agent) => {
    const s = await guardedScene({ lease: '8s' });
    const guard = s.startGuard();
    const local = await s.startProtected(agent);
    const guardPids = treeOf(guard.child.pid);
    const agentPids = treeOf(local.child.pid);
    onTestFinished(() => signalAll([...guardPids, ...agentPids], 'SIGCONT'));
    signalAll([...guardPids, ...agentPids], 'SIGSTOP');
    s.host.goSilent();
    writeFiles(s.repo, { 'late.txt': 'after the last checkpoint\n' });
    await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
    s.next.open();
    await s.untilStandby('has finished', isDone);
    expect(s.remoteRequests()[0].text).toMatch(/Do the task\..*went to sleep or offline/s);

    // The agent thaws first, with its next step in hand, and only the hook is there to hold it.
    signalAll(agentPids, 'SIGCONT');
    const hasEnded = () => local.child.exitCode !== null || local.child.signalCode !== null;
    await until('the fence holds the agent', () => isHeld(local) || hasEnded() || has(s.repo, 'who.txt'));
    const outcome = { tookStep: has(s.repo, 'who.txt'), hasEnded: hasEnded() };
    expect(outcome, `${local.output().stderr}\n${guard.output().stderr}`).toEqual({ tookStep: false, hasEnded: false });
    s.host.mode = 'up';
    signalAll(guardPids, 'SIGCONT');
    await guard.says(/finished while you were away.*has cost .*\$0\.0\d.*All done\..*lidhop back/);
    await local.done;
    expect(has(s.repo, 'who.txt')).toBe(false);

    const { sessionId } = s.standbyOf().spec;
    const typed = await s.laptop.start(
      agent,
      agent === 'claude' ? ['-p', '--resume', sessionId, 'Typing on.'] : ['exec', 'resume', sessionId, 'Typing on.'],
      { cwd: s.repo },
    ).done;
    expect(s.model.requests.filter(({ text }) => text.includes('Typing on.'))).toEqual([]);
    if (agent === 'claude') expect(typed.stdout + typed.stderr).toMatch(/has moved.*lidhop back \S+.*lidhop keep/);

    expect(await s.json(['back'], { expected: 3 })).toMatchObject({ applied: false });
    const { resumeCommand } = await s.json(['back', '--merge']);
    expect([read(s.repo, 'who.txt'), read(s.repo, 'late.txt')]).toEqual(['sandbox\n', 'after the last checkpoint\n']);
    expect((await s.resumeHere(agent, resumeCommand.split(' ').at(-1))).text).toContain('All done.');
  },
);

test.runIf(IS_THOROUGH).each(AGENTS)(
  '%s: a long outage holds the agent, `keep` frees it offline, and both results are kept',
  async (agent) => {
    const s = await guardedScene({ lease: '8s' });
    const guard = s.startGuard();
    const local = await s.startProtected(agent);
    s.host.mode = 'down';
    s.host.cutLinks();
    const { spec } = await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
    s.next.open();
    await s.untilStandby('has finished', isDone);
    expect(await s.json(['auto', 'status'])).toMatchObject({
      safeToClose: false,
      fix: expect.stringMatching(/lidhop keep.*lidhop back/),
      sessions: [{ state: 'held' }],
    });
    expect(has(s.repo, 'who.txt')).toBe(false);

    expect(await s.json(['keep'])).toMatchObject({ id: spec.id, revoked: false });
    expect((await local.done).code).toBe(0);
    s.host.mode = 'up';
    await guard.says(`both sides did work.*\n.*lidhop/${spec.id}`);
    expect([read(s.repo, 'who.txt'), await s.git('show', `lidhop/${spec.id}:who.txt`)]).toEqual([
      'laptop\n',
      'sandbox\n',
    ]);
    expect(s.standbyOf()).toMatchObject({ state: 'stopped', ownership: { owner: 'laptop' } });
  },
);

const ASKING = {
  claude: {
    flags: ['--permission-mode', 'default', '--allowedTools', 'Bash'],
    step: (repo) => ({ tool: 'Write', input: { file_path: `${repo}/x.txt`, content: 'x' } }),
    dialog: 'x.txt?',
    inBackground: { run_in_background: true },
  },
  codex: {
    flags: ['-s', 'workspace-write', '-a', 'on-request'],
    step: () => ({
      shell: 'touch x.txt',
      input: { sandbox_permissions: 'require_escalated', justification: 'May I?' },
    }),
    dialog: 'May I?',
    inBackground: { yield_time_ms: 250 },
  },
};

async function openUi(s, agent, flags = []) {
  const terminal = await s.laptop.terminal(s.repo, [agent, ...ASKING[agent].flags, ...flags, '--', 'Do the task.']);
  onTestFinished(terminal.close);
  return terminal;
}

async function beginOutage(s) {
  await s.untilStandby('is armed', ({ ownership }) => ownership.armed && s.standbyHas('first.txt'));
  s.host.mode = 'down';
  s.host.cutLinks();
  return (await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox')).spec.id;
}

const HOLDS = AGENTS.flatMap((agent) => [
  [agent, 'tool call'],
  [agent, 'prompt'],
]);

test.each(usually(HOLDS[0], HOLDS))(
  '%s: its UI says why a %s is held, and the command shown frees it',
  async (agent, held) => {
    const s = await guardedScene({ lease: '8s' });
    s.startGuard();
    const terminal = await openUi(s, agent);
    const id = await beginOutage(s);
    expect(await terminal.screen()).not.toContain('Lidhop');
    if (held === 'prompt') {
      await terminal.type('Escape');
      await until('the turn is interrupted', async () => /interrupted/i.test(await terminal.screen()));
      s.model.scripts.again = [SIGNED_STEP, { say: 'All done.' }];
      await terminal.enter('script:again');
    } else s.next.open();

    await terminal.shows('Lidhop: waiting for your server');
    const [, ...command] = /lidhop keep(?: \w+-\w+)?/.exec(await terminal.screen())[0].split(' ');
    expect(has(s.repo, 'who.txt')).toBe(false);
    expect(await s.json(command)).toMatchObject({ id, revoked: false });
    await terminal.shows('All done.');
    expect(read(s.repo, 'who.txt')).toBe('laptop\n');
  },
);

test.runIf(IS_THOROUGH).each([[[]], [['--no-daemon']]])(
  'codex %j: a session that started under the first hooks is still protected and held once they are upgraded',
  async (flags) => {
    const s = await guardedScene({ lease: '8s' });
    const home = join(s.laptop.home, '.codex');
    await installFirstHooks(s.laptop, home);
    const terminal = await openUi(s, 'codex', flags);
    await until('the agent is in mid-task', () => has(s.repo, 'first.txt'));
    s.startGuard();
    await beginOutage(s);
    expect(read(home, 'hooks.json')).toContain('statusMessage');
    s.next.open();
    // Without the daemon, a session keeps the hooks that it started with.
    await terminal.shows(flags.length === 0 ? 'Lidhop: waiting for your server' : 'Running hook');
    await s.untilStandby('has finished', isDone);
    expect(has(s.repo, 'who.txt')).toBe(false);
  },
);

/** Puts back Codex's hooks as they were before they had a message, and trusts them. */
async function installFirstHooks({ dataFolder, env }, home) {
  rmSync(join(dataFolder, 'hooks-codex.v2'));
  await writeFence(join(home, 'hooks.json'), []);
  await writeFence(join(home, 'hooks.json'), holdingHooks(fenceCommands(dataFolder, 'codex')));
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  await withServer(home, async (call) => {
    const edits = (await call('hooks/list', { cwds: [home] })).data[0].hooks.map(({ key, currentHash }) => ({
      keyPath: `hooks.state.${JSON.stringify(key)}`,
      value: { trusted_hash: currentHash },
      mergeStrategy: 'replace',
    }));
    return call('config/batchWrite', { edits });
  });
}

test.runIf(IS_THOROUGH).each(AGENTS)(
  '%s: waiting for an approval, or idle beside its server, it sleeps with the laptop and carries on there',
  async (agent) => {
    const s = await guardedScene({ hostSettings: { usdPerHour: 36 } });
    const { step, dialog, inBackground } = ASKING[agent];
    const logind = await s.startLogind();
    s.startGuard();
    const server = `node -e "require('http').createServer().listen(0, '127.0.0.1'); setInterval(() => fs.writeFileSync('alive', ''), 50)"`;
    writeFiles(s.repo, { '.gitignore': 'alive\n' });
    s.model.scripts.default = [
      { ...step(s.repo), hold: s.next.promise },
      // Codex's own sandbox lets nothing listen.
      { shell: agent === 'claude' ? server : 'while :; do touch alive; sleep 0.1; done', input: inBackground },
      { say: 'It runs on.' },
    ];
    const terminal = await openUi(s, agent);
    const sleepOffline = async () => {
      await s.untilSession('is idle', ({ state }) => state === 'idle');
      await s.untilStandby('stops its meter', ({ state, meter }) => state === 'stopped' && meter.since === null);
      await logind.emit('PrepareForSleep', true);
      await logind.holds('sleep:shutdown', false);
      s.host.mode = 'down';
      s.host.cutLinks();
      await logind.emit('PrepareForSleep', false);
      const { owner, armed } = s.standbyOf().ownership;
      expect([owner, armed, s.remoteRequests()]).toEqual(['laptop', undefined, []]);
    };

    await s.untilStandby('is armed', ({ ownership }) => ownership.armed);
    s.next.open();
    await terminal.shows(dialog);
    await s.untilSession('shows its standby’s cost', ({ standbyUsd }) => standbyUsd > 0);
    await sleepOffline();
    await confirmDialog(terminal, 'It runs on.');
    expect(has(s.repo, 'x.txt')).toBe(true);

    s.host.mode = 'up';
    await terminal.type('half-typed');
    await sleepOffline();
    rmSync(join(s.repo, 'alive'), { force: true });
    await until('the server is seen to run', () => has(s.repo, 'alive'));
    expect(await terminal.screen()).toContain('half-typed');
  },
);
