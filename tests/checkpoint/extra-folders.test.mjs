import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { NO_SETUP } from '../../electron/agents/setup';
import { pathInSandbox } from '../../electron/agents/path-in-sandbox';
import { writeCheckpoint } from '../../electron/checkpoint/checkpoint';
import { writeBlob } from '../../electron/checkpoint/store';
import { withMovableFolders } from '../../electron/engine/extra-folders/choose';
import { surveyExtraFolders } from '../../electron/engine/extra-folders/survey';
import { recordEvent } from '../../electron/store/records';
import { has, snapshot, writeFiles } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

const LINES = '1\\n2\\n3\\n4\\n5\\n6\\n7\\n';

/** A repo with the extra folder `path`, which `setup` fills from the laptop's home. Both have been handed off. */
async function withFolder(setup, path = 'my lib') {
  const t = twoRepos(`${START} cd ..; mkdir -p '${path}'; ${setup}`);
  const lib = join(t.home, path);
  t.extraFolders = [lib];
  const sides = await t.handOff();
  const sandboxLib = pathInSandbox(t.keeper, lib);
  return Object.assign(t, {
    sides,
    lib,
    sandboxLib,
    aside: join(sides.asideFolder, 'folders', lib),
    inLib: (script) => t.here(`cd '${lib}'; ${script}`),
    inSandboxLib: (script) => t.there(`cd '${sandboxLib}'; ${script}`),
  });
}

test('a part of a repo moves with its uncommitted work and inner repos, and without what that repo ignores', async () => {
  const t = await withFolder(
    `cd mono; git init -q; echo '*.log' > .gitignore; echo x > outside; cd pkg
     echo old > a; echo kept > tracked.log; echo S=1 > .env; git add -f .; git commit -qm Start
     echo new > a; echo b > b; chmod +x b; ln -s a link; echo x > ignored.log
     git init -q inner; echo c > inner/c`,
    'mono/pkg',
  );
  expect(Object.keys(snapshot(t.sandboxLib)).sort()).toEqual(['a', 'b', 'inner/c', 'link', 'tracked.log']);
  expect(t.there('cd ~/mono/pkg; cat link; test -x b; ls -A inner')).toBe('new\nc\n');
  expect(t.sides.base.manifest.version).toBe(3);
  expect(await surveyExtraFolders(t.capture)).toEqual({
    extraFolders: [{ path: t.lib, files: 5, bytes: 14 }],
    staysBehind: [
      { path: join(t.lib, '.env'), reason: '.env file' },
      { path: join(t.lib, 'ignored.log'), reason: 'ignored by git' },
    ],
  });

  const before = snapshot(t.lib);
  await t.back();
  expect([snapshot(t.lib), t.leftovers]).toEqual([before, { work: [], ignored: [] }]);
});

test('changes come home, edits on both sides are merged or kept on both, and undo reverses it all', async () => {
  const t = await withFolder(`cd 'my lib'; printf '${LINES}' | tee merged clash edited gone; echo MINE=1 > .env`);
  t.inSandboxLib(
    `sed -i s/1/theirs/ merged clash edited; rm gone; mkdir -p sub node_modules; echo new | tee sub/new node_modules/x .env`,
  );
  t.inLib('sed -i s/7/mine/ merged; sed -i s/1/mine/ clash');
  const before = snapshot(t.lib);

  const { conflicts, notices } = await t.back();
  expect(conflicts).toEqual(['../my lib/clash']);
  expect(notices).toEqual([
    expect.stringMatching(/stay as you have them.*: \.env(,| and) clash\. Its versions go to /),
  ]);
  expect(t.inLib('ls; cat .env sub/new; head -qn1 clash edited merged; tail -n1 merged').split('\n')).toEqual([
    ...['clash', 'edited', 'merged', 'sub'],
    ...['MINE=1', 'new', 'mine', 'theirs', 'theirs', 'mine', ''],
  ]);
  expect(t.here(`cd '${t.aside}'; head -qn1 .env clash`)).toBe('new\ntheirs\n');
  expect(t.leftovers).toEqual({ work: [], ignored: [expect.stringMatching(/my lib\/node_modules\/$/)] });
  expect((await t.history())[0].files).toContainEqual({ path: '../my lib/gone', change: 'deleted' });

  await t.undo();
  expect(snapshot(t.lib)).toEqual(before);
  await t.apply({ strategy: 'theirs' });
  expect(t.inLib('head -qn1 clash .env')).toBe('theirs\nMINE=1\n');

  t.inLib('echo later > edited');
  expect((await t.undo()).warnings).toEqual([expect.stringContaining('edited these since: ../my lib/edited')]);
  expect(snapshot(t.lib)).toEqual(before);
  await t.undo();
  expect(t.inLib('cat edited')).toBe('later\n');
});

test('a standby follows the folder, and is emptied of one that no longer moves', async () => {
  const t = await withFolder(`cd 'my lib'; echo a > a; echo b > b`);
  t.inLib('rm a; echo changed > b');
  await t.handOff();
  expect(snapshot(t.sandboxLib)).toEqual({ b: 'file changed\n' });

  t.inSandboxLib('echo left > c');
  t.reuse();
  await t.handOff();
  expect(snapshot(t.sandboxLib)).toEqual({ b: 'file changed\n' });

  t.there(`mkdir ~/other; touch ~/other/kept; rm -r '${t.sandboxLib}'; ln -s ~/other '${t.sandboxLib}'`);
  t.reuse();
  await t.handOff();
  expect([snapshot(t.sandboxLib), has(t.sandboxHome, 'other/kept')]).toEqual([{ b: 'file changed\n' }, true]);

  t.extraFolders = [];
  const { base } = await t.handOff();
  expect([snapshot(t.sandboxLib), has(t.sandboxHome, 'my lib'), base.manifest.version]).toEqual([{}, false, 1]);
});

test('while the repo’s work is not applied, the folder’s is not either', async () => {
  const t = await withFolder(`echo a > 'my lib/a'`);
  t.there('echo theirs > a.txt');
  t.inSandboxLib('echo theirs > a');
  t.here('echo mine > b.txt');
  expect((await t.back()).applied).toBe(false);
  expect([snapshot(t.lib), snapshot(t.aside)]).toEqual([{ a: 'file a\n' }, { a: 'file theirs\n' }]);
  await t.apply({ strategy: 'merge' });
  expect(snapshot(t.lib)).toEqual({ a: 'file theirs\n' });
});

test('deleting the folder and writing files that run code are asked about, and a file that can’t come is a leftover', async () => {
  const t = await withFolder(`cd 'my lib'; echo a > a; echo b > b`);
  t.inSandboxLib('echo x | tee git~1 .envrc');
  expect((await t.back()).warnings).toEqual([expect.stringContaining('run code on this computer: ../my lib/.envrc')]);
  expect(t.leftovers.work).toEqual([{ path: expect.stringMatching(/lib\/git~1$/), reason: 'unsafe-name' }]);
  await t.undo();

  t.there(`rm -rf '${t.sandboxLib}'`);
  expect((await t.back()).warnings).toEqual([`The sandbox deleted 2 of the 2 files in ${t.lib}.`]);
});

test.each([
  ['was not recorded as sent', (t) => (t.sides.sentFolders = []), 'no record of sending it'],
  ['has become a symlink', (t) => t.here(`cd ..; mv 'my lib' moved; ln -s moved 'my lib'`), 'it is gone'],
])('the work for a folder that %s is set aside', async (_, change, reason) => {
  const t = await withFolder(`echo a > 'my lib/a'`);
  t.inSandboxLib('echo theirs > a');
  change(t);
  expect((await t.back()).notices).toEqual([expect.stringContaining(reason)]);
  expect([t.inLib('cat a'), snapshot(t.aside)]).toEqual(['a\n', { a: 'file theirs\n' }]);
});

test('a checkpoint can’t write outside the folder, through a symlink or into .git', async () => {
  const t = await withFolder(`mkdir private; cd 'my lib'; git init -q; ln -s ../private link`);
  const { store, base } = t.sides;
  const entry = { mode: '100644', oid: await writeBlob(store, Buffer.from('theirs')) };
  const forge = (...paths) => ({
    ...base,
    manifest: { ...base.manifest, extraFolders: [t.lib, t.home].map((path) => ({ path, leftBehind: [] })) },
    folders: new Map(paths.map((path) => [`${t.home.slice(1)}/${path}`, entry])),
  });
  t.inLib('ln -s ../private later');

  t.sides.remote = await writeCheckpoint(store, forge('private/a', 'my lib/later/b'));
  await t.apply();
  expect(snapshot(join(t.home, 'private'))).toEqual({});

  t.sides.remote = forge('my lib/.git/hooks/pre-commit');
  await expect(t.apply()).rejects.toMatchObject({ code: 'bad_checkpoint' });
  expect(has(t.lib, '.git/hooks/pre-commit')).toBe(false);
});

test('a folder that can’t move is a gap, and the others still move', async () => {
  const t = twoRepos(
    `${START} mkdir inner; cd ..; mkdir -p lib/sub .ssh .config away big; git init -q lib; git init -q --bare bare`,
  );
  writeFiles(t.lidhopHome, { 'settings.json': '{"limits": {"megabytes": 1}}' });
  writeFiles(t.home, { 'big/file': 'x'.repeat(600_000) });
  const at = (path) => join(t.home, path);
  const repo = { root: at('away'), inode: null, store: 'away', format: 'sha1' };
  const sandbox = { id: 'calm-otter', host: 'box', repo, variables: [], phase: 'preparing' };
  await recordEvent(t.lidhopHome, sandbox.id, { type: 'chosen', sandbox });
  const names = ['', 'lib', 'lib/sub', 'repo/inner', 'missing', '.ssh', '.config', 'away', 'big', 'bare', 'repo/.git'];
  vi.stubEnv('HOME', t.home);
  const wanted = { ...NO_SETUP, extraFolders: [...names.map(at), '/proc'] };
  const [setup] = await withMovableFolders(t.lidhopHome, t.repo, [wanted]).finally(() => vi.unstubAllEnvs());

  expect([setup.extraFolders, setup.carried]).toEqual([[at('lib')], [{ kind: 'folder', name: at('lib') }]]);
  expect(Object.fromEntries(setup.gaps.map(({ name, reason }) => [name.replace(t.home, '~'), reason]))).toEqual({
    '~': 'it is your home folder, which never moves',
    '~/lib/.git': expect.stringContaining('not its git history'),
    '~/missing': 'there is no such folder',
    '~/.ssh': expect.stringContaining('logins and keys'),
    '~/.config': expect.stringContaining('logins and keys'),
    '~/away': `${at('away')} is handed off to calm-otter`,
    '~/big': expect.stringContaining('too large'),
    '~/bare': 'it holds git’s own files',
    '/proc': 'all programs on this computer share it',
  });
});
