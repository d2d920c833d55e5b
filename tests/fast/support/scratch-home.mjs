// Runs before each test file, so that no code under test can find the developer's own home folder, keys or agents.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, vi } from 'vitest';
import { AGENTS } from '../../../shared/model/agents';

const NEEDED = /^(PATH|PATHEXT|SYSTEMROOT|COMSPEC|NODE_ENV|VITEST.*)$/i;
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'lidhop-fast-')));
const home = join(scratch, 'home');
const bin = join(scratch, 'bin');
for (const folder of [home, bin]) mkdirSync(folder);

// These come first on the PATH, and so hide any real agent.
for (const agent of AGENTS) {
  writeFileSync(join(bin, agent), '#!/bin/sh\necho "The fast tests run no agent." >&2\nexit 127\n', { mode: 0o755 });
  writeFileSync(join(bin, `${agent}.cmd`), '@exit /b 127\r\n');
}

for (const name of Object.keys(process.env)) if (!NEEDED.test(name)) delete process.env[name];
Object.assign(process.env, {
  PATH: `${bin}${delimiter}${process.env.PATH}`,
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
