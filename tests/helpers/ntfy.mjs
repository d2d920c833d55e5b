import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { PROGRAMS } from '../lab/places.mjs';
import { start, until } from '../lab/processes.mjs';

const NTFY = `${PROGRAMS}/ntfy/bin/ntfy`;

/**
 * A real ntfy server on loopback, behind a listener of the test, so that there is no port to race for and `isDown` can cut it
 * off. With `isPrivate`, nobody has any access until `admin` gives it.
 */
export async function startNtfy(s, { isPrivate = false } = {}) {
  const folder = join(s.folder, 'ntfy');
  mkdirSync(folder);
  const socket = join(folder, 'ntfy.sock');
  const env = {
    HOME: folder,
    // A file, so that a write waits for a subscriber's read rather than failing.
    NTFY_CACHE_FILE: join(folder, 'cache.db'),
    NTFY_CACHE_STARTUP_QUERIES: 'pragma journal_mode = WAL; pragma synchronous = off;',
    NTFY_PASSWORD: 'lab-password',
    ...(isPrivate && { NTFY_AUTH_FILE: join(folder, 'auth.db'), NTFY_AUTH_DEFAULT_ACCESS: 'deny-all' }),
  };
  const server = start(NTFY, ['serve', '--listen-http', '-', '--listen-unix', socket], { env });
  const ntfy = { isDown: false, token: undefined };
  const front = createServer((client) => {
    if (ntfy.isDown) return client.destroy();
    const onward = connect(socket).on('error', () => client.destroy());
    client.on('error', () => undefined).once('close', () => onward.destroy());
    client.on('data', (bytes) => (ntfy.isDown ? client.destroy() : onward.write(bytes)));
    onward.pipe(client);
  });
  onTestFinished(() => {
    server.child.kill('SIGKILL');
    front.close();
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  await until('ntfy listens', () => existsSync(socket));

  /** As a phone that has subscribed gets them. */
  async function* subscribe(topicUrl, query) {
    const headers = ntfy.token ? { authorization: `Bearer ${ntfy.token}` } : {};
    const closing = new AbortController();
    const giveUp = setTimeout(() => closing.abort(), 60_000);
    const { body } = await fetch(`${topicUrl}/json?${query}`, { headers, signal: closing.signal });
    const input = Readable.fromWeb(body).on('error', () => undefined);
    try {
      for await (const line of createInterface({ input }).on('error', () => undefined)) yield JSON.parse(line);
    } finally {
      clearTimeout(giveUp);
      closing.abort();
    }
  }
  return Object.assign(ntfy, {
    url: `http://127.0.0.1:${front.address().port}`,
    admin: async (...args) => Object.values(await start(NTFY, args, { env }).done).join('\n'),
    async titles(topicUrl) {
      const titles = [];
      for await (const { title, message } of subscribe(topicUrl, 'poll=1')) titles.push(title ?? message);
      return titles;
    },
    /** Waits for the `count`th message with such a title. */
    async next(topicUrl, title, count = 1) {
      let found = 0;
      for await (const message of subscribe(topicUrl, 'since=all'))
        if (title.test(message.title ?? message.message ?? '') && ++found === count) return message;
    },
    /** Does what ntfy's apps do for an "http" action. */
    async press({ actions }, label) {
      const { url, method, headers, body } = actions.find((action) => action.label === label);
      return (await fetch(url, { method, headers, body })).status;
    },
  });
}
