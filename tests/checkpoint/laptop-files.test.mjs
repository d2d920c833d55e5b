import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { laptopFilesAt } from '../../electron/agents/laptop-paths';
import { sideFilesUnder } from '../../electron/agents/side-folders';
import { START, twoRepos } from '../helpers/two-repos.mjs';

function filesAt(t, path, options) {
  vi.stubEnv('HOME', t.home);
  const find = async () => {
    const found = await laptopFilesAt(join(t.home, path), options);
    return { ...found, names: (await sideFilesUnder(found.roots)).map((file) => file.path.slice(t.home.length + 1)) };
  };
  return find().finally(() => vi.unstubAllEnvs());
}

test('files from anywhere are reachable from ~, follow the laptop, and never come home', async () => {
  const t = twoRepos(`${START} echo local.md > .gitignore; echo mine > local.md; cd ..
    mkdir -p bin .claude/hooks; printf '#!/bin/sh\\necho ran' | tee bin/hook > .claude/hooks/lib; chmod +x bin/hook`);
  const send = async (...paths) => {
    t.fileRoots = {};
    for (const path of paths) Object.assign(t.fileRoots, (await filesAt(t, path)).roots);
    await t.handOff();
  };
  await send('bin', '.claude/hooks', 'repo/local.md', 'repo/a.txt');
  expect(t.there('~/bin/hook; sh $HOME/.claude/hooks/lib; cat local.md ~/repo/a.txt')).toBe('ran\nran\nmine\none\n');

  t.there('rm .gitignore; echo theirs | tee local.md ~/bin/hook');
  expect((await t.back()).files).toEqual([{ path: '.gitignore', change: 'deleted' }]);
  expect(t.leftovers).toEqual({ work: [], ignored: [] });
  await t.undo();

  t.here('chmod +x ../.claude/hooks/lib');
  await send('.claude/hooks');
  expect(t.there('~/.claude/hooks/lib; ls; ls ~/bin')).toBe('ran\na.txt\nb.txt\n');
});

test('logins and keys can’t be named, and packages come only when they are asked for', async () => {
  const t = twoRepos(`cd ..; mkdir -p .ssh .codex plugin/node_modules/a/node_modules/b
    touch .ssh/work .codex/auth.json .claude.json plugin/{index.js,.env,id_rsa} plugin/node_modules/a/node_modules/b/b.js
    ln -s ../.ssh plugin/keys; ln -s .ssh/work harmless`);
  for (const path of ['.ssh', '.ssh/work', '.codex/auth.json', '.claude.json', 'harmless'])
    expect(await filesAt(t, path)).toMatchObject({ names: [], problem: expect.stringContaining('a login or a key') });
  expect((await filesAt(t, '')).problem).toContain('whole home folder');
  expect((await filesAt(t, 'missing')).problem).toContain('there is no');
  expect((await filesAt(t, '.codex')).names).toEqual([]);
  expect((await filesAt(t, 'plugin')).names).toEqual(['plugin/index.js']);
  expect((await filesAt(t, 'plugin', { withPackages: true })).names).toEqual([
    'plugin/index.js',
    'plugin/node_modules/a/node_modules/b/b.js',
  ]);
});
