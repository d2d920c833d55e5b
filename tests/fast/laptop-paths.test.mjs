import { lstatSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { pathInSandbox } from '../../electron/agents/path-in-sandbox';
import { isolatedLayout, prepareMounts } from '../../electron/remote/isolation/layout';
import { sandboxPaths } from '../../electron/remote/paths';
import { folderWith } from './support/folder.mjs';

const PROGRAMS = new Map([['claude', '/usr/bin/claude']]);
const MAC = {
  agent: 'claude',
  isolation: 'bubblewrap',
  repo: '/Volumes/Work/shop',
  laptopHome: '/Users/me',
  agentHome: '/Users/me/.claude',
  extraFolders: ['/srv/docs', '/usr/local/share/docs', '/Users/me/lib'],
};

test.each([
  [MAC, '/Users/me/bin/hook', '/Users/me/bin/hook'],
  [MAC, '/Volumes/Work/CLAUDE.md', '/Volumes/Work/CLAUDE.md'],
  [MAC, '/srv/docs/a.md', '/srv/docs/a.md'],
  [MAC, '/srv/docs-old/a.md', '/lidhop/laptop/srv/docs-old/a.md'],
  [MAC, '/usr/local/share/docs', '/lidhop/laptop/usr/local/share/docs'],
  [MAC, '/opt/../../../usr/bin/git', '/lidhop/laptop/usr/bin/git'],
  [
    { ...MAC, laptopHome: '/home/agent', agentHome: '/home/agent/.claude' },
    '/home/agent/.claude/a',
    '/lidhop/agent-home/a',
  ],
  [{ ...MAC, repo: 'C:\\Users\\me\\shop' }, 'C:\\Users\\me\\shop\\src\\a.ts', '/lidhop/repo/src/a.ts'],
])('case %#: a laptop path has its place in an isolated sandbox', (spec, path, expected) => {
  expect(pathInSandbox({ spec, layout: isolatedLayout(spec, PROGRAMS) }, path)).toBe(expected);
});

test.skipIf(process.platform === 'win32')('a symlink that the sandbox left is never mounted', async () => {
  const host = folderWith({ 'sandboxes/calm-otter/box/laptop/Users/me/file': '', 'private/docs/key': '' });
  const paths = sandboxPaths(host, 'calm-otter');
  const planted = ['laptop/srv', 'laptop/Users/me/.claude'].map((path) => join(paths.writable, path));
  for (const path of planted) symlinkSync(join(host, 'private'), path);

  const mounts = await prepareMounts(paths, MAC, isolatedLayout(MAC, PROGRAMS), PROGRAMS);
  expect(mounts).toContainEqual({
    source: join(paths.writable, 'laptop/srv/docs'),
    target: '/srv/docs',
    isWritable: true,
  });
  expect(planted.map((path) => lstatSync(path).isDirectory())).toEqual([true, true]);
});
