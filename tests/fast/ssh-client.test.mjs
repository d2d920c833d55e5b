import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runWithWorkingClient } from '../../electron/hosts/ssh/choose-client';
import { LidhopError } from '../../shared/model/errors';
import { settle } from './support/time.mjs';

/** Only the home folder is shared between connections, as it is between processes. */
function laptop() {
  const home = mkdtempSync(join(tmpdir(), 'ssh-'));
  async function connect(working, { login = 'me@server', failure = 'auth_failed' } = {}) {
    const tried = [];
    const command = await runWithWorkingClient(home, login, {
      async library() {
        tried.push('library');
        return working.includes('library') ? { client: 'library' } : null;
      },
      async system() {
        tried.push('system');
        const isLoggedIn = working.includes('system');
        const ended = isLoggedIn ? new Promise(() => {}) : Promise.resolve(new LidhopError(failure, 'No.'));
        return { command: { client: isLoggedIn ? 'system' : null, ended }, isLoggedIn };
      },
    });
    await settle();
    return { tried, client: command.client };
  }
  return { home, connect, cacheFile: () => join(home, 'ssh', readdirSync(join(home, 'ssh'))[0]) };
}

test('a server that the library can log in to needs no second client, and nothing stored', async () => {
  const { home, connect } = laptop();
  expect(await connect(['library', 'system'])).toEqual({ tried: ['library'], client: 'library' });
  expect(readdirSync(home)).toEqual([]);
});

test('the client that worked is tried first, for that login only, until it stops working', async () => {
  const { connect, cacheFile } = laptop();
  expect(await connect(['system'])).toEqual({ tried: ['library', 'system'], client: 'system' });
  expect(JSON.parse(readFileSync(cacheFile(), 'utf8'))).toEqual({ client: 'system', version: 1 });
  expect(await connect(['system'])).toEqual({ tried: ['system'], client: 'system' });
  expect((await connect(['library'], { login: 'me@other' })).tried).toEqual(['library']);

  expect(await connect(['library'])).toEqual({ tried: ['system', 'library'], client: 'library' });
  expect((await connect(['library'])).tried).toEqual(['library']);
});

test('when neither client works, each is tried once and nothing is forgotten', async () => {
  const { connect } = laptop();
  expect(await connect([])).toEqual({ tried: ['library', 'system'], client: null });
  await connect(['system']);
  expect(await connect([])).toEqual({ tried: ['system', 'library'], client: null });
  expect((await connect(['system'])).tried).toEqual(['system']);
});

test.each(['host_key_unknown', 'host_key_changed'])('after %s the other client is not tried', async (failure) => {
  const { connect } = laptop();
  await connect(['system']);
  expect(await connect(['library'], { failure })).toEqual({ tried: ['system'], client: null });
});

test.each(['{', '{"version":2}'])('a cache file that holds %s does not stop a connection', async (text) => {
  const { connect, cacheFile } = laptop();
  await connect(['system']);
  writeFileSync(cacheFile(), text);
  expect(await connect(['system'])).toEqual({ tried: ['library', 'system'], client: 'system' });
});
