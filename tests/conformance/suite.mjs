// What every back end must do. It uses only the `lidhop` command, so that it runs on a real account as it does on a double.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, has, read, scene, snapshot, until, writeFiles } from '../helpers/index.mjs';
import { killGuard } from '../lab/host.mjs';
import { ACCOUNT, IS_THOROUGH } from '../lab/places.mjs';

/** A real VM takes minutes where a double takes a moment. */
const WAIT_LIMIT_MS = ACCOUNT ? 600_000 : 90_000;
const LONG = { timeout: 600_000 };
const WAIT_FOR_GO = { shell: 'touch waiting; until [ -e go ]; do sleep 0.1; done', input: LONG };

/**
 * `backEnd.add(s)` adds the host "it", and returns:
 *   holds(id)    whether the back end itself still has anything of that sandbox
 *   lose(id)     destroys it behind Lidhop's back
 *   site         a web site outside: the rule that allows it, and its URL
 *   isBilled(id) for a cloud, whether its VM runs
 * The usual run makes only the journey, and not even that on a back end that `isThoroughOnly`.
 * With `backEnd.isCutOffFromLab`, a sandbox can't reach the lab, so the repo carries the scripted model and its set-up starts it.
 */
export function conformance(backEnd) {
  async function open(scripts) {
    const s = await scene({ isBare: true });
    Object.assign(s.model.scripts, scripts);
    const host = await backEnd.add(s);
    s.laptop.saveKeys();
    if (backEnd.isCutOffFromLab) await carryModel(s, scripts);
    const eventually = (what, check) => until(what, check, WAIT_LIMIT_MS);
    const hasFile = async (path) => (await s.inSandbox(`test -e ${path}`)).code === 0;
    const expectNoBill = async (id) => {
      if (host.isBilled)
        expect(await eventually('its VM has stopped', async () => !(await host.isBilled(id)))).toBe(true);
    };
    return {
      ...s,
      ...host,
      eventually,
      expectNoBill,
      untilFile: (path) => eventually(`it has ${path}`, () => hasFile(path)),
    };
  }
  const runs = (part) =>
    ACCOUNT ? ACCOUNT.provider === backEnd.provider : IS_THOROUGH || (part === 'journey' && !backEnd.isThoroughOnly);
  const it = (part, name, work) => test.runIf(runs(part))(name, work, 4 * WAIT_LIMIT_MS);

  it('journey', 'a live session goes, is reached, paused and resumed, finishes, and comes home whole', async () => {
    const steps = [WAIT_FOR_GO, { shell: 'cp blob.bin copy.bin; rm README.md' }, { say: 'All done.' }];
    const s = await open({ default: [{ shell: 'touch started; sleep 300' }, ...steps] });
    const blob = randomBytes(300_000);
    writeFiles(s.repo, { 'blob.bin': blob, '.env': 'SECRET=1\n' });
    await s.startWorking('claude', steps);
    const { id, ...view } = await s.json(['handoff', '--yes', '--size', 'micro']);
    expect(view).toMatchObject({ host: 'it', state: 'running', agentState: 'working', isolation: backEnd.isolation });
    await s.untilFile('waiting');

    const echoed = await s.lidhop(['exec', '--', 'sh', '-c', 'test -e .env || cat; exit 7'], { input: blob });
    expect([echoed.code, echoed.bytes.equals(blob)]).toEqual([7, true]);
    const shell = await s.laptop.terminal(s.repo, ['node', CLI, 'attach', '--shell']);
    onTestFinished(shell.close);
    await shell.shows('$');
    await shell.enter('echo $((6 * 7)) apples');
    await shell.shows('42 apples');
    await shell.type('C-]');
    await shell.shows('[exit 0]');

    expect(await s.json(['pause'])).toMatchObject({ state: 'paused', agentState: 'working', billedUntil: null });
    await s.expectNoBill(id);
    expect(await s.json(['resume'])).toMatchObject({ state: 'running', agentState: 'working' });
    await s.json(['cp', `${id}:blob.bin`, join(s.laptop.home, 'fetched.bin')]);
    expect(readFileSync(join(s.laptop.home, 'fetched.bin')).equals(blob)).toBe(true);
    await s.json(['cp', join(s.laptop.home, 'fetched.bin'), `${id}:go`]);
    expect(await s.json(['wait'])).toMatchObject({ agentState: 'done', summary: 'All done.' });
    expect((await s.json(['logs'])).map(({ text }) => text)).toContain('All done.');

    const { 'README.md': removed, ...kept } = snapshot(s.repo);
    expect([removed, (await s.json(['back'])).applied]).toEqual(['file # Shop\n', true]);
    expect(snapshot(s.repo)).toEqual({ ...kept, waiting: 'file ', go: kept['blob.bin'], 'copy.bin': kept['blob.bin'] });
    await s.expectNoBill(id);
    expect((await s.resumeHere('claude', view.sessionId)).text).toMatch(/Do the task\..*All done\./s);
    await s.json(['rm']);
    expect(await s.holds(id)).toBe(false);
  });

  it(
    'limits',
    'the network policy holds and can be changed, a lost sandbox is recovered, and the deadline stops it',
    async () => {
      const s = await open({
        default: [{ shell: 'echo one > one.txt' }, { shell: 'sleep 300' }],
        second: [{ shell: 'echo two > two.txt' }, { say: 'Two.' }],
        third: [{ shell: 'cat one.txt two.txt > three.txt' }, { say: 'Three.' }],
        endless: [{ shell: 'sleep 590' }],
      });
      const { id, deadline } = await s.json([
        'run',
        'codex',
        '--prompt',
        'Do the task.',
        '--yes',
        '--network',
        'allowlist',
        '--deadline',
        '20m',
      ]);
      const reaches = async () => (await s.inSandbox(`curl -fsS -m 10 ${s.site.url}`)).code === 0;
      expect(await reaches()).toBe(false);
      await s.json(['network', '--allow', s.site.rule]);
      expect(await reaches()).toBe(true);

      expect(Date.parse((await s.json(['extend', '--by', '10m'])).deadline)).toBeGreaterThan(
        Date.parse(deadline) + 599_000,
      );
      await s.untilFile('one.txt');
      expect(await s.json(['stop'])).toMatchObject({ state: 'stopped', stopReason: 'user', billedUntil: null });
      await s.expectNoBill(id);
      await s.json(['send', '--prompt', 'script:second']);
      expect(await s.json(['wait'])).toMatchObject({ agentState: 'done', summary: 'Two.' });

      await s.lose(id);
      await s.eventually('it is seen to be lost', async () => (await s.json(['status'])).state === 'lost');
      await s.json(['recover', '--prompt', 'script:third']);
      expect(await s.json(['wait'])).toMatchObject({ id, summary: 'Three.', network: { allow: [s.site.rule] } });
      await s.json(['back']);
      expect(read(s.repo, 'three.txt')).toBe('one\ntwo\n');

      const next = await s.json([
        'handoff',
        '--yes',
        '--prompt',
        'script:endless',
        '--deadline',
        ACCOUNT ? '1m' : '12s',
      ]);
      expect(await s.json(['wait'])).toMatchObject({ state: 'stopped', stopReason: 'deadline' });
      // The returned one was reused, or else removed.
      expect([(await s.json(['ls'])).length, await s.holds(id)]).toEqual([1, next.id === id]);
      await s.expectNoBill(next.id);
      expect((await s.inSandbox('cat three.txt')).stdout).toBe('one\ntwo\n');
      await s.expectNoBill(next.id);
    },
  );

  it('standby', 'a standby takes over when the lease runs out, and its work comes home', async () => {
    const stall = { shell: 'echo first > first.txt; sleep 590', input: LONG };
    const s = await open({ default: [stall, { shell: 'cp first.txt second.txt' }, { say: 'Took over.' }] });
    await s.json(['auto', 'on', '--yes', '--deadline', '10m']);
    const guard = s.laptop.start('node', [CLI, 'guard', '--lease', ACCOUNT ? '30s' : '6s']);
    const agent = s.laptop.startAgent('claude', s.repo, 'Do the task.');
    onTestFinished(() => [guard, agent].forEach(({ child }) => killGuard(child)));
    await s.eventually('the agent is in mid-task', () => has(s.repo, 'first.txt'));
    await s.eventually(
      'the standby is armed',
      async () => (await s.json(['auto', 'status'])).sessions[0]?.state === 'ready',
    );
    const hasStep = `test -e first.txt && grep -rqs 'sleep 590' ~/../agent ${s.laptop.home}/.claude/projects`;
    await s.eventually('it has that step', async () => (await s.inSandbox(hasStep)).code === 0);
    killGuard(guard.child);

    await s.eventually('it has finished there', async () => (await s.json(['ls']))[0].summary === 'Took over.');
    await agent.done;
    expect(await s.json(['wait'])).toMatchObject({ automatic: true, handedOff: true, agentState: 'done' });
    await s.json(['back', '--yes']);
    expect(read(s.repo, 'second.txt')).toBe('first\n');
  });
}

/** The scripted model keeps no state, so a copy of it in the sandbox goes on from where the laptop's got to. */
async function carryModel(s, scripts) {
  const { port } = new URL(s.model.url);
  const start = `(await (await import('./server.mjs')).startModelServer(${port})).scripts = ${JSON.stringify(scripts)};`;
  const isUp = `curl -s -o /dev/null --noproxy 127.0.0.1 http://127.0.0.1:${port}`;
  writeFiles(s.repo, {
    'model/server.mjs': read(import.meta.dirname, '../lab/model-server.mjs'),
    'model/start.mjs': start,
    '.lidhop.json': JSON.stringify({
      setup: `${isUp} || { (setsid node model/start.mjs >/dev/null 2>&1 </dev/null &); until ${isUp}; do sleep 0.1; done; }`,
    }),
  });
  await s.sh('git add -A && git commit -qm "Carry the model"');
}
