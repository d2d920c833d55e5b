import { join } from 'node:path';
import { expect, test } from 'vitest';
import { has, read, scene, writeFiles } from '../helpers/index.mjs';
import { CLAUDE_PACKAGES, MODULES, startRegistry } from '../helpers/registry.mjs';
import { MISE_PACKAGE } from '../helpers/tool-mirrors.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  'a pnpm workspace is set up in the sandbox from a token-protected registry, with the pnpm that it names',
  async () => {
    const { version } = JSON.parse(read(MODULES, 'pnpm/package.json'));
    const s = await scene({
      files: {
        'package.json': JSON.stringify({ private: true, packageManager: `pnpm@${version}` }),
        'pnpm-workspace.yaml': 'packages: [app]\n',
        'app/package.json': JSON.stringify({ name: 'app', dependencies: { '@private/answer': '1.0.0' } }),
        '.gitignore': 'node_modules\n.npmrc\n',
      },
    });
    const answer = join(s.folder, 'answer');
    writeFiles(answer, {
      'package.json': '{"name":"@private/answer","version":"1.0.0"}',
      'index.js': 'module.exports = 42;',
    });
    const registry = await startRegistry(s, [answer, join(MODULES, 'pnpm'), MISE_PACKAGE]);
    writeFiles(s.host.home, {
      '.npmrc': `registry=http://${registry}/\n//${registry}/:_authToken=the-hosts-own-token\n`,
    });
    writeFiles(s.repo, { '.npmrc': `@private:registry=http://${registry}/\n` });
    writeFiles(s.laptop.home, { '.npmrc': `//${registry}/:_authToken=\${NPM_TOKEN}\n` });
    await s.sh('NPM_TOKEN=lab-token pnpm install --lockfile-only');

    s.model.scripts.default = [
      { shell: `cd app; node -p 'require("@private/answer")' > ../answer.txt; pnpm -v >> ../answer.txt` },
      { say: 'Done.' },
    ];
    const flags = [
      '--network',
      'allowlist',
      '--allow',
      '@registries',
      '--include',
      '.npmrc',
      '--include',
      '~/.npmrc',
      '--env',
      'NPM_TOKEN',
    ];
    const { id, setup } = await s.json(['run', 'claude', '--prompt', 'Go.', '--yes', ...flags], {
      env: { NPM_TOKEN: 'lab-token' },
    });
    expect(setup, setup.output).toMatchObject({ ok: true });
    await s.untilDone(id);
    expect((await s.inSandbox('grep -rsl "the-hosts-own-toke[n]" ~ /lidhop/keeper -D skip')).stdout).toBe('');
    await s.json(['back']);
    expect([read(s.repo, 'answer.txt'), has(s.repo, 'app/node_modules')]).toEqual([`42\n${version}\n`, false]);
  },
);

test('a failing set-up is shown and told to the agent, and never runs on the laptop', async () => {
  const s = await scene({
    files: {
      '.lidhop.json':
        '\ufeff{\r\n  // Needs a database.\r\n  "setup": "touch ~/setup-ran; echo no-database-$((6*7)); exit 3",\r\n}\r\n',
    },
  });
  expect((await s.run([{ say: 'Done.' }])).setup).toEqual({ ok: false, output: 'no-database-42\nExit code 3.' });
  expect(s.model.requests[0].text).toMatch(/set-up command failed.*no-database-42/s);
  expect((await s.lidhop(['status'])).stdout).toContain('no-database-42');
  expect(has(s.laptop.home, 'setup-ran')).toBe(false);
});

test('a repo’s file can narrow, and widens only with the user’s own yes', async () => {
  const repoSettings = {
    deadline: '10m',
    budget: 'none',
    allow: ['db.internal.test:5432'],
    env: ['AWS_SECRET'],
    includeEnv: true,
  };
  const s = await scene({ files: { '.lidhop.json': JSON.stringify(repoSettings) } });
  writeFiles(s.repo, { '.env': 'A=1' });
  const preview = (...flags) =>
    s.json(['run', 'claude', '--prompt', 'Go.', '--dry-run', '--yes', ...flags], { env: { AWS_SECRET: 'x' } });
  const plain = await preview();
  expect(plain).toMatchObject({
    deadlineSeconds: 600,
    budgetUsd: 10,
    network: { allow: [] },
    variables: [],
    moves: [],
  });
  expect(plain.warnings.join()).toContain(
    'no budget; access to db.internal.test:5432; your .env files; the variables AWS_SECRET',
  );
  expect(await preview('--trust-repo')).toMatchObject({
    budgetUsd: null,
    network: { allow: repoSettings.allow },
    variables: ['AWS_SECRET'],
    moves: [{ path: '.env' }],
  });
});

test.runIf(IS_THOROUGH)('`host setup` installs the laptop’s version of an agent without root', async () => {
  const s = await scene({ isBare: true });
  const host = await s.newHost({ without: ['claude', 'codex'] });
  expect((await s.laptop.addHost('box', host)).checks).toContainEqual(
    expect.objectContaining({ name: 'claude', status: 'warn', fix: 'lidhop host setup box' }),
  );
  const registry = await startRegistry(s, CLAUDE_PACKAGES);
  writeFiles(host.home, { '.npmrc': `registry=http://${registry}/\n` });
  expect((await s.error(['host', 'setup', '--agent', 'codex'])).code).toBe('install_failed');

  const { checks } = await s.json(['host', 'setup', '--agent', 'claude']);
  expect(checks).toContainEqual({ name: 'claude', status: 'ok', detail: (await s.sh('claude --version')).trim() });
  await s.laptop.saveKey('claude');
  await s.run([{ say: 'Installed.' }]);
  expect((await s.json(['wait'])).summary).toBe('Installed.');
});
