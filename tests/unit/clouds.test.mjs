import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Sandbox } from 'e2b';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { startCommand } from '../../electron/hosts/cloud/e2b/command';
import { E2B_KEY } from '../doubles/cloud/e2b.mjs';
import { startDouble } from '../helpers/clouds.mjs';
import { scene } from '../helpers/index.mjs';
import { runOk } from '../lab/processes.mjs';

test('E2B’s SDK is in no bundle but its own, and its double answers in the API’s own types', async () => {
  const holders = ['cli', 'main', 'e2b'].filter((name) =>
    readFileSync(join(root, `dist/${name}.cjs`), 'utf8').includes('E2B_SANDBOX_URL'),
  );
  expect(holders).toEqual(['e2b']);
  const flags = '--ignoreConfig --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext'.split(' ');
  const tsc = [join(root, 'node_modules/typescript/bin/tsc'), ...flags, 'tests/doubles/cloud/e2b-answers.mjs'];
  expect(await runOk('node', tsc, { cwd: root, env: { PATH: process.env.PATH } })).toBe('');
});

test('what an E2B command prints does not pile up in the SDK', async () => {
  const cloud = await startDouble(await scene({ isBare: true }), 'e2b');
  cloud.templates.set('base', { recipe: {}, cpuCount: 2 });
  const sandbox = await Sandbox.create({ apiKey: E2B_KEY, apiUrl: cloud.url, sandboxUrl: cloud.url });
  const { run } = sandbox.commands;
  let handle;
  sandbox.commands.run = async (...args) => (handle = await run.apply(sandbox.commands, args));
  const command = await startCommand(
    sandbox,
    'read go; yes | head -c 3000000',
    new AbortController().signal,
    (error) => error,
  );
  onTestFinished(command.close);
  command.writable.write('\n');
  expect([(await buffer(command.readable)).length, handle.stdout.length]).toEqual([3_000_000, 0]);
});
