import { expect, onTestFinished, test } from 'vitest';
import { guardedScene, SIGNED_STEP } from '../helpers/guarded.mjs';
import { has, read, SAVED_KEYS, scene, until, usually } from '../helpers/index.mjs';
import { treeOf } from '../lab/host.mjs';
import { HAS_CRONTAB, IS_THOROUGH } from '../lab/places.mjs';
import { signalAll } from '../lab/processes.mjs';

const KEY_FILE = 'key.v1.json';

function freeze(...running) {
  const pids = running.flatMap(({ child }) => treeOf(child.pid));
  const thaw = () => signalAll(pids, 'SIGCONT');
  signalAll(pids, 'SIGSTOP');
  onTestFinished(thaw);
  return thaw;
}

test.each(usually('codex'))(
  '%s lives through a takeover, an API outage, a crash and a host restart, with no command from the user',
  async (agent) => {
    const keepsKeys = agent === 'codex' && HAS_CRONTAB;
    const s = await guardedScene({ lease: '6s', flags: ['--auto-return'] });
    if (keepsKeys) await s.json(['host', 'edit', 'box', '--keep-keys']);
    const longStep = (name) => ({ shell: `echo ${name} > ${name}.txt; sleep 300` });
    s.model.scripts.default.splice(2, 0, longStep('crash'), longStep('restart'), SIGNED_STEP);
    const guard = s.startGuard();
    const local = await s.startProtected(agent);
    const { id, sessionId } = s.standbyOf().spec;
    const folder = s.host.sandboxFolder(id);
    expect(has(folder, KEY_FILE)).toBe(false);

    const faults = [{ status: 429, headers: { 'retry-after': '1' } }, { status: 529 }, { status: 429 }];
    s.model.fault = ({ key, offersTools }) => (key === SAVED_KEYS[agent] && offersTools ? faults.shift() : undefined);
    const wake = freeze(guard, local);
    expect(await s.untilStandby('waits for the API', ({ retry }) => retry)).toMatchObject({ agentState: 'working' });
    s.next.open();

    const isAt = async (name) =>
      s.standbyHas(`${name}.txt`) &&
      (await s.laptop.start('grep', ['-rq', `${name}.txt`, `${folder}/box/agent`]).done).code === 0;
    await until('the agent is in the step that it crashes in', () => isAt('crash'));
    process.kill(s.host.agentOf(id), 'SIGKILL');
    await until('the agent is in the step that the host restarts in', () => isAt('restart'));
    expect(has(folder, KEY_FILE)).toBe(keepsKeys);
    await s.host.restart();
    if (keepsKeys) {
      await s.host.boot();
      await s.untilStandby('has finished with the laptop off', ({ agentState }) => agentState === 'done');
      await until('the kept key is gone', () => !has(folder, KEY_FILE));
    }

    wake();
    await guard.says(/box restarted.*was resumed/);
    await guard.says(/the work is home/);
    await local.done;
    expect(['who', 'crash', 'restart'].map((name) => read(s.repo, `${name}.txt`))).toEqual([
      'sandbox\nsandbox\n',
      'crash\n',
      'restart\n',
    ]);
    const story = [
      'limiting requests \\(429',
      'overloaded \\(529',
      'answers again',
      'was killed.*Resuming it \\(1 of 3\\)',
      'host restarted',
      'All done',
    ];
    expect((await s.lidhop(['logs', id])).stdout).toMatch(new RegExp(story.join('.*'), 's'));
    expect((await s.resumeHere(agent, sessionId)).text).toMatch(/first\.txt.*crash\.txt.*restart\.txt.*All done/s);
  },
);

test.runIf(IS_THOROUGH)(
  'a sandbox that was handed off by command is resumed after a restart by a running guard, or by `logs -f`',
  async () => {
    const s = await guardedScene();
    await s.json(['auto', 'off']);
    const steps = ['one', 'two'].map((name) => ({ shell: `touch ${name}; sleep 300` }));
    const { id } = await s.run([...steps, { say: 'Finished.' }]);
    const restartAt = async (name) => {
      const told = ['-rq', `touch ${name}`, `${s.host.sandboxFolder(id)}/box/agent`];
      await until(`the agent is at ${name}`, async () => (await s.laptop.start('grep', told).done).code === 0);
      await s.host.restart();
    };
    const guard = s.startGuard();
    await restartAt('one');
    await guard.says(/box restarted.*was resumed/);
    guard.child.kill('SIGINT');
    await guard.done;

    await restartAt('two');
    expect((await s.lidhop(['status'])).stdout).toMatch(/restarted.*lidhop resume/s);
    expect((await s.lidhop(['logs', '-f'])).stdout).toMatch(/touch two.*Resumed after the host restarted.*Finished\./s);
  },
);

test.runIf(IS_THOROUGH && HAS_CRONTAB)(
  '--no-keep-keys deletes the kept key and the boot entry, and leaves other cron jobs',
  async () => {
    const s = await scene();
    const own = '# mine\n5 4 * * * backup\n';
    await s.host.sh(`printf '${own}' | crontab -`);
    await s.json(['host', 'edit', 'box', '--keep-keys']);
    await s.json(['host', 'edit', 'box', '--keep-keys']);
    expect((await s.host.sh('crontab -l')).match(/@reboot/g)).toHaveLength(1);
    const { id } = await s.run([{ shell: 'sleep 300' }]);
    await until('the key is kept', () => has(s.host.sandboxFolder(id), KEY_FILE));
    expect((await s.inSandbox(`cat ${s.host.sandboxFolder(id)}/${KEY_FILE}`)).code).toBe(1);

    await s.json(['host', 'edit', 'box', '--no-keep-keys']);
    expect(await s.host.sh('crontab -l')).toBe(own);
    expect(await s.host.sh(`grep -rl ${SAVED_KEYS.claude} . || true`)).toBe('');
  },
);
