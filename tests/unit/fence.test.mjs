import { mkdirSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { setClaudeFence, upgradeClaudeFence } from '../../electron/agents/claude/fence';
import { setCodexFence } from '../../electron/agents/codex/fence';
import { FENCE_SCRIPT, holdingHooks, writeFence } from '../../electron/agents/hook-file';
import { fenceCommands, fenceScript, NOTICE_FILE } from '../../electron/engine/auto/fence-script';
import { tryFence } from '../../electron/engine/auto/fence-trial';
import { FENCE_FILES, liftFence, markKept, markMoved, readClaim, saveClaim } from '../../electron/store/fence';
import { systemClock } from '../../electron/system/clock';
import { CLI, gate, has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { start } from '../lab/processes.mjs';

const SESSION = '11111111-2222-3333-4444-555555555555';

function installedFence(waits = { tool: 2, prompt: 1 }) {
  const home = mkdtempSync('/tmp/it’s a "home" $(x) ');
  writeFiles(home, { program: '', [FENCE_SCRIPT]: fenceScript(join(home, 'program'), 'linux', waits) });
  mkdirSync(join(home, 'sandboxes/calm-otter'), { recursive: true });
  return {
    home,
    claim: (fence) => saveClaim(home, 'calm-otter', { sessionIds: [SESSION], epoch: 7, fence }, false),
    hook: (agent = 'codex', event = 'PreToolUse', input = { session_id: SESSION }) =>
      start(
        'sh',
        ['-c', { ...fenceCommands(home, agent), FileChanged: fenceCommands(home, agent).notice.command }[event]],
        {
          env: { PATH: process.env.PATH },
          input: JSON.stringify(input, null, 1),
        },
      ).done,
  };
}

const momentIn = (ms, boot = systemClock.sinceBoot().boot) => ({ boot, ms: systemClock.sinceBoot().ms + ms });

test.each([
  ['free', () => 'free', 0],
  ['under a lease', () => momentIn(600_000), 0],
  ['past its lease', () => momentIn(-10), 2],
  ['under a lease from before a reboot', () => momentIn(600_000, 'earlier'), 2],
  ['after "go"', () => 'held', 2],
])('the hook and the guard read a claim that is %s alike', async (_name, fence, code) => {
  const { home, claim, hook } = installedFence();
  const saved = fence();
  claim(saved);
  expect((await hook()).code).toBe(code);
  expect((await readClaim(home, 'calm-otter')).fence).toEqual(
    saved.boot ? { ...saved, ms: Math.floor(saved.ms / 10) * 10 } : saved,
  );
});

test('each agent is denied in the way that it obeys, and offered both ways out', async () => {
  const { home, hook } = installedFence();
  await markMoved(home, 'calm-otter', [SESSION]);
  const ways = /lidhop back calm-otter.*lidhop keep calm-otter/;
  expect(JSON.parse((await hook('claude')).stdout)).toMatchObject({
    continue: false,
    stopReason: expect.stringMatching(ways),
    hookSpecificOutput: { permissionDecision: 'deny' },
  });
  for (const call of [['claude', 'UserPromptSubmit'], ['codex', 'UserPromptSubmit'], ['codex']])
    expect(await hook(...call)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(ways) });
});

test.each([
  [FENCE_FILES.claim, ' 7 held'],
  [FENCE_FILES.moved, ''],
])('%s fences each session that it lists, and no other', async (file, rest) => {
  const { home, hook } = installedFence();
  writeFiles(home, { [`sandboxes/calm-otter/${file}`]: `first,second,third${rest}\n` });
  const codeFor = async (id) => (await hook('codex', 'PreToolUse', { session_id: id })).code;
  expect(await Promise.all(['first', 'second', 'third'].map(codeFor))).toEqual([2, 2, 2]);
  expect(await Promise.all(['fourth', 'sec', 'cond', '*', ''].map(codeFor))).toEqual([0, 0, 0, 0, 0]);
});

test('other sessions pass in silence, whatever their tool is given', async () => {
  const { claim, hook } = installedFence();
  claim('held');
  const input = {
    session_id: SESSION.replace('1', '9'),
    tool_input: { session_id: SESSION, content: 'x'.repeat(3e6) },
  };
  for (const given of [input, {}, null])
    expect(await hook('claude', 'PreToolUse', given)).toMatchObject({ code: 0, stdout: '', stderr: '' });
});

test.each([
  ['a renewal', ({ claim }) => claim(momentIn(600_000))],
  ['`keep`', ({ home }) => markKept(home, 'calm-otter')],
  ['a return', ({ home }) => liftFence(home, 'calm-otter')],
])('%s lets a waiting call through', async (_name, lift) => {
  const scene = installedFence({ tool: 1000, prompt: 1 });
  scene.claim('held');
  const waiting = scene.hook();
  expect(await Promise.race([waiting, new Promise((resolve) => setTimeout(resolve, 400, 'held'))])).toBe('held');
  await lift(scene);
  expect((await waiting).code).toBe(0);
});

test('a held step has Claude Code say why, in its own session only', async () => {
  const { home, claim, hook } = installedFence({ tool: 1000, prompt: 1 });
  const notice = (id = SESSION) => hook('claude', 'FileChanged', { session_id: id });
  claim(momentIn(600_000));
  await hook('claude');
  expect([has(home, NOTICE_FILE), (await notice()).stdout]).toEqual([false, '']);

  claim('held');
  const waiting = hook('claude');
  await until('the watched file is written', () => has(home, NOTICE_FILE));
  expect(JSON.parse((await notice()).stdout).systemMessage.slice(0, 76)).toContain('lidhop keep calm-otter');
  expect(await notice('another')).toMatchObject({ code: 0, stdout: '' });
  await markMoved(home, 'calm-otter', [SESSION]);
  await waiting;
  expect(await notice()).toMatchObject({ code: 0, stdout: '' });
});

test('an upgrade adds to the hooks of an earlier release, and puts back none that were removed', async () => {
  const { home } = installedFence();
  const commands = fenceCommands(home, 'claude');
  await upgradeClaudeFence(home, commands);
  expect(has(home, 'settings.json')).toBe(false);
  await writeFence(join(home, 'settings.json'), holdingHooks(commands));
  await upgradeClaudeFence(home, commands);
  expect(Object.keys(JSON.parse(read(home, 'settings.json')).hooks)).toEqual([
    'PreToolUse',
    'UserPromptSubmit',
    'FileChanged',
  ]);
});

test.each(['program', FENCE_SCRIPT])('with %s gone, as after an uninstall, nothing is held', async (name) => {
  const { home, claim, hook } = installedFence();
  claim('held');
  rmSync(join(home, name));
  expect(await hook()).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  ['nothing', ''],
  ['one line', '{"model":"opus"}'],
  ['a byte order mark and CRLF', '\ufeff{\r\n  "model": "opus"\r\n}\r\n'],
  [
    'hooks of its own',
    '{"hooks":{"Stop":[{"hooks":[{"command":"a"}]}],"PreToolUse":[{"matcher":"Bash","hooks":[{"command":"b"}]}]},"x":1}',
  ],
])('settings with %s get the fence once, and lose only it', async (_name, text) => {
  const { home } = installedFence();
  const path = join(home, 'settings.json');
  writeFiles(home, { 'settings.json': text });
  await setClaudeFence(home, fenceCommands('/old/place', 'claude'));
  await setClaudeFence(home, fenceCommands(home, 'claude'));
  const { ino } = statSync(path);
  await setClaudeFence(home, fenceCommands(home, 'claude'));
  const { UserPromptSubmit, FileChanged } = JSON.parse(read(path)).hooks;
  expect([UserPromptSubmit.length, FileChanged.length, statSync(path).ino]).toEqual([1, 1, ino]);
  expect(read(path)).not.toContain('/old/place');
  await setClaudeFence(home, null);
  expect(JSON.parse(read(path))).toEqual(JSON.parse(text.replace('\ufeff', '') || '{}'));
});

test('settings that can’t be read are left alone', async () => {
  const { home } = installedFence();
  writeFiles(home, { 'settings.json': '{ "model": ' });
  await expect(setClaudeFence(home, fenceCommands(home, 'claude'))).rejects.toMatchObject({
    code: 'bad_settings',
  });
  expect(read(home, 'settings.json')).toBe('{ "model": ');
});

test('the hook is tried on this system, and fails its trial if it reads another time than Lidhop does', async () => {
  const clockOffBy = (ms, boot) => ({ sinceBoot: () => momentIn(ms, boot) });
  await tryFence();
  await expect(tryFence(clockOffBy(600_000))).rejects.toThrow('would not hold an agent');
  await expect(tryFence(clockOffBy(0, 'another'))).rejects.toThrow('would hold an agent that may work');
});

test('Codex trusts hooks that have a command for Windows, and obeys the answers that those give', async () => {
  const s = await scene();
  const { dataFolder, env, home } = s.laptop;
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  // This Codex runs the commands for Linux, so they are made the same as those for Windows.
  const command = (step) => `node ${CLI} __hook ${dataFolder} codex ${step} # ${FENCE_SCRIPT}`;
  const commands = { PreToolUse: command('tool'), UserPromptSubmit: command('prompt') };
  await setCodexFence(join(home, '.codex'), { ...fenceCommands(dataFolder, 'codex', 'win32'), ...commands });
  expect(read(home, '.codex/hooks.json')).toContain('commandWindows');

  const next = gate();
  s.model.scripts.default = [
    { shell: 'touch first' },
    { shell: 'touch second', hold: next.promise },
    { say: 'Stopped.' },
  ];
  const agent = s.laptop.startAgent('codex', s.repo, 'Do the task.');
  await until('the first step is taken', () => has(s.repo, 'first'));
  const [, id] = /session id: (\S+)/.exec(agent.output().stderr);
  await markMoved(dataFolder, 'calm-otter', [id]);
  next.open();
  await agent.done;
  expect([has(s.repo, 'second'), s.model.requests.at(-1).text]).toEqual([
    false,
    expect.stringContaining('has moved to the sandbox calm-otter'),
  ]);
  await s.laptop.start('codex', ['exec', 'resume', id, 'Anybody there?'], { cwd: s.repo }).done;
  expect(s.model.requests.at(-1).text).not.toContain('Anybody there?');
});
