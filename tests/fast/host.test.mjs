// The parts that run on a host, each by itself: the log, registries, isolation and the boot entry.
import { lstatSync, mkdirSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cronLine, unitText } from '../../electron/remote/gate/boot-entry';
import { killsProcessesOf } from '../../electron/remote/gate/logout';
import { bubblewrapFix } from '../../electron/remote/isolation/diagnose';
import { isolatedLayout, prepareMounts } from '../../electron/remote/isolation/layout';
import { scopeCommand, showsLimits } from '../../electron/remote/isolation/sizes';
import { sandboxPaths } from '../../electron/remote/paths';
import { EventLog } from '../../electron/remote/warden/log';
import { hostRegistries } from '../../electron/remote/warden/registries';
import { requireCapacity } from '../../shared/rules/host-capacity';
import { GIGABYTE, MEGABYTE } from '../../shared/text/quantities';
import { folderWith } from './support/folder.mjs';

test('the log is bounded on disk, and keeps its numbering across a restart', async () => {
  const folder = folderWith();
  const log = await EventLog.open(join(folder, 'log'));
  for (let n = 0; n < 1500; n++) await log.add({ kind: 'output', text: 'x'.repeat(20_000) });
  expect(readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)).toBeLessThan(
    8.1 * MEGABYTE,
  );
  const reopened = await EventLog.open(join(folder, 'log'));
  await reopened.add({ kind: 'text', text: 'again' });
  expect((await reopened.after(1498)).map(({ seq }) => seq)).toEqual([1499, 1500, 1501]);
});

test('@registries follows the host’s package managers, without their credentials', async () => {
  const home = folderWith({
    '.npmrc': '; ours\r\nregistry = https://me:pw@npm.corp.test/all/\r\n@x:registry=http://10.0.0.5:4873\r\n',
    '.config/pip/pip.conf': '[global]\nindex-url = https://pip.corp.test/simple\n',
  });
  const { rules, npmrc, variables } = await hostRegistries({ GOPROXY: 'https://go.corp.test,direct' }, home, home);
  const allowed = rules.map(({ host, port }) => `${host}:${port}`);
  expect(allowed).toEqual(
    expect.arrayContaining(['npm.corp.test:443', '10.0.0.5:4873', 'pip.corp.test:443', 'go.corp.test:443']),
  );
  expect(allowed.join()).not.toMatch(/npmjs|pypi|golang/);
  expect([npmrc, variables.PIP_INDEX_URL]).toEqual([
    'registry=https://npm.corp.test/all/\n@x:registry=http://10.0.0.5:4873/\n',
    'https://pip.corp.test/simple',
  ]);
});

test('a blocked bubblewrap gets the fix for its cause', () => {
  const forUbuntu = (program) => bubblewrapFix(program, ['1', '1', '1000']);
  expect(forUbuntu('/usr/bin/bwrap')).toMatch(/apparmor_parser -r \/etc\/apparmor.d\/bwrap-userns-restrict$/);
  expect(forUbuntu('/home/me/.lidhop/runtime/x/bin/bwrap')).toMatch(
    /install -y bubblewrap .* rm -f ~\/.lidhop\/runtime\/bin\/bwrap$/,
  );
  expect(forUbuntu('/home/me/bwrap')).not.toMatch(/unconfined|\/home/);
  expect(bubblewrapFix('bwrap', [undefined, '0', '1000'])).toContain('unprivileged_userns_clone=1');
  expect(bubblewrapFix('bwrap', [undefined, undefined, '0'])).toContain('max_user_namespaces');
});

test('a size counts as enforced only when the kernel reports it', () => {
  expect(scopeCommand('medium').join(' ')).toContain('-p MemoryMax=8G -p MemorySwapMax=0 -p CPUQuota=400%');
  const reports = [`${8 * GIGABYTE}\n400000 100000`, 'max\n400000 100000', `${8 * GIGABYTE}\nmax 100000`, undefined];
  expect(reports.map((report) => showsLimits(report, { cpus: 4, gibibytes: 8 }))).toEqual([true, false, false, false]);
});

const CLAUDE = new Map([['claude', '/bin/claude']]);
const specOf = (repo) => ({ repo, agent: 'claude', agentHome: '/Users/me/.claude', isolation: 'bubblewrap' });
const layoutOf = (repo) => isolatedLayout(specOf(repo), CLAUDE);

test('a host short of memory or disk is refused', () => {
  expect(() => requireCapacity(100 * MEGABYTE, GIGABYTE, 0)).toThrow('100.0 MB of memory free');
  expect(() => requireCapacity(GIGABYTE, GIGABYTE, 400 * MEGABYTE)).toThrow('1.0 GB of disk free');
  expect(() => requireCapacity(GIGABYTE, GIGABYTE, MEGABYTE)).not.toThrow();
});

test.each([
  ['/Users/me/shop', '/Users/me/.claude', '/Users/me/shop', '/Users/me/.claude'],
  ['C:\\shop', 'C:\\Users\\me\\.claude', '/lidhop/repo', '/lidhop/agent-home'],
  ['/usr/src/app', '/home/agent/.claude', '/lidhop/repo', '/lidhop/agent-home'],
  ['/home/me', '/home/me/.claude', '/home/me', '/lidhop/agent-home'],
])('%s keeps its path in the sandbox where it can', (repo, agentHome, ...expected) => {
  expect(isolatedLayout({ repo, agent: 'claude', agentHome }, CLAUDE)).toMatchObject({
    repo: expected[0],
    agents: { claude: { home: expected[1] } },
  });
});

test.each([
  ['/Users/me/.codex', undefined, '/Users/me/.codex', ['agent', 'agent-codex']],
  ['/Users/me/.claude/codex', undefined, '/lidhop/agent-codex-home', ['agent', 'agent-codex']],
  ['/Users/me/.codex', 'codex', '/Users/me/.codex', ['agent-claude', 'agent']],
])('a second agent in %s, in a sandbox made for %s, has mounts of its own', async (agentHome, madeFor, home, names) => {
  const spec = { ...specOf('/Users/me/shop'), madeFor, otherSessions: [{ agent: 'codex', agentHome }] };
  const programs = new Map([...CLAUDE, ['codex', '/bin/codex']]);
  const paths = sandboxPaths(folderWith(), 'calm-otter');
  const layout = isolatedLayout(spec, programs);
  const mounts = await prepareMounts(paths, spec, layout, programs);
  const sourceOf = (path) => mounts.find(({ target }) => target === path).source;
  const { claude, codex } = layout.agents;
  expect(codex.home).toBe(home);
  expect([claude.home, codex.home].map(sourceOf)).toEqual(names.map((name) => join(paths.writable, name)));
  expect([claude.program, codex.program].map(sourceOf)).toEqual(['/bin/claude', '/bin/codex']);
});

test('the boot entry names a script with any path as one word', () => {
  const script = '/home/o\'neil/100% "mine"/$x';
  expect(cronLine(script)).toBe(`@reboot sh '/home/o'\\''neil/100\\% "mine"/$x'`);
  expect(unitText(script)).toContain(`\nExecStart=/bin/sh "/home/o'neil/100%% \\"mine\\"/$$x"\n`);
});

test.each([
  ['/Users/me/code/shop', '/Users/me'],
  ['/home/me/shop', '/home/me'],
  ['/srv/shop', '/srv'],
  ['/home/shop', undefined],
  ['/opt/shop', undefined],
  ['/usr/src/shop', undefined],
])('files written next to the repo %s are kept under %s', (repo, folder) => {
  expect(layoutOf(repo).around?.folder).toBe(folder);
});

test.skipIf(process.platform === 'win32')(
  'a symlink that a sandbox left above its repo is not mounted through',
  async () => {
    const paths = sandboxPaths(folderWith(), 'calm-otter');
    const elsewhere = folderWith();
    mkdirSync(join(paths.writable, 'around'), { recursive: true });
    symlinkSync(elsewhere, join(paths.writable, 'around/code'));
    await prepareMounts(paths, specOf('/Users/me/code/shop'), layoutOf('/Users/me/code/shop'), CLAUDE);
    expect([lstatSync(join(paths.writable, 'around/code')).isDirectory(), readdirSync(elsewhere)]).toEqual([true, []]);
  },
);

test('a host needs disk for four times what is sent, and 200 MB more', () => {
  const megabytes = (count) => count * 2 ** 20;
  const withFreeDisk = (count) => () => requireCapacity(megabytes(1024), megabytes(count), megabytes(100));
  expect(withFreeDisk(600)).not.toThrow();
  expect(withFreeDisk(599)).toThrow();
});

test.each([
  ['me', 'b false|as 0|as 0', false],
  ['me', 'b true|as 0|as 0', true],
  ['root', 'b true|as 0|as 0', false],
  ['root', 'b true|as 0|as 1 "me"', true],
  ['me', 'b true|as 0|as 2 "root" "me"', false],
  ['me', 'b true|as 0|as 1 "meg"', true],
  ['me', 'b false|as 1 "me"|as 0', true],
  ['me', 'b true|as 1 "you"|as 0', false],
])('whether logind ends the programs of %s under %s', (user, settings, isKilled) => {
  expect(killsProcessesOf(user, settings.replaceAll('|', '\n'))).toBe(isKilled);
});
