// A realistic project goes to a bare server. Every download comes from a mirror on loopback, and the forge is a real Gitea.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { setUpBareHost } from '../helpers/bare-host.mjs';
import { blocker, ECHO_SERVER, hooksOn, writeScripts } from '../helpers/claude-setup.mjs';
import { startForge } from '../helpers/forge.mjs';
import { gate, has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { forwardPort } from '../helpers/ports.mjs';
import { MONOREPO, startToolMirrors, VERSIONS } from '../helpers/tool-mirrors.mjs';
import { openShell, UNATTENDED } from '../lab/desk.mjs';

const PROJECT = {
  ...MONOREPO,
  '.gitignore': `${MONOREPO['.gitignore']}started\n.claude/settings.local.json\n`,
  '.mcp.json': JSON.stringify({ mcpServers: { shop: { command: 'node', args: ['mcp.cjs'], env: { WORD: 'stock' } } } }),
  'mcp.cjs': ECHO_SERVER,
  'packages/web/serve.js': `require('http').createServer((_, response) => response.end('Shop on ' + process.version)).listen(3000, 'localhost');`,
};
const PRE_COMMIT = '#!/bin/sh\nif git diff --cached | grep -q TODO; then echo "Finish it first."; exit 1; fi\n';
const HOST_SECRET = 'host-secret-0123456789';

test('on a bare host, the agent has its tests, MCP server and hooks, serves a page and opens a pull request', async () => {
  const s = await scene({ isBare: true, files: PROJECT });
  const { laptop, repo } = s;
  const [host, forge] = await Promise.all([setUpBareHost(s), startForge(s)]);
  writeFiles(host.home, { '.ssh/id_ed25519': HOST_SECRET, 'notes.txt': HOST_SECRET });
  const mirrors = await startToolMirrors(s, { host });
  laptop.saveKeys();
  await forge.publish();
  await forge.saveToken();
  writeScripts(laptop.home, { 'hooks/no-drop.sh': blocker('drop-database') });
  writeScripts(repo, { '.git/hooks/pre-commit': PRE_COMMIT });
  writeFiles(laptop.home, {
    '.claude/settings.json': JSON.stringify({ hooks: hooksOn('PreToolUse', '~/hooks/no-drop.sh') }),
  });
  writeFiles(repo, { '.claude/settings.local.json': JSON.stringify({ enabledMcpjsonServers: ['shop'] }) });

  const pageSeen = gate();
  s.model.scripts.default = [
    // This ends with the local agent, which is noted in a turn of its own as the session is resumed.
    { shell: 'sleep 600', input: { run_in_background: true } },
    { shell: 'touch started; sleep 600', input: { timeout: 600_000 } },
    { shell: 'pnpm test 2>&1' },
    { tool: 'mcp__shop__echo' },
    { shell: 'touch dropped # drop-database' },
    { shell: 'node packages/web/serve.js', input: { run_in_background: true } },
    { shell: 'git checkout -qb agent/prices; echo TODO > plan.md; git add plan.md; git commit -qm Draft' },
    {
      shell: 'echo Done > plan.md; git commit -qam "Add the plan" && git push -u origin HEAD && lidhop-pr --title Plan',
    },
    { shell: 'git push origin HEAD:main' },
    { say: 'All done.', hold: pageSeen.promise },
  ];
  const terminal = await openShell(laptop, repo, { follows: false });
  await terminal.enter(`${UNATTENDED.claude.command} 'Do the task.'`);
  await terminal.until('the agent is in mid-task', () => has(repo, 'started'));

  const flags = ['--yes', '--network', 'allowlist', '--push', 'agent/*', ...mirrors.flags];
  const sandbox = await s.json(['handoff', ...flags], { env: mirrors.env });
  expect(sandbox, sandbox.setup.output).toMatchObject({ setup: { ok: true }, rehearsalWarnings: [] });
  const lastRequest = await until('the agent has taken every step', () =>
    s.remoteRequests().find(({ text }) => text.includes('HEAD:main')),
  );
  const { text } = lastRequest;
  expect(text).toContain(`adds up on v${VERSIONS.node}`);
  expect(text).toMatch(/Ran 1 test in [\d.]+s\\n\\nOK/);
  expect(text).toContain('echo:stock');
  expect(text).toContain('no drop-database here');
  expect(text).toContain('Finish it first.');
  expect(text).toMatch(/remote rejected.*main/);

  expect(await s.json(['port'])).toEqual([{ port: 3000, program: 'node' }]);
  expect(await (await fetch((await forwardPort(s, '3000')).url)).text()).toBe(`Shop on v${VERSIONS.node}`);
  const [pullRequest] = await forge.pullRequests();
  expect(pullRequest).toMatchObject({ title: 'Plan', head: { ref: 'agent/prices' }, base: { ref: 'main' } });

  const secrets = [HOST_SECRET, forge.token, SAVED_KEYS.claude].flatMap((secret) => ['-e', secret]).join(' ');
  const places = `${host.home} ~ . /lidhop/keeper /tmp`;
  const search = await s.inSandbox(
    `env | grep ${secrets}; grep -rlsI ${secrets} ${places}; ls ${join(host.home, '.ssh')}`,
  );
  expect(search).toMatchObject({ stdout: '', stderr: expect.stringContaining('No such file') });

  pageSeen.open();
  expect(await s.json(['wait'])).toMatchObject({ agentState: 'done', denied: [] });
  expect(await s.json(['back', '--commits', '--yes'])).toMatchObject({ applied: true, home: true, commits: 1 });
  expect(await forge.refs()).toEqual({
    main: (await s.git('rev-parse', 'main')).trim(),
    'agent/prices': (await s.git('rev-parse', 'HEAD')).trim(),
  });
  expect([read(repo, 'plan.md'), has(repo, 'dropped')]).toEqual(['Done\n', false]);
}, 400_000);
