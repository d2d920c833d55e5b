import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { MIRRORED, NODE_NAME, UV_NAME } from '../../build/test-tool-mirrors.mjs';
import { PROGRAMS } from '../lab/places.mjs';
import { read, writeFiles } from './index.mjs';
import { MODULES, startRegistry } from './registry.mjs';

const FETCHED = join(PROGRAMS, 'tool-mirrors');

export const VERSIONS = { ...MIRRORED, pnpm: JSON.parse(read(MODULES, 'pnpm/package.json')).version };
export const MISE_PACKAGE = {
  manifest: { name: `@jdxcode/mise-linux-${process.arch}`, version: MIRRORED.mise },
  tarball: join(FETCHED, 'mise.tgz'),
};

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** nodejs.org/dist, with one release. */
export function nodeFiles(version = MIRRORED.node, archive = readFileSync(join(FETCHED, `${NODE_NAME}.tar.gz`))) {
  const name = `node-v${version}-linux-${process.arch}.tar.gz`;
  return {
    '/dist/index.json': JSON.stringify([
      { version: `v${version}`, date: '2025-01-01', files: [`linux-${process.arch}`] },
    ]),
    [`/dist/v${version}/${name}`]: archive,
    [`/dist/v${version}/SHASUMS256.txt`]: `${sha256(archive)}  ${name}\n`,
  };
}

/** uv's release on GitHub, under /github.com and /api.github.com. */
function uvFiles() {
  const archive = readFileSync(join(FETCHED, `${UV_NAME}.tar.gz`));
  const folder = `github.com/astral-sh/uv/releases/download/${MIRRORED.uv}`;
  const assets = ['gnu', 'musl'].flatMap((libc) => {
    const name = `${UV_NAME.replace(/gnu$/, libc)}.tar.gz`;
    return [
      [name, archive],
      [`${name}.sha256`, `${sha256(archive)} *${name}\n`],
    ];
  });
  const release = {
    tag_name: MIRRORED.uv,
    draft: false,
    prerelease: false,
    created_at: '2025-01-01T00:00:00Z',
    assets: assets.map(([name]) => ({
      name,
      browser_download_url: `https://${folder}/${name}`,
      url: `https://${folder}/${name}`,
    })),
  };
  const api = '/api.github.com/repos/astral-sh/uv/releases';
  return {
    [api]: JSON.stringify([release]),
    [`${api}/latest`]: JSON.stringify(release),
    [`${api}/tags/${MIRRORED.uv}`]: JSON.stringify(release),
    ...Object.fromEntries(assets.map(([name, content]) => [`/${folder}/${name}`, content])),
  };
}

/** Serves `files`, which a test may change, as a web server does. `sent` lists the paths whose content went out. */
export async function startFileServer(files) {
  const sent = [];
  const server = createServer((request, response) => {
    const [path] = request.url.split('?');
    const content = files[decodeURIComponent(path)];
    if (content === undefined) return response.writeHead(404).end();
    const etag = `"${sha256(content.slice(-1000))}"`;
    if (request.headers['if-none-match'] === etag) return response.writeHead(304).end();
    sent.push(path);
    if (path.endsWith('/')) response.setHeader('content-type', 'text/html');
    response.writeHead(200, { etag, 'content-length': Buffer.byteLength(content) }).end(content);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { address: `127.0.0.1:${server.address().port}`, files, sent };
}

/**
 * Loopback mirrors with the real mise, pnpm, Node and uv of `VERSIONS`, and more npm `packages`. The host's npm is pointed at
 * them. A handoff reaches them with `flags`, when it is run with `env`.
 */
export async function startToolMirrors(
  s,
  { host = s.host, packages = [], files = { ...nodeFiles(), ...uvFiles() } } = {},
) {
  const registry = await startRegistry(s, [MISE_PACKAGE, join(MODULES, 'pnpm'), ...packages]);
  writeFiles(host.home, { '.npmrc': `registry=http://${registry}/\n` });
  const server = await startFileServer(files);
  const env = {
    NVM_NODEJS_ORG_MIRROR: `http://${server.address}/dist`,
    MISE_URL_REPLACEMENTS: JSON.stringify({ 'regex:^https://(.*)': `http://${server.address}/$1` }),
    // Nobody has signed these repacked files.
    MISE_GITHUB_ATTESTATIONS: '0',
  };
  const flags = [
    '--allow',
    '@registries',
    '--allow',
    server.address,
    ...Object.keys(env).flatMap((name) => ['--env', name]),
  ];
  return { ...server, registry, env, flags };
}

/** A pnpm monorepo with a Python service. It needs pnpm, uv, and a Node that no host in the lab has. */
export const MONOREPO = {
  '.nvmrc': `${MIRRORED.node.split('.')[0]}\n`,
  '.gitignore': 'node_modules\n.venv\n__pycache__\n',
  'package.json': JSON.stringify({
    private: true,
    packageManager: `pnpm@${VERSIONS.pnpm}`,
    scripts: { test: 'node --test packages/web/web.test.js && cd services/api && uv run --frozen python -m unittest' },
  }),
  'pnpm-workspace.yaml': 'packages:\n  - packages/*\n',
  'pnpm-lock.yaml': [
    "lockfileVersion: '9.0'",
    'settings: { autoInstallPeers: true, excludeLinksFromLockfile: false }',
    'importers:',
    '  .: {}',
    '  packages/prices: {}',
    "  packages/web: { dependencies: { prices: { specifier: 'workspace:*', version: 'link:../prices' } } }",
    '',
  ].join('\n'),
  'packages/prices/package.json': '{"name":"prices"}',
  'packages/prices/index.js': 'exports.total = (prices) => prices.reduce((a, b) => a + b, 0);\n',
  'packages/web/package.json': '{"name":"web","dependencies":{"prices":"workspace:*"}}',
  'packages/web/web.test.js':
    "require('node:test')(`adds up on ${process.version}`, () => require('node:assert').equal(require('prices').total([40, 2]), 42));\n",
  'services/api/pyproject.toml': '[project]\nname = "api"\nversion = "1.0.0"\nrequires-python = ">=3.8"\n',
  'services/api/uv.lock':
    'version = 1\nrequires-python = ">=3.8"\n\n[[package]]\nname = "api"\nversion = "1.0.0"\nsource = { virtual = "." }\n',
  'services/api/test_api.py':
    'import sys, unittest\n\nclass Api(unittest.TestCase):\n    def test_environment(self):\n        self.assertTrue(sys.prefix.endswith(".venv"))\n',
};
