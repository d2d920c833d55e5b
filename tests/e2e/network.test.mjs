import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { AGENTS, CLI, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { countBytes, COUNTED, INTERNAL, PUBLIC, sendTo, tcpServer } from '../helpers/network.mjs';
import { startProxy } from '../helpers/proxy.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { BASE_IMAGE, prepareRootless, startPodman } from '../lab/podman.mjs';

const IS_ROOT = process.getuid() === 0;
const linesOf = async (s, script) => (await s.inSandbox(script)).stdout.trim().split('\n');
const deniedIn = ({ denied }) => denied.map(({ host, port }) => `${host}:${port}`);
const networkCheck = ({ checks }) => checks.find(({ name }) => name === 'network');
const servePage = (socket) => socket.once('data', () => socket.end('HTTP/1.0 200 OK\r\n\r\nfetched'));
const fetchDirectly = (url) =>
  `env -i "$(command -v node)" -e 'fetch("${url}").then((r) => r.text()).then(console.log)'`;

async function expectPlainTcp(s) {
  const open = await tcpServer(PUBLIC, countBytes);
  const internal = await tcpServer(INTERNAL, countBytes);
  const page = await tcpServer(PUBLIC, servePage);
  await s.run([{ say: 'Done.' }], ['--allow', `db.internal.test:${internal}`]);

  const script = [
    sendTo(`public.example.test:${open}`, `${PUBLIC}:${open}`, `db.internal.test:${internal}`),
    sendTo(`rebind.example.test:${internal}`, 'db.internal.test:22', `localhost:${open}`),
    fetchDirectly(`http://public.example.test:${page}`),
    // The sandbox's own server may have the port of a forward.
    `node -e 'net.createServer((s) => s.end("own")).listen(${internal}, () =>
      net.connect(${internal}, "localhost").on("data", (text) => (console.log("" + text), process.exit())))'`,
    'getent ahostsv4 public.example.test | grep -c STREAM',
    "awk '/^Cap(Prm|Eff|Amb)/ { print $2 }' /proc/[0-9]*/status 2>/dev/null | sort -u",
  ];
  expect(await linesOf(s, script.join('\n'))).toEqual([
    ...[COUNTED, COUNTED, COUNTED],
    ...['reset', 'reset', 'ECONNREFUSED'],
    ...['fetched', 'own', '1', '0000000000000000'],
  ]);
  const status = await s.json(['status']);
  expect([status.plainTcp, ...deniedIn(status)]).toEqual([
    true,
    `rebind.example.test:${internal}`,
    'db.internal.test:22',
  ]);
  expect(await linesOf(s, sendTo(...status.forwards.map(({ address, port }) => `${address}:${port}`)))).toEqual([
    COUNTED,
  ]);
}

test('a program that ignores the proxy has names and plain TCP, under the policy', async () => {
  await expectPlainTcp(await scene());
});

describe.runIf(IS_THOROUGH)('plain TCP', () => {
  test.runIf(IS_ROOT).for(['rootful', 'rootless'])('works in a %s container', async (kind, { onTestFinished }) => {
    const s = await scene({ isBare: true });
    const engine = kind === 'rootful' ? await startPodman() : undefined;
    onTestFinished(() => engine?.close());
    const host = await s.newHost({ env: engine?.env ?? (await prepareRootless(join(s.folder, 'rootless'))) });
    s.laptop.saveKeys();
    const added = await s.laptop.addHost('it', host, '--isolation', 'container', '--image', BASE_IMAGE);
    expect(networkCheck(added)).toMatchObject({ status: 'ok' });
    await expectPlainTcp(s);
    await s.json(['rm', '--force']);
  });

  test.runIf(IS_ROOT)('carries git over SSH on port 22, also after a restart', async () => {
    const s = await scene();
    await tcpServer(PUBLIC, (socket) => socket.pipe(connect(s.host.port, '127.0.0.1')).pipe(socket), 22);
    await s.host.sh(
      'git init -q forge; git -C forge -c user.name=a -c user.email=a@a commit -q --allow-empty -m First',
    );
    const { id } = await s.run([{ say: 'Done.' }], ['--network', 'allowlist', '--allow', 'public.example.test:22']);
    await s.json(['cp', s.laptop.identity, `${id}:key`]);
    const clone = `chmod 600 key; rm -rf copy
      GIT_SSH_COMMAND='ssh -i key -o StrictHostKeyChecking=no' git clone -q lab@public.example.test:${s.host.home}/forge copy
      git -C copy log --format=%s`;
    expect(await linesOf(s, clone)).toEqual(['First']);
    await s.json(['stop']);
    expect(await linesOf(s, clone)).toEqual(['First']);
  });

  test('ends an open connection when the policy changes', async () => {
    const s = await scene();
    let connected;
    const port = await tcpServer(PUBLIC, (socket) => (connected = socket.pause()));
    await s.run([{ say: 'Done.' }]);
    const sending = s.inSandbox(`cat /dev/zero > /dev/tcp/public.example.test/${port}`);
    await until('it has connected', () => connected);
    await s.json(['network', '--network', 'allowlist']);
    expect((await sending).code).not.toBe(0);
    expect(await linesOf(s, sendTo(`public.example.test:${port}`, 'secret.example.test:443'))).toEqual([
      'reset',
      'reset',
    ]);
    expect(deniedIn(await s.json(['status']))).toEqual([`public.example.test:${port}`, 'secret.example.test:443']);
  });

  test('is said to be missing on a host without perl, whose sandbox has the proxy and its forwards', async () => {
    const s = await scene({ isBare: true });
    const [open, internal] = await Promise.all([PUBLIC, INTERNAL].map((address) => tcpServer(address, countBytes)));
    s.laptop.saveKeys();
    const added = await s.laptop.addHost('it', await s.newHost({ without: ['perl'] }));
    expect(networkCheck(added)).toMatchObject({
      status: 'warn',
      detail: expect.stringContaining('perl is not installed'),
    });
    await s.run([{ say: 'Done.' }], ['--allow', `db.internal.test:${internal}`]);
    expect((await s.json(['wait'])).plainTcp).toBe(false);
    expect(
      await linesOf(s, sendTo(`db.internal.test:${internal}`, `public.example.test:${open}`, `${PUBLIC}:${open}`)),
    ).toEqual([COUNTED, 'EAI_AGAIN', 'ENETUNREACH']);
    expect((await s.lidhop(['status'])).stdout).toContain('only for programs that use HTTP_PROXY');
    expect(s.model.requests.at(-1).text).toContain('Programs must use the proxy');
  });

  test('goes through the host’s own proxy, to a name that only that can resolve', async () => {
    const s = await scene({ isBare: true });
    const proxy = await startProxy(s, ['far.example.test']);
    const url = `http://far.example.test:${await tcpServer('127.0.0.1', servePage)}/`;
    s.laptop.setUp(await s.newHost({ env: { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url } }));
    await s.run([{ say: 'Done.' }]);
    const script = [
      fetchDirectly(url),
      `curl -s ${url}; echo`,
      sendTo('db.internal.test:5432'),
      'env | grep -c password',
    ];
    expect(await linesOf(s, script.join('\n'))).toEqual(['fetched', 'fetched', 'reset', '0']);
    expect(deniedIn(await s.json(['status']))).toEqual(['db.internal.test:5432']);
    expect(proxy.log()).not.toContain('db.internal.test');
  });

  test.for(AGENTS)('lists no denial for %s’s own calls, but does for a command’s to the same hosts', async (agent) => {
    const s = await scene();
    // The lab turns these off.
    const config = read(s.laptop.home, '.codex/config.toml').replace(/\[(?:analytics|features)\]\n(?:\w.*\n)*/g, '');
    writeFiles(s.laptop.home, { '.codex/config.toml': config });
    const { id } = await s.run([{ say: 'Done.' }], ['--network', 'allowlist'], agent);
    await s.untilDone(id);
    await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
    const tried = `grep -Eqas 'plugins export archive|AutoInstallFailReason' ${s.laptop.home}/{.codex/log*,.claude/.claude.json}`;
    await until('it has tried to fetch its plugin catalogue', async () => (await s.inSandbox(tried)).code === 0);
    expect((await s.json(['status'])).denied).toEqual([]);
    await s.inSandbox('curl https://chatgpt.com https://downloads.claude.ai; git ls-remote https://github.com/me/shop');
    expect(deniedIn(await s.json(['status']))).toEqual([
      'chatgpt.com:443',
      'downloads.claude.ai:443',
      'github.com:443',
    ]);
  });
});
