// A handoff by command, of a repo that is protected.
import { expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { read } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const COUNTS_SETUPS = {
  '.lidhop.json': JSON.stringify({ setup: 'echo ran >> ~/setups; echo ran >> /tmp/since-start' }),
};

async function protectedScene() {
  const s = await guardedScene({ files: COUNTS_SETUPS });
  const guard = s.startGuard();
  const agent = await s.startProtected('claude');
  await s.untilSession('is safe', ({ state }) => state === 'ready');
  return { ...s, guard, agent, id: s.standbyOf().spec.id };
}

test('it takes over the running standby, on the app’s connection, and does not run the set-up again', async () => {
  const s = await protectedScene();
  await s.sh('echo late > late.txt');
  // The connection that is open goes on working, and no new one can be made.
  s.host.mode = 'down';
  expect((await s.json(['handoff', '--yes', '--deadline', '3h'])).id).toBe(s.id);
  s.host.mode = 'up';
  await s.agent.done;
  s.next.open();
  expect(await s.json(['wait'])).toMatchObject({ agentState: 'done' });
  expect(s.host.stateOf(s.id).spec).toMatchObject({ automatic: false, deadlineMs: 3 * 3_600_000 });
  expect((await s.inSandbox('cat /tmp/since-start late.txt')).stdout).toBe('ran\nlate\n');
  await s.json(['back']);
  expect(read(s.repo, 'who.txt')).toBe('sandbox\n');
});

test.runIf(IS_THOROUGH)(
  'other terms start the sandbox again, and a dead connection of the app’s is not used',
  async () => {
    const s = await protectedScene();
    s.host.goSilent();
    s.host.mode = 'up';
    expect((await s.json(['handoff', '--yes', '--network', 'none'])).id).toBe(s.id);
    s.next.open();
    await s.json(['wait']);
    expect(s.host.stateOf(s.id).spec.network.mode).toBe('none');
    expect((await s.inSandbox('cat ~/setups /tmp/since-start')).stdout).toBe('ran\nran\nran\n');
  },
);
