// What Lidhop says and runs on macOS and Windows. Nothing here runs on those systems.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { builderConfig } from '../../build/electron-builder.mjs';
import { holdingHooks, hasFence } from '../../electron/agents/hook-file';
import { fenceCommands } from '../../electron/engine/auto/fence-script';
import { unreachable } from '../../electron/hosts/ssh/errors';
import { notifierCommand } from '../../electron/system/desktop';
import { launcherScript } from '../../electron/system/launcher';
import { INITIAL_STATE } from '../../shared/protocol/app-api';
import { lidAnswer } from '../../shared/rules/protection';
import { untriedFenceWarning } from '../../shared/view/fence-text';

test('on a Mac, a server with no route may be one that macOS blocks, and the app can ask for it', () => {
  const hintOf = (reason, platform) => unreachable('me@nas', reason, platform).hint;
  for (const reason of ['connect EHOSTUNREACH 192.168.1.9:22', 'ssh: connect to host nas port 22: No route to host']) {
    expect(hintOf(reason, 'darwin')).toContain('Local Network');
    expect(hintOf(reason, 'linux')).not.toContain('Local Network');
  }
  expect(hintOf('connect ECONNREFUSED', 'darwin')).not.toContain('Local Network');
  expect(builderConfig({}).mac.extendInfo.NSLocalNetworkUsageDescription).toContain('your server');
});

test('a notification’s text is an argument of the notifier, and never its script or markup', () => {
  const command = notifierCommand('-e "x"', '<b>a & b', 'darwin');
  expect(command.slice(-3)).toEqual(['--', '-e "x"', '<b>a & b']);
  expect(command.slice(0, 3)).toEqual(['osascript', '-e', 'on run argv']);
  expect(notifierCommand('shop', '<b>a & b', 'linux')).toEqual(['notify-send', '--', 'shop', '&lt;b>a &amp; b']);
});

test('on a Mac, the demo says what it needs and what works there, before it installs anything', () => {
  const onMac = 'data:text/javascript,Object.defineProperty(process, "platform", { value: "darwin" })';
  const demo = [join(import.meta.dirname, '../../build/in-lab.mjs'), 'tests/demo.mjs'];
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--import', onMac, ...demo], { encoding: 'utf8' });
  expect([status, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/^`npm run demo` needs Linux.*lidhop handoff --dry-run/s);
});

test('on Windows, Codex’s hooks of an earlier release count as missing, and automatic handoff warns', () => {
  const home = 'C:\\Users\\Ann O’Neil\\Lidhop';
  const commands = fenceCommands(home, 'codex', 'win32');
  const settingsWith = (given) => ({
    hooks: Object.fromEntries(holdingHooks(given).map((hook) => [hook.event, [{ hooks: [hook] }]])),
  });
  expect(hasFence(settingsWith(commands), commands)).toBe(true);
  expect(hasFence(settingsWith(fenceCommands(home, 'codex', 'linux')), commands)).toBe(false);
  expect(fenceCommands(home, 'claude', 'win32').windows).toBeUndefined();
  const warningsOn = (platform) => {
    const guard = { sleepTrouble: null, fenceWarning: untriedFenceWarning(platform) };
    return lidAnswer({ ...INITIAL_STATE, guard, autoRepos: [{ repo: '/shop', takeover: 'silence' }] }, null).warnings;
  };
  expect(['win32', 'linux'].map(warningsOn)).toEqual([[expect.stringContaining('not known to work')], []]);
});

test.each(['$env', '%TEMP%', 'R&D', 'a`b'])('a Windows folder named %s is refused for a hook', (name) => {
  expect(() => fenceCommands(`C:\\${name}`, 'codex', 'win32')).toThrow('can’t name Lidhop’s folder');
});

test('a Windows launcher names the user’s folder by its variable, and keeps any other % as text', () => {
  const command = ['C:\\Users\\José\\100%\\node.exe', 'C:\\Users\\José2\\x'];
  expect(launcherScript({ command, isElectron: false }, 'win32', 'C:\\Users\\José')).toContain(
    '"%USERPROFILE%\\100%%\\node.exe" "C:\\Users\\José2\\x" %*',
  );
});
