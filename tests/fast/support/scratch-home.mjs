// Runs before each test file, so that no code under test can find the developer's own home folder, keys or agents.
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, vi } from 'vitest';

const NEEDED = /^(PATH|PATHEXT|SYSTEMROOT|COMSPEC|NODE_ENV|VITEST.*)$/i;
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'lidhop-fast-')));
const home = join(scratch, 'home');
mkdirSync(home);

for (const name of Object.keys(process.env)) if (!NEEDED.test(name)) delete process.env[name];
Object.assign(process.env, {
  HOME: home,
  USERPROFILE: home,
  TMPDIR: scratch,
  TEMP: scratch,
  LANG: 'C.UTF-8',
  GIT_CONFIG_NOSYSTEM: '1',
});

vi.mock('@napi-rs/keyring', () => {
  throw new Error('The fast tests have no keychain.');
});
Socket.prototype.connect = () => {
  throw new Error('The fast tests open no connections.');
};

afterAll(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
