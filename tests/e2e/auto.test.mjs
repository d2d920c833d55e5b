import { appendFileSync, lstatSync, mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { dayOf } from '../../shared/model/spending';
import { guardedScene } from '../helpers/guarded.mjs';
import { CLI, has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test('`auto on` shows what is agreed to, asks for the deadline, and refuses the local host', async () => {
  const s = await scene({ hostSettings: { usdPerHour: 0.14 } });
  writeFiles(s.repo, { '.env': 'A=1', 'new.txt': 'x' });
  expect((await s.error(['auto', 'on', '--yes', '--host', 'local'])).message).toContain('not sleep');
  expect((await s.error(['auto', 'on'])).code).toBe('needs_confirmation');
  expect((await s.error(['auto', 'on', '--yes', '--takeover', 'never'], { expected: 2 })).hint).toContain(
    'silence, sleep',
  );
  expect((await s.error(['guard', '--lease', '4s'], { expected: 2 })).message).toContain('at least 5s');
  expect(has(s.laptop.home, '.claude/settings.json')).toBe(false);

  const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'auto', 'on']);
  onTestFinished(terminal.close);
  await terminal.shows('A night is 10h');
  await terminal.type('BSpace', 'BSpace', 'BSpace', '8h', 'Enter');
  await terminal.shows('Turn automatic handoff on?');
  expect(await terminal.screen()).toMatch(
    /8h\. Approvals: skipped.*up to \$10\.00.*\$25\.00 in a day.*\$0\.14 an hour.*1 uncommitted.*stays behind +\.env/s,
  );
  await terminal.type('Enter');
  await terminal.shows('[exit 0]');
  expect(await s.json(['auto', 'status'])).toMatchObject({
    on: true,
    host: 'box',
    deadlineSeconds: 8 * 3600,
    takeover: 'silence',
    safeToClose: false,
    answer: expect.stringContaining('not running in the background'),
  });
});

test('the hooks join the user’s own settings, and the last `auto off` leaves those as they were', async () => {
  const s = await scene();
  const { home } = s.laptop;
  const own = { hooks: { PreToolUse: [{ matcher: 'Bash', hooks: [{ type: 'command', command: 'true' }] }] } };
  writeFiles(home, {
    'dotfiles/claude.json': `{\n\t// Mine\n\t"model": "opus"\n}\n`,
    '.codex/hooks.json': JSON.stringify(own),
  });
  mkdirSync(join(home, '.claude'));
  symlinkSync('../dotfiles/claude.json', join(home, '.claude/settings.json'));
  appendFileSync(join(home, '.codex/config.toml'), '# Keep this.\n');
  const other = await s.laptop.makeRepo('other');
  const settings = () => [read(home, '.claude/settings.json'), JSON.parse(read(home, '.codex/hooks.json'))];
  const before = settings();
  const config = parse(read(home, '.codex/config.toml'));

  for (const repo of [s.repo, other, s.repo])
    expect((await s.laptop.json(repo, ['auto', 'on', '--yes'])).warnings).toEqual([]);
  expect(JSON.stringify(settings()).match(/exec sh/g)).toHaveLength(5);
  expect([settings()[0], settings()[1].hooks.PreToolUse[0]]).toEqual([
    expect.stringContaining('// Mine'),
    own.hooks.PreToolUse[0],
  ]);
  await s.json(['auto', 'off']);
  expect(settings()[0]).toContain('lidhop-fence');

  // With Lidhop's folder gone, the agents run as if the hooks were not there.
  renameSync(s.laptop.dataFolder, join(home, 'aside'));
  s.model.scripts.default = [{ shell: 'echo ran >> ran.txt' }, { say: 'Done.' }];
  for (const agent of ['claude', 'codex']) await s.laptop.startAgent(agent, other, 'Go.').done;
  expect(read(other, 'ran.txt')).toBe('ran\nran\n');
  renameSync(join(home, 'aside'), s.laptop.dataFolder);

  await s.laptop.json(other, ['auto', 'off']);
  const { hooks, ...rest } = parse(read(home, '.codex/config.toml'));
  expect([settings(), rest, hooks?.state ?? {}]).toEqual([before, config, {}]);
  expect([read(home, '.codex/config.toml'), lstatSync(join(home, '.claude/settings.json')).isSymbolicLink()]).toEqual([
    expect.stringContaining('# Keep this.'),
    true,
  ]);
});

test.runIf(IS_THOROUGH)(
  'a worktree made later gets a standby with its set-up run, and what looks new and secret stays behind',
  async () => {
    const s = await guardedScene({
      files: { '.lidhop.json': '{ "setup": "touch setup-ran" }', 'fixture.txt': 'AKIAAAAAAAAAAAAAAAAA\n' },
    });
    writeFiles(s.laptop.dataFolder, { 'settings.json': '{ "limits": { "untrackedFileMegabytes": 1 } }' });
    const guard = s.startGuard();
    const worktree = join(s.laptop.home, 'shop-fix');
    await s.sh(`git worktree add -q ${worktree}`);
    await s.startProtected('claude', worktree);
    expect(s.standbyHas('setup-ran', worktree)).toBe(true);
    expect((await s.error(['guard'])).code).toBe('guard_running');

    writeFiles(worktree, {
      'creds.txt': 'ghp_' + 'a'.repeat(36),
      'huge.bin': Buffer.alloc(2 ** 21),
      '.env': 'A=1',
      'fixture.txt': 'AKIAAAAAAAAAAAAAAAAA\nmore\n',
    });
    await s.laptop.sh(
      worktree,
      'git add creds.txt; echo new > new.txt; git add new.txt; git commit -qm New new.txt; touch last.txt',
    );
    await until('the standby has the last change', () => s.standbyHas('last.txt', worktree));
    const { id } = s.standbyOf(worktree).spec;
    const inside = await s.laptop.lidhop(worktree, [
      'exec',
      id,
      '--',
      'sh',
      '-c',
      'ls -A; git log --format=%s; cat fixture.txt; git ls-files',
    ]);
    expect(inside.stdout).toMatch(/New\nStart\n.*more/s);
    expect(inside.stdout).not.toMatch(/creds|huge|\.env/);
    await guard.says(/stays on the laptop.*creds\.txt/);
    const status = await s.json(['auto', 'status']);
    expect(status).toMatchObject({ safeToClose: true, answer: expect.stringMatching(/checkpoint \d+s old/) });
    expect(status.sessions[0].staysBehind.map(({ path }) => path)).toEqual(['creds.txt', 'huge.bin']);

    writeFiles(worktree, { 'creds.txt': 'nothing secret now' });
    await until('it travels once the secret is out of it', () => s.standbyHas('creds.txt', worktree));

    // A handoff by command takes the standby for itself.
    expect(await s.laptop.json(worktree, ['handoff', '--yes'])).toMatchObject({
      id,
      state: 'running',
      automatic: false,
    });
    s.next.open();
    await s.laptop.json(worktree, ['wait']);
    await s.laptop.json(worktree, ['back']);
    expect(read(worktree, 'who.txt')).toBe('sandbox\n');
  },
);

test.runIf(IS_THOROUGH)('"not ready" names each cause with its fix, and clears when that is done', async () => {
  const s = await guardedScene({ files: { '.lidhop.json': '{ "setup": "echo no such package; false" }' } });
  const { dataFolder } = s.laptop;
  const rows = [{ day: dayOf(Date.now()), repo: s.repo, host: 'box', automatic: true, computeUsd: 5, tokensUsd: 20 }];
  writeFiles(dataFolder, {
    'costs.json': JSON.stringify({
      version: 1,
      rows: [...rows, { ...rows[0], day: dayOf(Date.now() + 600_000) }],
      counted: {},
    }),
  });
  s.model.rejectedKeys.add(SAVED_KEYS.claude);
  s.startGuard();
  const local = s.laptop.startAgent('claude', s.repo, 'Do the task.');
  onTestFinished(() => local.child.kill());
  const because = (code) => s.untilSession(`is not ready: ${code}`, ({ reason }) => reason === code);

  expect((await because('day_budget_spent')).fix).toContain('dailyBudget');
  writeFiles(dataFolder, { 'settings.json': '{ "dailyBudget": "none" }' });
  expect((await because('key_rejected')).fix).toContain('lidhop key set claude');
  await s.json(['key', 'set', 'claude', '--base-url', s.model.url], { input: 'sk-ant-another-dummy' });
  // A failed set-up is only a warning, which goes once there is no set-up.
  const { warnings } = await s.untilSession('is ready', ({ state }) => state === 'ready');
  expect(warnings).toEqual([expect.stringMatching(/set-up failed.*no such package/)]);
  writeFiles(s.repo, { '.lidhop.json': '{ "setup": false }' });
  await s.untilSession('has no warning', (now) => now.state === 'ready' && now.warnings.length === 0);
  expect((await s.json(['status', s.standbyOf().spec.id])).setup).toBe(null);

  await s.json(['auto', 'off']);
  expect(s.host.sandboxIds()).toEqual([]);
  s.next.open();
  await local.done;
  expect(read(s.repo, 'who.txt')).toBe('laptop\n');
});

test.runIf(IS_THOROUGH)('Codex’s daemon loads the fence into a session that is already open', async () => {
  const s = await scene();
  s.model.scripts.default = [{ say: 'Hello.' }];
  const terminal = await s.laptop.terminal(s.repo, ['codex', '-s', 'workspace-write', 'Hi.']);
  const guard = s.laptop.start('node', [CLI, 'guard']);
  onTestFinished(async () => {
    killGuard(guard.child);
    await terminal.close();
    await s.laptop.start('codex', ['app-server', 'daemon', 'stop']).done;
  });
  await terminal.shows('Hello.');
  await s.json(['auto', 'on', '--yes']);
  const { sessionId, sandbox } = await until('it has a standby', async () =>
    (await s.json(['auto', 'status'])).sessions.find((session) => session.state === 'idle' && session.sandbox),
  );
  writeFiles(s.laptop.dataFolder, { [`sandboxes/${sandbox}/moved.v1`]: `${sessionId}\n` });
  await terminal.enter('Typing on');
  await terminal.shows('has moved');
  expect(s.model.requests.filter(({ text }) => text.includes('Typing on'))).toEqual([]);
});
