// Limits that the user set, and those that protect Lidhop's own programs.
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { claudeFacts } from '../../electron/agents/claude/facts';
import { splitCommandLine } from '../../electron/agents/claude/launch-flags';
import { readLaunchLimits } from '../../electron/agents/claude/launch-limits';
import { resolveTerms } from '../../electron/engine/handoff/repo-terms';
import { removeOldBundles } from '../../electron/remote/gate/old-bundles';
import { isolatedLayout, prepareMounts } from '../../electron/remote/isolation/layout';
import { sandboxPaths } from '../../electron/remote/paths';
import { changeSettings, readRepoFile, readSettings } from '../../electron/store/settings';
import { withHeartbeatLock } from '../../electron/system/heartbeat-lock';
import { withLock } from '../../electron/system/lock';
import { DEFAULT_TERMS } from '../../shared/model/terms';
import { runCodeOnLaptop } from '../../shared/rules/file-kinds';
import { until, writeFiles } from '../helpers/index.mjs';
import { start } from '../lab/processes.mjs';

function folderWith(files = {}) {
  const folder = mkdtempSync('/tmp/limits-');
  writeFiles(folder, files);
  return folder;
}

test('a flag adds to the allowed hosts, and a form’s list is all of them', async () => {
  const repo = folderWith({ '.lidhop.json': '{ "allow": ["repo.test"] }' });
  const defaults = { ...DEFAULT_TERMS, network: 'allowlist', allow: ['a.test', 'b.test'] };
  const allowed = async (allow, replacesAllow) =>
    (await resolveTerms(repo, defaults, { terms: { allow }, replacesAllow, trustRepo: async () => true })).terms.allow;
  expect([
    await allowed(['c.test']),
    await allowed(['b.test'], true),
    await allowed([], true),
    await allowed(undefined, true),
  ]).toEqual([['a.test', 'b.test', 'repo.test', 'c.test'], ['b.test'], [], ['a.test', 'b.test', 'repo.test']]);
});

test.each([
  [
    ['--disallowedTools', 'Bash(git push *)', 'Edit,Write', '--model', 'opus', 'hi'],
    ['Bash(git push *)', 'Edit', 'Write'],
    null,
  ],
  [
    ['--disallowed-tools=Bash(rm -rf:*) WebFetch', '-p', '--disallowedTools', 'Read(./a,b)'],
    ['Bash(rm -rf:*)', 'WebFetch', 'Read(./a,b)'],
    null,
  ],
  [['fix :(', '--disallowedTools', 'Bash(rm -rf *)', '--', '--tools', 'Read'], ['Bash(rm -rf *)'], null],
  [
    ['--settings', '{ "permissions": { "deny": ["Bash(curl *)"] } }', '--tools', 'Read,Bash'],
    ['Bash(curl *)'],
    ['Read', 'Bash'],
  ],
  [['--settings', 'rules.json', '--tools', 'default'], ['Edit'], null],
  [['--restricted', '--tools', 'Bash'], ['PowerShell', 'Monitor', 'REPL', 'WebFetch'], ['Bash']],
  [['--tools', ''], [], []],
])('claude %j keeps its limits, also as `ps` prints it', async (words, deny, tools) => {
  const cwd = folderWith({ 'rules.json': '{ "permissions": { "deny": ["Edit"] } }' });
  for (const seen of [words, splitCommandLine(words.join(' '))])
    expect(await readLaunchLimits(['claude', ...seen], cwd)).toEqual({ deny, ask: [], tools });
});

test('files that run code here are told from those that only sound like it', () => {
  const running =
    '.devcontainer.json mise.local.toml .mise.ci.toml .mise/tasks/build .config/mise/config.toml mise-tasks/x mise/config.toml lefthook-local.yml app.code-workspace .cargo/config.toml .yarnrc.yml sub/.envrc'.split(
      ' ',
    );
  const harmless = ['promise.toml', 'src/mise/index.ts', 'docs/devcontainer.md', 'Cargo.toml', '.config/app.json'];
  expect(runCodeOnLaptop([...running, ...harmless], () => false)).toEqual(running);
});

test.each(['['.repeat(100_000), '{"a":'.repeat(100_000), '[}'.repeat(100_000)])(
  'JSON that is nested without end is refused with the limit (%#)',
  async (text) => {
    const home = folderWith({ 'settings.json': text, '.lidhop.json': text });
    const place = { home, repo: home, cwd: home, id: '' };
    for (const attempt of [
      () => readSettings(home),
      () => readRepoFile(home),
      () => changeSettings(home, { defaults: {} }),
      () => claudeFacts(place),
    ])
      await expect(attempt()).rejects.toMatchObject({
        code: 'bad_settings',
        message: expect.stringMatching(/json:1:\d+: .*limit of 100 levels/),
      });
  },
);

test('a lock is held while its holder is suspended, is free once that is killed, and keeps an earlier release out', async () => {
  const path = join(folderWith(), 'repo');
  const contents = `require('./electron/system/lock').withLock(process.argv[2], '', () => new Promise(() => setInterval(() => console.log('held'), 50)))`;
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: root },
    bundle: true,
    platform: 'node',
    write: false,
  });
  writeFiles(`${path}-holder`, { 'holder.cjs': outputFiles[0].text });
  const holder = start('node', [`${path}-holder/holder.cjs`, path], {
    env: { PATH: process.env.PATH },
  });
  onTestFinished(() => holder.child.kill('SIGKILL'));
  await until('it holds the lock', () => holder.output().stdout);
  const attempt = (lock) => lock(path, 'Busy.', async () => 'taken', 0).catch(({ code }) => code);
  expect(await attempt(withHeartbeatLock)).toBe('busy');

  holder.child.kill('SIGSTOP');
  utimesSync(`${path}.lock`, 0, 0);
  expect(await attempt(withLock)).toBe('busy');
  utimesSync(`${path}.lock`, new Date(), new Date());
  holder.child.kill('SIGKILL');
  await holder.done;
  expect(await attempt(withLock)).toBe('taken');
  expect(await withHeartbeatLock(path, '', () => attempt(withLock), 0)).toBe('busy');
});

test('other releases’ bundles go from a host, unless they run, start at boot or have just arrived', async () => {
  const names = ['0', 'a', 'b', 'c', 'd'].map((digit) => `keeper-${digit.repeat(16)}.cjs`);
  const [own, , running, atBoot, fresh] = names;
  const host = folderWith({ 'bin/resume-at-boot': `node ${atBoot} boot` });
  for (const name of [...names, `${own}.123`]) {
    writeFiles(host, { [`bin/${name}`]: 'console.log(1); setInterval(() => {}, 1000)' });
    if (name !== fresh) utimesSync(join(host, 'bin', name), 0, 0);
  }
  const warden = start('node', [join(host, 'bin', running)], { env: { PATH: process.env.PATH } });
  onTestFinished(() => warden.child.kill());
  await until('it runs', () => warden.output().stdout);
  await removeOldBundles(host, join(host, 'bin', own));
  expect(readdirSync(join(host, 'bin'))).toEqual([own, running, atBoot, fresh, 'resume-at-boot']);
});

const layoutOf = (repo) =>
  isolatedLayout({ repo, agentHome: '/Users/me/.claude', isolation: 'bubblewrap' }, '/bin/claude');

test.each([
  ['/Users/me/code/shop', '/Users/me'],
  ['/home/me/shop', '/home/me'],
  ['/srv/shop', '/srv'],
  ['/home/shop', undefined],
  ['/opt/shop', undefined],
  ['/usr/src/shop', undefined],
])('what is written beside %s lasts in %s', (repo, folder) => {
  expect(layoutOf(repo).around?.folder).toBe(folder);
});

test('a symlink that a sandbox left above its repo is not mounted through', async () => {
  const paths = sandboxPaths(folderWith(), 'calm-otter');
  const elsewhere = folderWith();
  mkdirSync(join(paths.box, 'around'), { recursive: true });
  symlinkSync(elsewhere, join(paths.box, 'around/code'));
  await prepareMounts(paths, layoutOf('/Users/me/code/shop'), '/bin/claude');
  expect([lstatSync(join(paths.box, 'around/code')).isDirectory(), readdirSync(elsewhere)]).toEqual([true, []]);
});
