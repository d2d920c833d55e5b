import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { gate, scene, until } from '../helpers/index.mjs';
import { forwardPort } from '../helpers/ports.mjs';
import { audit, button, openApp, openSandbox } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

// Like Vite, the page's server listens only on the IPv6 loopback address. The other answers once its client has finished.
const SERVERS = `
const { createHash } = require('crypto');
require('http').createServer((_, response) => response.end('page from there')).on('upgrade', ({ headers }, socket) => {
  const accept = createHash('sha1').update(headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11').digest('base64');
  socket.write('HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\nSec-WebSocket-Accept: ' + accept + '\\r\\n\\r\\n');
  socket.on('error', () => {}).once('data', () => socket.write(Buffer.from('\\x81\\x06reload', 'latin1')));
}).listen(+process.argv[2], '::1');
require('net').createServer({ allowHalfOpen: true }, (socket) => {
  const chunks = [];
  socket.on('error', () => {}).on('data', (chunk) => chunks.push(chunk)).on('end', () => socket.end(Buffer.concat(chunks)));
}).listen(+process.argv[2] + 1, '0.0.0.0');`;

async function serving(page) {
  const s = await scene({ files: { 'servers.cjs': SERVERS } });
  const { id } = await s.run([{ say: 'Done.', hold: gate().promise }]);
  const start = async () => {
    await s.inSandbox(`node servers.cjs ${page} >/dev/null 2>&1 & echo $! >/tmp/server.pid`);
    await until('both listen', async () => (await s.json(['port'])).length === 2);
  };
  await start();
  return { ...s, id, start };
}

const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');

test.runIf(IS_THOROUGH)('`lidhop port` carries pages, WebSockets and half-closed TCP, on loopback only', async () => {
  const s = await serving(25173);
  expect(await s.json(['port', s.id])).toEqual([25173, 25174].map((port) => ({ port, program: 'node' })));

  const page = await forwardPort(s, '25173');
  expect(page).toMatchObject({ id: s.id, remotePort: 25173, localPort: 25173, url: 'http://localhost:25173' });
  for (const host of ['127.0.0.1', '[::1]'])
    expect(await (await fetch(`http://${host}:25173`)).text()).toBe('page from there');
  await expect(once(connect(25173, '192.88.100.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
  const socket = new WebSocket('ws://127.0.0.1:25173');
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  socket.send('changed');
  expect(String(await once(socket, 'message'))).toContain('reload');

  const mine = createServer((client) => client.end('mine')).listen(25174, '::1');
  onTestFinished(() => mine.close());
  expect((await s.error(['port', '25174:25174'])).code).toBe('port_taken');
  const echo = await forwardPort(s, '25174');
  expect(echo.localPort).not.toBe(25174);
  const sent = randomBytes(5_000_000);
  const client = connect({ port: echo.localPort, host: '127.0.0.1', allowHalfOpen: true }).end(sent);
  expect(hashOf(await buffer(client))).toBe(hashOf(sent));

  // Connections past the limit are refused alone.
  const many = Array.from({ length: 140 }, () => connect(echo.localPort, '127.0.0.1').on('error', () => undefined));
  await until('it says so', () => echo.output().stderr.includes('Too many requests'));
  expect((await s.inSandbox('echo alive')).stdout).toBe('alive\n');
  for (const each of many) each.destroy();

  await s.inSandbox('kill $(cat /tmp/server.pid)');
  await until('the server has gone', async () => (await s.json(['port'])).length === 0);
  await text(connect(25173, '127.0.0.1'));
  await until('it says so', () => page.output().stderr.includes('Nothing in the sandbox listens on port 25173.'));
  await s.start();
  expect(await (await fetch(page.url)).text()).toBe('page from there');

  // Lidhop's own ports in the sandbox are not offered.
  const proxyPort = (await s.inSandbox('echo ${HTTP_PROXY##*:}')).stdout.trim();
  const proxy = await forwardPort(s, proxyPort);
  await expect(fetch(proxy.url)).rejects.toThrow();
  await until('it says so', () => proxy.output().stderr.includes('Nothing in the sandbox listens'));

  page.child.kill('SIGINT');
  expect((await page.done).code).toBe(0);
  await s.json(['stop']);
  expect(await s.error(['port', '25173'])).toMatchObject({ code: 'wrong_state', message: `${s.id} is stopped.` });
});

test.runIf(IS_THOROUGH && process.env.LAB_ELECTRON)('the window lists the ports, and opens one', async () => {
  const s = await serving(26173);
  const app = await openApp(s.laptop);
  const { page } = app;
  await openSandbox(page, s.id);
  await button(page, '26173 node').click();
  const url = await until('the browser is opened', async () => (await app.recorded('links'))[0]);
  expect(await (await fetch(url)).text()).toBe('page from there');
  await audit(page, 'ports');

  await button(page, 'Stop').click();
  await until('the port is free again', () =>
    fetch(url).then(
      () => false,
      (error) => /ECONNREFUSED/.test(error.cause?.code),
    ),
  );
});
