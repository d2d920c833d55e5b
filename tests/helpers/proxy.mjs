import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { withFiles } from '../lab/host.mjs';
import { LAB } from '../lab/places.mjs';
import { until, writeFiles } from './index.mjs';

export const PROXY_PASSWORD = 'proxy-password-3333';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * Debian's tinyproxy, with a password. Only it can resolve `names`, which lead to 127.0.0.1, so whatever reaches one of them went
 * through it.
 */
export async function startProxy(s, names) {
  const folder = mkdtempSync(join(s.folder, 'proxy-'));
  const port = await freePort();
  writeFiles(folder, {
    hosts: `127.0.0.1 localhost ${names.join(' ')}\n`,
    settings: `Port ${port}\nListen 127.0.0.1\nBasicAuth me ${PROXY_PASSWORD}\nLogLevel Info\n`,
  });
  const [program, ...args] = withFiles({ '/etc/hosts': join(folder, 'hosts') });
  const command = ['--die-with-parent', '--unshare-pid', 'tinyproxy', '-d', '-c', join(folder, 'settings')];
  const child = spawn(program, [...args, ...command], { env: { PATH: `${LAB}/bin` } });
  onTestFinished(() => void child.kill());
  let log = '';
  child.stdout.on('data', (text) => (log += text));
  await until('the proxy listens', () => log.includes('Accepting connections'));
  return { url: `http://me:${PROXY_PASSWORD}@127.0.0.1:${port}`, log: () => log };
}
