// What a repo's files ask a sandbox to install, and the host's cache of those downloads.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { duplexPair, PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { detectSetupIn } from '../../electron/engine/detect-setup';
import { serveDownload } from '../../electron/remote/warden/download-cache';
import { adviceOnDenials } from '../../shared/rules/setup-denials';
import { isSatisfiedBy } from '../../shared/rules/wanted-tools';
import { folderWith } from './support/folder.mjs';

const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, '']));
const manager = (packageManager) => ({ 'package.json': JSON.stringify({ packageManager }) });

test.each([
  [empty('package.json'), undefined],
  [empty('package-lock.json', 'uv.lock'), 'npm ci; uv sync --frozen'],
  [
    { ...empty('package-lock.json', 'yarn.lock'), ...manager('yarn@4.1.0+sha512.abc') },
    'yarn 4.1.0; yarn install --immutable',
  ],
  [{ 'yarn.lock': '', '.nvmrc': '\ufefflts/Iron # old\r\n' }, 'node lts/Iron; yarn install --frozen-lockfile'],
  [
    { 'pnpm-lock.yaml': '', ...manager('pnpm@1.0.0;reboot'), '.nvmrc': '$(reboot)' },
    'pnpm 1.0.0; pnpm install --frozen-lockfile',
  ],
  [
    { '.tool-versions': '# ours\r\nnodejs 22.1.0\r\ngolang\t1.22.0\r\nruby system\r\n', '.nvmrc': '18' },
    'node 22.1.0, go 1.22.0',
  ],
  [
    { '.config/mise.toml': '[tools]\npython = ["3.12", "3.11"]\n"npm:tsx" = { version = "4" }' },
    'mise, python 3.12, python 3.11, npm:tsx 4',
  ],
  [{ 'mise.toml': '[tools', 'a/.node-version': 'v20', 'b/.python-version': 'my-venv' }, 'mise, node 20 in a'],
  [
    { 'rust-toolchain.toml': '[toolchain]\nchannel = "1.80"', 'old/rust-toolchain': 'nightly\n' },
    'rust 1.80, rust nightly in old',
  ],
  [
    {
      'pnpm-workspace.yaml': 'packages:\r\n  - \'apps/*\' # ours\r\n  - "!apps/old"\r\ncatalog:\r\n  - docs\r\n',
      ...empty(
        'pnpm-lock.yaml',
        'apps/web/pnpm-lock.yaml',
        'apps/old/yarn.lock',
        'apps/api/uv.lock',
        'docs/package-lock.json',
      ),
    },
    'pnpm install --frozen-lockfile; npm ci in docs; uv sync --frozen in apps/api; yarn install --frozen-lockfile in apps/old',
  ],
  [{ 'package.json': '{"workspaces":["./libs/**"]}', ...empty('package-lock.json', 'libs/a/b/yarn.lock') }, 'npm ci'],
  [
    { 'pyproject.toml': '[tool.uv.workspace]\nmembers = ["py-*"]', ...empty('uv.lock', 'py-a/uv.lock') },
    'uv sync --frozen',
  ],
  [
    empty('tests/uv.lock', 'src/__fixtures__/yarn.lock', 'vendor/a/go.sum', 'a/b/c/d/go.sum', 'sub/.git', 'sub/go.sum'),
    undefined,
  ],
])('the set-up for %j', async (files, summary) => {
  const setup = await detectSetupIn(folderWith(files));
  expect([setup?.summary, setup?.script.includes('reboot') ?? false]).toEqual([summary, false]);
});

test('a repo’s own command still gets its tools, and an ignored lockfile counts for nothing', async () => {
  const root = folderWith({ '.nvmrc': '22', '.gitignore': 'scratch', ...empty('api/uv.lock', 'scratch/go.sum') });
  execFileSync('git', ['init', '-q', root]);
  expect(await detectSetupIn(root, 'make deps')).toEqual({
    summary: 'node 22; make deps',
    script: '# Tools: node 22\nmake deps',
    installs: ['node', 'npm', 'npx', 'uv', 'uvx'],
  });
});

test.runIf(process.platform !== 'win32')(
  'each lockfile’s step runs in its folder, also after one has failed',
  async () => {
    const root = folderWith(empty("-it's $a/uv.lock", 'go.sum'));
    const { script } = await detectSetupIn(root);
    const programs = 'go() { return 3; }; uv() { echo "${PWD##*/}"; }';
    const { status, stdout } = spawnSync('sh', ['-ec', `${programs}\n${script}`], { cwd: root, encoding: 'utf8' });
    expect([status, stdout]).toEqual([3, "-it's $a\n"]);
  },
);

test.each([
  ['20', '20.1.0', true],
  ['20.x', '20.1.0', true],
  ['2', '20.1.0', false],
  ['3.1', '3.11.2', false],
  ['lts/*', '20.1.0', false],
])('version %s is met by %s: %s', (version, present, isMet) => {
  expect(isSatisfiedBy({ name: 'node', version, file: '.nvmrc' }, present)).toBe(isMet);
});

test('a denied download says what to allow, and no name of the sandbox’s becomes a command', () => {
  expect(adviceOnDenials([], { mode: 'allowlist' })).toBe(undefined);
  expect(adviceOnDenials(['nodejs.org', 'pypi.org', 'api.github.com', 'a;reboot'], { mode: 'none' })).toMatch(
    /: --network allowlist --allow @registries --allow github.com --allow api.github.com --allow release-assets.githubusercontent.com$/,
  );
});

describe('the host’s cache of downloads', () => {
  /** A web server and the cache, joined by pipes in memory. */
  function cacheOf(files, mostBytes) {
    const scene = { sent: [], isAllowed: () => true, cutShort: (socket) => socket.end(), folder: folderWith() };
    const server = createServer(({ url, headers }, response) => {
      const { content, location, length = content?.length } = files[url];
      if (location) return response.writeHead(302, { location }).end();
      const etag = `"${content}"`;
      if (headers['if-none-match'] === etag) return response.writeHead(304).end();
      scene.sent.push(url);
      response.writeHead(200, { etag, 'content-length': length }).end(content);
      if (length !== content.length) scene.cutShort(response.req.socket);
    });
    const connect = async (target) => {
      if (!scene.isAllowed(target)) throw new Error(`${target} was refused.`);
      const [near, far] = duplexPair();
      server.emit('connection', far);
      return Object.assign(near, { setTimeout: () => near });
    };
    scene.get = async (url) => {
      const response = Object.assign(new PassThrough(), { writeHead: () => scene.onAnswer?.(response) });
      const options = { folder: scene.folder, connect, mostBytes };
      return (await Promise.all([text(response), serveDownload(new URL(url), response, options)]))[0];
    };
    return scene;
  }

  test('a file is fetched once, and again when its server has another', async () => {
    const files = { '/a.tgz': { content: 'one' } };
    const { get, sent, folder } = cacheOf(files);
    expect([await get('http://mirror/a.tgz'), await get('http://mirror/a.tgz'), sent]).toEqual([
      'one',
      'one',
      ['/a.tgz'],
    ]);
    files['/a.tgz'].content = 'two';
    expect([await get('http://mirror/a.tgz'), readdirSync(folder).length]).toEqual(['two', 1]);
  });

  test('another server’s file of the same name is another file', async () => {
    const { get, sent } = cacheOf({ '/a.tgz': { content: 'one' } });
    await get('http://other/a.tgz');
    await get('http://mirror/a.tgz');
    expect(sent).toHaveLength(2);
  });

  test('the network policy holds for a redirect, and for a file that is cached', async () => {
    const cache = cacheOf({ '/a.tgz': { location: 'http://cdn/b' }, '/b': { content: 'one' } });
    expect(await cache.get('http://mirror/a.tgz')).toBe('one');
    cache.isAllowed = (target) => target === 'mirror:80';
    await expect(cache.get('http://mirror/a.tgz')).rejects.toThrow('cdn:80 was refused');
  });

  test('a download that is cut off is not kept', async () => {
    const { get, folder } = cacheOf({ '/a.tgz': { content: 'one', length: 9 } });
    await expect(get('http://mirror/a.tgz')).rejects.toThrow('aborted');
    await expect.poll(() => readdirSync(folder)).toEqual([]);
  });

  test('a sandbox that hangs up leaves nothing behind, and no error unhandled', async () => {
    const cache = cacheOf({ '/a.tgz': { content: 'one', length: 9 } });
    Object.assign(cache, { cutShort: () => undefined, onAnswer: (response) => response.destroy() });
    await expect(cache.get('http://mirror/a.tgz')).rejects.toThrow();
    await expect.poll(() => readdirSync(cache.folder)).toEqual([]);
  });

  test('it stays within its size', async () => {
    const names = ['/1.tgz', '/2.tgz', '/3.tgz', '/4.tgz', '/5.tgz', '/6.tgz'];
    const { get, folder } = cacheOf(Object.fromEntries(names.map((name) => [name, { content: name }])), 24);
    for (const name of names) expect(await get(`http://mirror${name}`)).toBe(name);
    expect(readdirSync(folder)).toHaveLength(4);
  });
});
