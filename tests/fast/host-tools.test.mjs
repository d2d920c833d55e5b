// Which of a host's folders a bubblewrap sandbox gets. tests/e2e/isolation and tools start real ones.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { credentialFilesIn } from '../../electron/remote/isolation/tools/credential-files';
import { findHostTools, searchOrder } from '../../electron/remote/isolation/tools/host-tools';
import { partsNeededBy, toolPlaces } from '../../electron/remote/isolation/tools/installations';
import { privatePlaces } from '../../electron/remote/isolation/tools/private-places';
import { checkToolFolders, programsInSandbox } from '../../electron/remote/isolation/tools/tool-checks';
import { prepareToolMounts } from '../../electron/remote/isolation/tools/tool-mounts';
import { loginEnvironment } from '../../electron/remote/login-env';
import { sandboxPaths } from '../../electron/remote/paths';
import { editedHost, parseHost } from '../../shared/rules/host-form';
import { folderWith } from './support/folder.mjs';

afterEach(() => vi.unstubAllEnvs());

/** A host user's home. Their shell reads only .profile, so that this machine's /etc/profile has no part in it. */
function hostWith(profile, files = {}, script = '') {
  const home = folderWith({ '.profile': profile, shell: '#!/bin/sh\n. "$HOME/.profile"\neval "$2"\n', ...files });
  execFileSync('sh', ['-ec', `chmod -R +x .; ${script}`], { cwd: home });
  vi.stubEnv('HOME', home);
  vi.stubEnv('SHELL', join(home, 'shell'));
  const folder = join(home, '.lidhop');
  const short = (path) => path.replace(home, '~');
  return {
    home,
    folder,
    short,
    parts: async (extra = []) => (await findHostTools(folder, extra)).parts.map(({ path }) => short(path)),
  };
}

describe.runIf(process.platform === 'linux')('a host’s tools', () => {
  test('the login shell is read once, and again when its files change, and its secrets are not kept', async () => {
    const host = hostWith('echo Welcome; echo run >> runs; export TOKEN=secret JAVA_HOME="/my jdk"; PATH=/a');
    expect(await loginEnvironment(host.folder)).toEqual({ PATH: '/a', JAVA_HOME: '/my jdk' });
    await loginEnvironment(host.folder);
    expect(readFileSync(join(host.home, 'runs'), 'utf8')).toBe('run\n');
    expect(readFileSync(join(host.folder, 'login-environment.v1.json'), 'utf8')).not.toContain('secret');
    writeFileSync(join(host.home, '.profile'), 'PATH=/b');
    writeFileSync(join(host.home, '.bashrc'), '');
    expect(await loginEnvironment(host.folder)).toEqual({ PATH: '/b' });
  });

  test.each([
    ['leaves an interactive shell', '[ "$1" = -lc ] || exit; PATH=/a', { PATH: '/a' }],
    ['always fails', 'exit 1', {}],
  ])('a profile that %s', async (_name, profile, expected) => {
    expect(await loginEnvironment(hostWith(profile).folder)).toEqual(expected);
  });

  test('each tool’s own folders are taken, and nothing next to them', async () => {
    const host = hostWith(
      'PATH=~/.cargo/bin:~/.local/bin:~/.nvm/versions/node/v22.1.0/bin:~/.fly/bin:~/sdk/go/bin:~/gone',
      Object.fromEntries(
        [
          ...['.cargo/bin/cargo', '.cargo/credentials.toml', '.rustup/toolchains/stable/bin/rustc'],
          ...['.nvm/versions/node/v22.1.0/bin/node', '.fly/bin/fly', '.fly/config.yml'],
          ...['.local/bin/uv', '.local/share/uv/credentials/credentials.toml', '.local/share/uv/tools/ruff/bin/ruff'],
          ...['.local/share/mail/inbox', 'sdk/go/bin/go', 'sdk/go/pkg/tool/link', 'notes/todo', 'notes/run.sh'],
          ...['apps/zig-1/zig', 'apps/zig-1/lib/std.zig'],
        ].map((path) => [path, '']),
      ),
      'ln -s zig-1 apps/zig; cd .local/bin; ln -s ../share/uv/tools/ruff/bin/ruff ../../notes/run.sh ../../apps/zig/zig .',
    );
    expect(await host.parts()).toEqual([
      ...['~/.cargo/bin', '~/.fly/bin', '~/.local/bin', '~/.local/share/uv/tools', '~/.nvm/versions'],
      ...['~/.rustup/toolchains', '~/apps/zig-1/lib', '~/apps/zig-1/zig', '~/apps/zig/lib', '~/apps/zig/zig'],
      ...['~/notes/run.sh', '~/sdk/go'],
    ]);
    const names = ['cargo', 'ruff', 'go', 'npm', 'sh', 'todo', '../shell'];
    expect(await programsInSandbox(host.folder, { isolation: 'bubblewrap' }, names)).toEqual(names.slice(0, 5));
    expect(await programsInSandbox(host.folder, { isolation: 'container' }, names)).toBe(null);
  });

  test('no PATH, variable or symlink brings in the home, keys or Lidhop’s folder', async () => {
    const host = hostWith(
      'export PATH="$HOME:~:.::bin:$HOME/self:$HOME/..:/:$HOME/.ssh:$HOME/.config:$HOME/dotfiles:$HOME/.lidhop/bin:$HOME/bin" JAVA_HOME=~ GOROOT=~/.local PYENV_ROOT=~/self',
      {
        'dotfiles/ssh/id_ed25519': '',
        '.config/gh/hosts.yml': '',
        '.lidhop/bin/lidhop': '',
        'bin/ok': '',
        '.local/x': '',
      },
      'ln -s . self; ln -s dotfiles/ssh .ssh; ln -s ../.ssh/id_ed25519 ../.lidhop/bin/lidhop ../self bin',
    );
    const { variables, path } = await findHostTools(host.folder, ['~', '~/.ssh']);
    expect([await host.parts(['~', '~/.ssh']), path.map(host.short), variables]).toEqual([['~/bin'], ['~/bin'], {}]);
  });

  test('what `host setup` installed goes behind the user’s folders and ahead of the system’s', async () => {
    const host = hostWith('PATH=~/bin:/usr/bin:~/late', { 'bin/a': '', 'late/a': '', '.lidhop/runtime/bin/git': '' });
    const { keeper, work } = searchOrder(await findHostTools(host.folder, []), '/node');
    expect(work.map(host.short).slice(0, 5)).toEqual(['~/bin', '/node', '~/.lidhop/runtime/bin', '/usr/bin', '~/late']);
    expect(keeper.map(host.short).join()).not.toContain('~/bin');
    expect(await host.parts()).toContain('~/.lidhop/runtime');
  });

  test.each([
    ['/opt/jdk-21/bin', '/opt/jdk-21'],
    ['/nix/store/abc-user-environment/bin', '/nix/store'],
    ['/home/linuxbrew/.linuxbrew/bin', '/home/linuxbrew/.linuxbrew/Cellar'],
    ['/home/me/.sdkman/candidates/java/21/bin', '/home/me/.sdkman/candidates'],
    ['/home/me/.asdf/shims', '/home/me/.asdf'],
  ])('%s needs %s', async (bin, needed) => {
    expect(await partsNeededBy(bin, bin, toolPlaces('/home/me', {}))).toContain(needed);
    expect((await privatePlaces('/home/me', '/home/me/.lidhop'))(needed)).toBe(undefined);
  });

  test('credentials inside a tool’s folder are found, and harmless settings are left', async () => {
    const folder = folderWith({
      'node/v22/etc/npmrc': '//registry.example.com/:_authToken=abc',
      'node/v20/etc/npmrc': 'fund=false',
      'maven/3/conf/settings.xml': '<settings><server><password>abc</password></server></settings>',
      'maven/4/conf/settings.xml': '<settings><!-- <password>sample</password> --></settings>',
      'ssl/cacert.pem': '-----BEGIN CERTIFICATE-----',
      'deploy.pem': '-----BEGIN RSA PRIVATE KEY-----',
      '.git/config': 'url = https://me:abc@example.com/tools',
      '.env': '',
      '.ssh/config': '',
    });
    expect((await credentialFilesIn(folder)).map(({ path }) => path.slice(folder.length + 1)).sort()).toEqual([
      ...['.env', '.git/config', '.ssh', 'deploy.pem', 'maven/3/conf/settings.xml', 'node/v22/etc/npmrc'],
    ]);
  });

  test('where the laptop’s home has the host’s path, nothing is mounted in the sandbox’s own folders', async () => {
    const bins = ['.cargo/bin', 'bin', 'shop/bin', 'notes/bin'];
    const host = hostWith(
      `PATH=${bins.map((bin) => `~/${bin}`).join(':')}`,
      Object.fromEntries(bins.map((bin) => [`${bin}/x`, ''])),
    );
    const { home } = host;
    const layout = { home: '/home/agent', repo: join(home, 'shop'), agents: {}, laptop: { samePaths: [home] } };
    const mount = async (mounts) => {
      const [paths, spec] = [sandboxPaths(host.folder, 'calm-otter'), { extraFolders: [join(home, 'notes')] }];
      const { args, linked } = await prepareToolMounts(
        paths,
        spec,
        layout,
        mounts,
        await findHostTools(host.folder, []),
      );
      return [args.filter((_, position) => position % 3 === 2).map(host.short), linked.map(host.short)];
    };
    const sorted = bins.toSorted();
    expect(await mount([{ target: home }])).toEqual([sorted.map((bin) => `/lidhop/host~/${bin}`), ['~/.cargo/bin']]);
    expect(await mount([{ target: '/Users/me' }])).toEqual([sorted.map((bin) => `~/${bin}`), []]);
  });

  test.each([
    ['~', 'whole home folder'],
    ['/', 'whole home folder'],
    ['~/self', 'whole home folder'],
    ['~/.ssh', '.ssh is private'],
    ['~/.cargo', 'credentials is private'],
    ['~/.lidhop/sandboxes', '.lidhop is private'],
    ['/etc/ssh', '/etc is private'],
    ['/home/other', 'much more than tools'],
    ['~/typo', 'The host has no folder'],
  ])('--tools %s is refused', async (folder, message) => {
    await expect(checkToolFolders(hostWith('', {}, 'ln -s . self').folder, [folder])).rejects.toThrow(message);
  });

  test('--tools adds a folder, with its bin on the PATH, and says what it hides', async () => {
    const host = hostWith('PATH=/none', { 'my sdk/bin/x': '', 'my sdk/.env': '' });
    const [{ detail }] = await checkToolFolders(host.folder, ['~/my sdk']);
    const { path } = await findHostTools(host.folder, ['~/my sdk']);
    expect([detail, path.map(host.short)]).toEqual(['sandboxes can read ~/my sdk, without .env', ['~/my sdk/bin']]);
  });
});

test('--tools is kept by an edit, replaced by a new list, and only for bubblewrap', () => {
  const host = parseHost({ name: 'box', destination: 'me@box', tools: ['/opt/a/', ' ~/b', '', '/opt/a'] });
  const after = (changes) => editedHost(host, changes).tools;
  expect([
    after({ rate: '1' }),
    after({ tools: ['/c'] }),
    after({ tools: ['none'] }),
    after({ isolation: 'none' }),
  ]).toEqual([['/opt/a', '~/b'], ['/c'], undefined, undefined]);
  expect(() => after({ tools: ['sdk'] })).toThrow('not a full path');
  expect(() => after({ tools: ['/c'], isolation: 'container' })).toThrow('Only a bubblewrap sandbox');
});
