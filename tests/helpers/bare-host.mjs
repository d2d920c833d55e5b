import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { PROGRAMS } from '../lab/places.mjs';

const LACKING = ['node', 'nodejs', 'npm', 'npx', 'git', 'tmux', 'bwrap', 'curl', 'wget', 'bzip2', 'zstd', 'xz'];

/**
 * conda-forge's pinned files on loopback. `asked` lists the requests. While `intercept(file, response)` returns true, it
 * answers in the mirror's place.
 */
export async function startCondaMirror() {
  const mirror = { asked: [], intercept: () => false };
  const server = createServer((request, response) => {
    const file = request.url.replace('/conda-forge/', '');
    const path = join(PROGRAMS, 'conda-mirror', file);
    mirror.asked.push(file);
    if (mirror.intercept(file, response)) return;
    if (existsSync(path)) createReadStream(path).pipe(response);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return Object.assign(mirror, { port, url: `http://127.0.0.1:${port}` });
}

/**
 * A server with no Node, git, tmux or bubblewrap, and nothing to download or unpack them with, also inside its sandboxes. It
 * and the laptop are pointed at a mirror of conda-forge. It has the agents, which saves installing them, unless `lacking`
 * names them. The other options are those of `startHost`.
 */
export async function newBareHost(s, { lacking = [], env, ...options } = {}) {
  const mirror = await startCondaMirror();
  s.laptop.env.CONDA_CHANNEL_ALIAS = mirror.url;
  const host = await s.newHost({
    without: lacking,
    hidden: LACKING,
    env: { CONDA_CHANNEL_ALIAS: mirror.url, ...env },
    ...options,
  });
  return Object.assign(host, { mirror });
}

/** What a user does with a bare server: `host add` and `host setup`. */
export async function setUpBareHost(s, name = 'box', options = {}) {
  const host = await newBareHost(s, options);
  await s.laptop.addHost(name, host);
  await s.json(['host', 'setup', name]);
  return host;
}
