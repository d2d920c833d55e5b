import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { read, SAVED_KEYS, writeFiles } from '../helpers/index.mjs';
import { PROGRAMS } from '../lab/places.mjs';
import { makeWorld } from '../lab/world.mjs';
import { onWindows, startWine } from './support/wine.mjs';

const AGENTS = `${PROGRAMS}/windows-agents/node_modules`;
const SUCCESS = { code: 0, stderr: '' };

let world, wine, project, data;
const lidhop = (args, options) => wine.node([join(project, 'dist/lidhop.cjs'), ...args], options);

/** Makes a program's .cmd as `npm install -g` does, with npm's own code. */
async function link(name, target) {
  const shim = `${PROGRAMS}/windows/node_modules/npm/node_modules/cmd-shim`;
  const script = 'require(process.argv[1])(process.argv[2], process.argv[3])';
  const paths = [shim, target, join(world.folder, 'npm', name)].map(onWindows);
  expect(await wine.node(['-e', script, ...paths])).toMatchObject(SUCCESS);
}

beforeAll(async () => {
  world = await makeWorld({ isBare: true });
  project = join(world.folder, 'project');
  data = join(world.folder, 'José Díaz', 'Lidhop');
  mkdirSync(project);
  const sources = 'dist build electron renderer shared docs tests/fast tests/lab/*.mjs tests/fixtures *.json *.md';
  await world.laptop.sh(root, `cp -r --parents ${sources} ${project}`);
  symlinkSync(`${PROGRAMS}/windows-project/node_modules`, join(project, 'node_modules'));
  wine = await startWine(join(world.folder, 'wine'), {
    WINEPATH: [join(world.folder, 'npm'), `${PROGRAMS}/windows`].map(onWindows).join(';'),
    LIDHOP_HOME: onWindows(data),
  });
  await link('codex', `${AGENTS}/@openai/codex/bin/codex.js`);
  await link('claude', `${AGENTS}/@anthropic-ai/claude-code-win32-x64/claude.exe`);
});
afterAll(() => world?.close());

test('the CLI finds both agents by npm’s .cmd, and keeps a key in the credential store', async () => {
  const saved = await lidhop(['key', 'set', 'claude', '--base-url', world.model.url, '--json'], {
    input: SAVED_KEYS.claude,
  });
  expect(JSON.parse(saved.stdout)).toMatchObject({ storage: 'keychain' });
  const report = JSON.parse((await lidhop(['doctor', '--report'])).stdout);
  expect(report.system).toMatch(/^win32/);
  expect(report.agents.map(({ version }) => version)).toEqual([
    expect.stringContaining('Claude Code'),
    expect.stringContaining('codex-cli'),
  ]);
  expect(report.laptop).toContainEqual({ name: 'claude key', status: 'ok', detail: 'in the keychain' });
});

test('an argument reaches a program behind a .cmd as text, and a script that is not npm’s is refused', async () => {
  const folder = join(world.folder, 'other');
  const env = { WINEPATH: [folder, `${PROGRAMS}/windows`].map(onWindows).join(';') };
  writeFiles(folder, {
    'echo.js': 'console.log(JSON.stringify(process.argv.slice(2)))',
    'claude.cmd': read(world.folder, 'npm/codex.cmd').replace(/[^%"]*codex\.js/, '\\echo.js'),
    'codex.cmd': '@echo off\r\n',
  });
  const words = ['a" & echo hacked & "b', '%PATH%', 'two\nlines'];
  expect(JSON.parse((await lidhop(['claude', ...words], { env })).stdout)).toEqual(words);
  expect((await lidhop(['codex'], { env })).stderr).toContain('is not one of npm’s scripts');
});

// Codex itself doesn't get past its start under Wine. tests/unit/fence.test.mjs shows that it obeys these answers.
test('Codex’s hooks run in cmd.exe and mean the same in PowerShell, where the shell’s command fails', async () => {
  const entryPoints = [join(import.meta.dirname, 'support/windows-hooks.mjs')];
  const outfile = join(project, 'dist/hooks.cjs');
  await build({
    entryPoints,
    outfile,
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    external: ['koffi'],
  });
  const setUp = await wine.node([outfile]);
  expect(setUp).toMatchObject(SUCCESS);
  const commands = JSON.parse(setUp.stdout);
  const sandbox = join(data, 'sandboxes/calm-otter');
  const viaCmd =
    "process.exit(require('child_process').spawnSync(process.argv[1], { shell: true, stdio: 'inherit' }).status)";
  const answer = async (command) => {
    const outcome = await wine.node(['-e', viaCmd, command], { input: '{"session_id":"abc"}' });
    expect(outcome).toMatchObject(SUCCESS);
    return outcome.stdout && JSON.parse(outcome.stdout);
  };
  const leaseFor = (seconds) =>
    writeFiles(sandbox, { 'claim.v1': `abc 1 date ${Math.floor(Date.now() / 10) + seconds * 100}\n` });

  leaseFor(600);
  expect(await answer(commands.windows.PreToolUse)).toBe('');
  leaseFor(-1);
  expect(await answer(commands.windows.UserPromptSubmit)).toEqual({
    decision: 'block',
    reason: expect.stringContaining('may have moved to the sandbox calm-otter'),
  });
  writeFiles(sandbox, { 'moved.v1': 'abc\n' });
  expect((await answer(commands.windows.PreToolUse)).hookSpecificOutput.permissionDecision).toBe('deny');

  // This is PowerShell for Linux, with a stand-in for cmd.exe that prints its arguments.
  writeFileSync(join(world.folder, 'cmd'), '#!/bin/sh\nprintf "%s|" "$@"\n', { mode: 0o755 });
  const env = { PATH: `${world.folder}:${PROGRAMS}/powershell/bin:${world.laptop.env.PATH}` };
  const viaPowerShell = (command) => world.laptop.start('pwsh', ['-NoProfile', '-Command', command], { env }).done;
  expect(await viaPowerShell(commands.PreToolUse)).toMatchObject({ code: 1 });
  expect((await viaPowerShell(commands.windows.PreToolUse)).stdout).toBe(
    `/d|/c|call|${onWindows(data)}\\bin\\lidhop.cmd|__hook|${onWindows(data)}|codex|tool|`,
  );
});

test('the fast tier passes, but for the tests that start git or sh, which this Wine lacks', async () => {
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'tests/fast/vitest.config.mjs'];
  await wine.node([...vitest, '--maxWorkers=2', '--reporter=json', '--outputFile=results.json'], { cwd: project });
  const { testResults, numPassedTests } = JSON.parse(read(project, 'results.json'));
  // These two don't name the program in their failure.
  const needsProgram = /spawn(Sync)? git ENOENT|are found in a plain folder|any words reach a shell/;
  const failures = testResults.flatMap(({ message, assertionResults }) => [
    ...(message ? [message] : []),
    ...assertionResults.flatMap(({ fullName, failureMessages }) =>
      failureMessages.map((text) => `${fullName}: ${text}`),
    ),
  ]);
  expect(failures.filter((failure) => !needsProgram.test(failure))).toEqual([]);
  expect(numPassedTests).toBeGreaterThan(1000);
});
