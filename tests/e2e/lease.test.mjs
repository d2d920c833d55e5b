import { expect, onTestFinished, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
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

test.runIf(IS_THOROUGH)(
  'an agent that is idle, or waits for an approval, is disarmed; one with a background task is not',
  async () => {
    const s = await guardedScene({ hostSettings: { usdPerHour: 36 } });
    const logind = await s.startLogind();
    s.startGuard();
    s.model.scripts.default = [{ say: 'Hello.', hold: s.next.promise }];
    s.model.scripts.ask = [
      { tool: 'Write', input: { file_path: `${s.repo}/x.txt`, content: 'x' } },
      { say: 'Written.' },
    ];
    s.model.scripts.background = [{ shell: 'sleep 300', input: { run_in_background: true } }, { say: 'It runs on.' }];
    const terminal = await s.laptop.terminal(s.repo, [
      'claude',
      '--permission-mode',
      'default',
      '--allowedTools',
      'Bash',
      '--',
      'Hi.',
    ]);
    onTestFinished(terminal.close);

    await s.untilStandby('is armed', ({ ownership }) => ownership.armed);
    s.next.open();
    const stopped = await s.untilStandby(
      'stops its meter with the agent',
      ({ state, meter }) => state === 'stopped' && meter.since === null,
    );
    expect(stopped.ownership.armed).toBe(undefined);
    expect((await s.untilSession('shows its standby’s cost', ({ standbyUsd }) => standbyUsd > 0)).state).toBe('idle');

    await terminal.enter('script:ask');
    await terminal.shows('x.txt?');
    await s.untilSession('is idle', ({ state }) => state === 'idle');
    await logind.emit('PrepareForSleep', true);
    await logind.holds('sleep:shutdown', false);
    await logind.emit('PrepareForSleep', false);
    expect([s.standbyOf().ownership.owner, s.remoteRequests()]).toEqual(['laptop', []]);

    await terminal.type('Enter');
    await terminal.shows('Written.');
    await terminal.enter('script:background');
    await terminal.shows('It runs on.');
    await s.untilSession('is protected', ({ state }) => state === 'ready');
    expect(s.standbyHas('x.txt')).toBe(true);
  },
);
