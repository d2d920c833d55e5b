import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hasRelease, RELEASED_CLI } from '../../build/test-release.mjs';
import { guardedScene } from '../helpers/guarded.mjs';
import { has, read, scene, snapshot, until, writeFiles } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const AWS_KEY = `AKIA${'Q'.repeat(16)}`;

/** Gives Claude Code the folder `lib` beside the repo, and `others`. */
function addLib(s, files, others = []) {
  const lib = join(s.repo, '..', 'lib');
  writeFiles(lib, files);
  const settings = { permissions: { additionalDirectories: [lib, ...others] } };
  writeFiles(s.repo, { '.claude/settings.local.json': JSON.stringify(settings) });
  return lib;
}

test.each(IS_THOROUGH ? ['bubblewrap', 'none'] : ['bubblewrap'])(
  'an extra folder comes along, and the agent’s work in it comes home (%s)',
  async (isolation) => {
    const s = await scene({ hostSettings: { isolation } });
    const lib = addLib(s, { 'a.txt': 'old\n', 'both.txt': 'old\n', '.env': 'hush\n', 'key.txt': AWS_KEY }, [
      s.laptop.home,
    ]);
    const { id } = await s.run([{ say: 'Done.' }]);
    await s.untilDone(id);
    const script = 'cd ../lib; ls -A; echo new | tee a.txt both.txt > made.txt';
    expect((await s.inSandbox(script)).stdout).toBe('a.txt\nboth.txt\nkey.txt\n');
    writeFiles(lib, { 'both.txt': 'mine\n' });
    const before = snapshot(lib);

    const result = await s.json(['back'], { expected: 3 });
    expect(result).toMatchObject({ applied: true, home: true, branch: null, conflicts: ['../lib/both.txt'] });
    expect(result.files.map(({ path }) => path)).toEqual(['../lib/a.txt', '../lib/both.txt', '../lib/made.txt']);
    expect(snapshot(lib)).toEqual({ ...before, 'a.txt': 'file new\n', 'made.txt': 'file new\n' });
    expect(read(/versions go to (.*)/.exec(result.warnings.join('\n'))[1], 'both.txt')).toBe('new\n');
    await s.json(['undo']);
    expect(snapshot(lib)).toEqual(before);
  },
);

test.runIf(IS_THOROUGH)(
  'the preview names an extra folder, and one outside the home comes back from two handoffs',
  async () => {
    const s = await scene();
    const far = join(s.folder, 'far');
    writeFiles(far, { 'count.txt': '' });
    const lib = addLib(s, { 'key.txt': AWS_KEY, '.env': 'hush\n' }, [far, s.laptop.home]);
    const step = [{ shell: `echo lap >> ${far}/count.txt` }, { say: 'Done.' }];
    await s.finishedSession('claude', [...step, ...step]);

    const preview = await s.json(['handoff', '--dry-run']);
    expect(preview.extraFolders).toContainEqual({ path: lib, files: 1, bytes: AWS_KEY.length });
    expect(preview.staysBehind).toContainEqual({ path: join(lib, '.env'), reason: '.env file' });
    expect(preview.gaps).toContainEqual(expect.objectContaining({ kind: 'folder', name: s.laptop.home }));
    expect(preview.warnings.join('\n')).toContain(`${lib}/key.txt (an AWS key)`);

    for (const laps of ['lap\n', 'lap\nlap\n']) {
      await s.handOffAndFinish();
      expect(await s.json(['back'])).toMatchObject({ home: true, leftInSandbox: [] });
      expect(read(far, 'count.txt')).toBe(laps);
    }
  },
);

test.runIf(IS_THOROUGH)(
  'a standby follows an extra folder, without a new secret, and its work there comes home',
  async () => {
    const s = await guardedScene({ files: { '.gitignore': '.claude\n' } });
    const lib = addLib(s, { 'a.txt': 'old\n' });
    await s.json(['auto', 'on', '--yes']);
    s.model.scripts.default[1].shell = 'cat ../lib/a.txt > ../lib/seen.txt';
    const logind = await s.startLogind();
    s.startGuard();
    const local = await s.startProtected('claude');
    const { id } = s.standbyOf().spec;
    const there = join(s.host.sandboxFolder(id), 'box');
    const inStandby = async (name) =>
      (await s.laptop.start('find', [there, '-path', `*/lib/${name}`]).done).stdout.trim();

    writeFiles(lib, { 'key.txt': AWS_KEY, 'a.txt': 'edited\n', 'new.txt': '' });
    await until('the standby has the new file', () => inStandby('new.txt'));
    expect(await inStandby('key.txt')).toBe('');

    await logind.holds('sleep:shutdown');
    await logind.emit('PrepareForSleep', true);
    await s.untilStandby('takes over', ({ ownership }) => ownership.owner === 'sandbox');
    await logind.emit('PrepareForSleep', false);
    await local.done;
    s.next.open();
    await s.untilDone(id);
    expect(await s.json(['back', '--yes'])).toMatchObject({ home: true });
    expect([read(lib, 'seen.txt'), has(lib, 'key.txt')]).toEqual(['edited\n', true]);
  },
);

test.runIf(IS_THOROUGH && hasRelease())(
  'an earlier release refuses the work rather than leave a part of it',
  async () => {
    const s = await scene();
    const lib = addLib(s, { 'a.txt': 'old\n' });
    const { id } = await s.run([{ shell: 'echo new > ../lib/a.txt' }, { say: 'Done.' }]);
    await s.untilDone(id);
    const released = (...args) => s.laptop.start('node', [RELEASED_CLI, ...args], { cwd: s.repo }).done;
    expect((await released('back')).stderr).toContain('newer Lidhop');
    expect((await released('rm', id)).code).not.toBe(0);
    expect(await s.json(['back'])).toMatchObject({ home: true });
    expect(read(lib, 'a.txt')).toBe('new\n');
  },
);
