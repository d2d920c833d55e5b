// The warden's proxy and the keeper's end of it, on real sockets. The host's DNS and its own proxy are doubles.
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { SandboxNetwork } from '../../electron/remote/keeper/network';
import { EgressProxy } from '../../electron/remote/warden/egress-proxy';
import { connectToSocket, listenOnLoopback, listenOnSocket } from '../../electron/system/sockets';
import { tunnelThrough } from '../../electron/system/tunnel';
import { EGRESS_SOCKET } from '../../shared/protocol/keeper-calls';
import { until } from '../helpers/index.mjs';
import { PUBLIC, tcpServer } from '../helpers/network.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const SERVER = { name: 'shard.example.test', port: 27017, priority: 0, weight: 0 };

async function startProxy(hostProxy) {
  const link = mkdtempSync(join(tmpdir(), 'link-'));
  const socketPath = join(link, EGRESS_SOCKET);
  const proxy = new EgressProxy(() => undefined, {
    async addressesOf(name) {
      if (name === 'public.example.test') return [PUBLIC];
      throw Object.assign(new Error('No answer.'), { code: name === 'slow.test' ? 'EAI_AGAIN' : 'ENOTFOUND' });
    },
    recordsOf: async (_, type) => (type === 'SRV' ? [SERVER] : [['authSource=admin']]),
    proxyFor: async () => hostProxy,
  });
  proxy.setPolicy({ mode: 'open', rules: [] });
  await listenOnSocket(proxy.server, socketPath);
  onTestFinished(() => void proxy.server.close());
  async function ask(url, method = 'GET') {
    const [answer] = await once(request({ socketPath, path: url, method, agent: false }).end(), 'response');
    return `${answer.statusCode} ${await text(answer)}`;
  }
  return { proxy, link, socketPath, ask };
}

describe.runIf(IS_THOROUGH)('a sandbox’s proxy', () => {
  test('answers each kind of DNS query', async () => {
    const { link } = await startProxy();
    const { dns } = await new SandboxNetwork({ link, agents: {} }).listenForRedirects();
    const resolver = new Resolver();
    resolver.setServers([`127.0.0.1:${dns}`]);
    const queries = [
      'A PUBLIC.example.test',
      'A public.example.test',
      'AAAA public.example.test',
      'A missing.test',
      'A slow.test',
      'A app.localhost',
      'SRV _mongodb._tcp.example.test',
      'TXT example.test',
    ];
    const answers = queries.map((query) => resolver.resolve(...query.split(' ').reverse()).catch(({ code }) => code));
    expect(await Promise.all(answers)).toMatchObject([
      ['198.18.0.1'],
      ['198.18.0.1'],
      'ENODATA',
      'ENOTFOUND',
      'ESERVFAIL',
      ['127.0.0.1'],
      [SERVER],
      [['authSource=admin']],
    ]);
  });

  test('holds few connections for a flood of pipelined requests, and none once the client has gone', async () => {
    const { socketPath, ask } = await startProxy();
    let [open, total] = [0, 0];
    const port = await tcpServer(PUBLIC, (socket) => {
      open++;
      total++;
      socket.on('end', () => open--);
      // The first request is never answered, so the other answers wait behind it.
      socket.once(
        'data',
        (bytes) => bytes.includes('/first') || socket.write('HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok'),
      );
    });
    const get = (path) => `GET http://${PUBLIC}:${port}/${path} HTTP/1.1\r\nHost: a\r\n\r\n`;
    const client = await connectToSocket(socketPath);
    client.write(get('first') + get('').repeat(700));
    await until('the limit is reached', () => total >= 512);
    expect(await ask(`http://${PUBLIC}:${port}/`)).toMatch(/^502 .*too many requests/);
    client.destroy();
    await until('they are closed', () => open === 0);
    expect([total, await ask(`http://${PUBLIC}:${port}/`)]).toEqual([512, '200 ok']);
  });

  test('closes a half-closed connection that a new policy denies', async () => {
    const { proxy, socketPath } = await startProxy();
    const port = await tcpServer(PUBLIC, (socket) => socket.end('bye'));
    const socket = (await tunnelThrough(socketPath, `public.example.test:${port}`)).on('error', () => undefined);
    await once(socket.resume(), 'end');
    proxy.setPolicy({ mode: 'none', rules: [] });
    await until('writing fails', () => !socket.write('more') && socket.destroyed);
  });

  test('goes through the host’s proxy by name, and shows the sandbox none of its credentials', async () => {
    const seen = [];
    const hostProxy = createServer(({ url, headers }, response) => {
      seen.push(url);
      if (url.endsWith('/broken')) response.writeHead(503, { 'x-squid-error': 'ERR' }).end(JSON.stringify(headers));
      else if (!url.endsWith('/endless')) response.end(headers['proxy-authorization'] ? 'page' : 'no login');
    }).on('connect', ({ url }, socket) => socket.end(`HTTP/1.1 200 OK\r\n\r\ntunnel to ${url}`));
    const port = await listenOnLoopback(hostProxy);
    onTestFinished(() => void hostProxy.close().closeAllConnections());
    const { proxy, socketPath, ask } = await startProxy(new URL(`http://me:secret@127.0.0.1:${port}`));

    expect(await text(await tunnelThrough(socketPath, 'far.test:22'))).toBe('tunnel to far.test:22');
    expect(await ask('http://far.test:8080/a?b')).toBe('200 page');
    expect(await ask('http://far.test/broken')).toBe('502 Lidhop: the HTTP proxy answered 503 for far.test\n');
    expect(await ask('http://far.test/', 'TRACE')).toMatch(/^502 .*TRACE/);
    const endless = ask('http://far.test/endless');
    await until('the proxy has it', () => seen.length === 3);
    proxy.setPolicy({ mode: 'none', rules: [] });
    expect(await endless).toMatch(/^403 /);
    expect(seen).toEqual(['http://far.test:8080/a?b', 'http://far.test/broken', 'http://far.test/endless']);
  });
});
