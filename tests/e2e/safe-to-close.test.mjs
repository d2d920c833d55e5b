import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { has, read, SAVED_KEYS, until, writeFiles } from '../helpers/index.mjs';
import { NO_CREDIT } from '../lab/model-server.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const untilAnswer = (s, pattern) =>
  until(`the answer is ${pattern}`, async () => {
    const status = await s.json(['auto', 'status']);
    return pattern.test(status.answer) && status;
  });

test.runIf(IS_THOROUGH)(
  'it is not safe with no key, no guard, no sleep events where sleep alone takes over, or a refused lock',
  async () => {
    const s = await guardedScene({ flags: ['--takeover', 'sleep'] });
    await s.json(['key', 'rm', 'claude']);
    await s.json(['key', 'rm', 'codex']);
    expect(await untilAnswer(s, /key/)).toMatchObject({ safeToClose: false, fix: expect.stringContaining('key set') });
    s.laptop.saveKeys();
    expect((await untilAnswer(s, /not running in the background/)).safeToClose).toBe(false);
    const first = s.startGuard();
    expect((await untilAnswer(s, /are unavailable/)).safeToClose).toBe(false);
    first.child.kill('SIGINT');
    await first.done;

    const logind = await s.startLogind();
    await logind.refuseLocks();
    s.startGuard();
    expect((await untilAnswer(s, /refused to delay sleep/)).safeToClose).toBe(false);
    await s.json(['auto', 'on', '--yes']);
    expect((await untilAnswer(s, /^Safe/)).warnings).toEqual([expect.stringContaining('refused to delay sleep')]);
  },
);

test('an agent that waits for a permission will still be waiting, and one with no key or no fence is not covered', async () => {
  const s = await guardedScene();
  s.startGuard();
  const asking = await s.laptop.terminal(s.repo, ['claude', '--permission-mode', 'default', 'Do the task.']);
  onTestFinished(() => asking.close().catch(() => undefined));
  await untilAnswer(s, /will still be waiting/);
  // The command reads the agent's records itself, and so may see that before the guard does.
  await s.untilSession('is seen to wait', ({ detail }) => detail.includes('waiting for your answer'));
  await s.json(['key', 'rm', 'claude']);
  await s.untilSession('has no key', ({ reason }) => reason === 'no_key');
  expect((await s.json(['auto', 'status'])).safeToClose).toBe(false);
  await asking.close();

  s.laptop.saveKeys();
  const bare = s.laptop.startAgent('claude', s.repo, 'Do the task.', ['--bare']);
  onTestFinished(() => bare.child.kill());
  expect((await s.untilSession('has no fence', ({ reason }) => reason === 'fence_skipped')).detail).toContain('--bare');
});

test('a guard that is killed is replaced, so the sandbox repeats none of the laptop’s steps', async () => {
  const s = await guardedScene({ lease: '20s' });
  const guard = s.startGuard();
  const local = await s.startProtected('claude');
  guard.child.kill('SIGKILL');
  await guard.done;
  await untilAnswer(s, /^Safe to close the lid \(checkpoint/);
  s.next.open();
  await local.done;
  await s.untilStandby('is disarmed', ({ ownership }) => !ownership.armed);
  expect([read(s.repo, 'who.txt'), s.remoteRequests()]).toEqual(['laptop\n', []]);
  // The stand-in makes way for the next guard.
  await s.startGuard().says('Protecting the repos');
});

test.runIf(IS_THOROUGH)(
  'a failed takeover is told at wake, and so is a failed return, which is tried again',
  async () => {
    const s = await guardedScene({ flags: ['--auto-return'] });
    const logind = await s.startLogind();
    const guard = s.startGuard();
    await s.startProtected('claude');
    const sleepUntil = async (what, test) => {
      await logind.holds('sleep:shutdown');
      await logind.emit('PrepareForSleep', true);
      await s.untilStandby(what, test);
      await logind.emit('PrepareForSleep', false);
    };
    s.model.fault = ({ key, offersTools }) => (key === SAVED_KEYS.claude && offersTools ? NO_CREDIT.claude : undefined);
    await sleepUntil('has failed to take over', ({ failedTakeover }) => failedTakeover);
    await guard.says(/the takeover failed.*no credit/s);
    const { warnings } = await s.untilSession('is ready again', ({ state }) => state === 'ready');
    expect(warnings).toEqual([expect.stringContaining('The last takeover failed')]);

    s.model.fault = () => undefined;
    await sleepUntil('has taken over', ({ agentState }) => agentState === 'working');
    await guard.says('the agent moved');
    writeFiles(s.laptop.dataFolder, { 'settings.json': '{ "limits": { "megabytes": 0.001 } }' });
    s.next.open();
    await guard.says(/did not come home.*tries again/s);
    expect(has(s.repo, 'who.txt')).toBe(false);
    rmSync(join(s.laptop.dataFolder, 'settings.json'));
    await guard.says('the work is home');
    expect(read(s.repo, 'who.txt')).toBe('sandbox\n');
  },
);
