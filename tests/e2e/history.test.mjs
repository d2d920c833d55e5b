import { chmodSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { CLI, gate, has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { SlowLink } from '../lab/slow-link.mjs';

const BIG_HISTORY =
  'head -c 3000000 /dev/urandom > old.bin; git add -A; git commit -qm Big; git rm -q old.bin; git commit -qm Gone';
const SUBJECTS = 'git log --format=%s';

test.runIf(IS_THOROUGH)(
  'the history follows the tree, and a laptop that is gone before it leaves a repo that works',
  async () => {
    const s = await scene();
    await s.sh(BIG_HISTORY);
    await s.finishedSession('claude', [{ shell: `${SUBJECTS} > seen.txt` }, { say: 'Done.' }, { say: 'Again.' }]);
    // The store's own copy of the history is held back until the tree is there, so the tree can't be sent from it.
    const arrived = `${s.host.sandboxFolder('*')}/box/repo/README.md`;
    const git = `case "$*" in *--non-empty*) until [ -e ${arrived} ]; do sleep 0.1; done;; esac; exec /usr/bin/git "$@"`;
    writeFiles(s.folder, { 'bin/git': `#!/bin/sh\n${git}\n` });
    chmodSync(join(s.folder, 'bin/git'), 0o755);
    const env = {
      HOLD_AT: 'handoff: gone',
      HOLD_FILE: join(s.folder, 'held'),
      PATH: `${s.folder}/bin:${s.laptop.env.PATH}`,
    };
    const preload = join(import.meta.dirname, '../helpers/hold-at-step.mjs');
    const command = s.laptop.start('node', ['--import', preload, CLI, 'handoff', '--yes'], { cwd: s.repo, env });
    await until('the agent has started', () => has(env.HOLD_FILE));
    command.child.kill('SIGKILL');
    const [id] = s.host.sandboxIds();
    await until('it has finished', () => s.host.stateOf(id).agentState === 'done');
    expect(s.remoteRequests()[0].text).toContain('the repo is shallow');
    await s.json(['back', '--yes']);
    expect([read(s.repo, 'seen.txt'), await s.sh(SUBJECTS)]).toEqual(['Gone\n', expect.stringMatching(/Big\nStart/)]);

    expect((await s.json(['handoff', '--yes'])).historyPending).toBe(true);
    expect((await s.inSandbox(`${SUBJECTS}; git fsck --no-dangling`)).stdout).toBe('Gone\nBig\nStart\n');
    expect((await s.json(['wait'])).historyPending).toBe(false);
    expect((await s.json(['back', '--yes'])).applied).toBe(true);
  },
);

test.runIf(IS_THOROUGH)('a standby gets the history too, and goes on following edits', async () => {
  const s = await guardedScene();
  await s.sh(BIG_HISTORY);
  s.startGuard();
  await s.startProtected('codex');
  await s.untilStandby('has the history', ({ cut }) => Object.keys(cut).length === 0);
  await s.sh('echo late > late.txt');
  await until('the edit is there', () => s.standbyHas('late.txt'));
  expect(s.standbyHas('.git/shallow')).toBe(false);
});

test.runIf(IS_THOROUGH)('work stays home when its server is listed under a second name', async () => {
  const s = await scene();
  const { id } = await s.run([{ shell: 'echo far > far.txt' }, { say: 'Done.' }]);
  await s.untilDone(id);
  await s.json(['back']);
  await s.laptop.addHost('again', s.host);
  const listed = async () => (await s.json(['ls'])).map((view) => [view.id, view.work]);
  expect([await listed(), await listed()]).toEqual([[[id, 'home']], [[id, 'home']]]);
  await s.json(['host', 'rm', 'box']);
  expect(await listed()).toEqual([[id, 'home']]);
});

test.runIf(IS_THOROUGH)(
  'a history that is cut off goes on where it stopped, and a second clone sends none of it',
  async () => {
    const s = await scene();
    await s.sh(`echo A=1 > .env; git add -f .env; git commit -qm Env; git rm -q .env; ${BIG_HISTORY}`);
    const finish = gate();
    await s.finishedSession('claude', [{ say: 'Done.', hold: finish.promise }]);
    s.host.link = new SlowLink(1, 8);
    const packs = join(s.host.home, '.lidhop/packs');
    const isHalfway = () =>
      has(packs) &&
      readdirSync(packs).some((name) => statSync(join(packs, name), { throwIfNoEntry: false })?.size > 1_500_000);
    const handingOff = s.laptop.start('node', [CLI, 'handoff', '--yes'], { cwd: s.repo });
    await until('half of the history is there', isHalfway);
    s.host.cutLinks();
    expect((await handingOff.done).stderr).toMatch(/\.env: committed[^]*The history was cut short/);

    s.host.link = new SlowLink(1, 1000);
    const waiting = s.json(['wait']);
    await until('the history is there', () => Object.keys(s.host.stateOf(s.host.sandboxIds()[0]).cut).length === 0);
    finish.open();
    await waiting;
    expect(s.host.link.bytes.up).toBeLessThan(2_000_000);
    expect((await s.inSandbox(`${SUBJECTS}; git fsck --no-dangling`)).stdout).toBe('Gone\nBig\nEnv\nStart\n');

    await s.sh('git clone -q . ../clone');
    const clone = join(s.repo, '../clone');
    s.host.link = new SlowLink(1, 1000);
    const second = await s.laptop.json(clone, ['run', 'claude', '--prompt', 'Go.', '--yes']);
    expect(s.host.link.bytes.up).toBeLessThan(100_000);
    const look = `${SUBJECTS}; ls ${packs} 2>/dev/null || echo no cache`;
    const { stdout } = await s.laptop.start('node', [CLI, 'exec', second.id, '--', 'sh', '-c', look], { cwd: clone })
      .done;
    expect(stdout).toBe('Gone\nBig\nEnv\nStart\nno cache\n');
  },
);
