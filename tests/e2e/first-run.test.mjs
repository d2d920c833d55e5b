import { expect, test } from 'vitest';
import { newBareHost } from '../helpers/bare-host.mjs';
import { has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { behindVendors, codeFor } from '../helpers/plan.mjs';
import { openShell, SHELL_PROMPT, UNATTENDED } from '../lab/desk.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

/** An earlier try may have asked the same, but only the open question has this mark. */
const answererIn =
  (terminal) =>
  async (question, ...keys) => {
    await terminal.until(`it asks ${question}`, async () =>
      (await terminal.screen()).split('\n').some((line) => line.startsWith('◆') && line.includes(question)),
    );
    // These keys answer by themselves, and an Enter would go to the next question.
    await terminal.type(...keys, ...(['y', 'n', 'C-c'].includes(keys[0]) ? [] : ['Enter']));
  };

test('`lidhop init` goes from nothing to a protected session, past a dead server and a wrong key', async () => {
  const s = await scene({ isBare: true });
  const { laptop, host } = s;
  host.authorize(`${laptop.identity}.pub`);
  laptop.env.SHELL = '/bin/bash';
  const alias = (name, port) => `Host ${name}\n  User lab\n  HostName 127.0.0.1\n  Port ${port}\n`;
  const dead = await s.newHost();
  dead.mode = 'down';
  writeFiles(laptop.home, { '.ssh/config': alias('attic', dead.port) + alias('workshop', host.port) });
  s.model.fault = ({ key }) => (key === 'sk-wrong' ? { status: 401 } : undefined);
  const terminal = await openShell(laptop, s.repo, { follows: false });
  const answer = answererIn(terminal);

  await terminal.enter('lidhop init');
  await answer('Which Linux server');
  await answer('Try again?');
  await answer('Which Linux server', 'Down');
  await answer('Trust', 'y');
  for (const key of ['sk-wrong', SAVED_KEYS.claude]) {
    await answer('Who pays', 'Down', 'Down', 'Down', 'Down');
    await answer('gateway’s URL', s.model.url);
    await answer('API key for', key);
    if (key === 'sk-wrong') await answer('Try again?');
  }
  await answer('on your phone');
  await answer('Protect shop?');
  await answer('follow a session');
  await answer('in the background');
  await terminal.shows('Ready. Open a new terminal');
  expect(await terminal.screen()).not.toContain(SAVED_KEYS.claude);

  // A second run asks only what was declined, and changes nothing.
  const profile = read(laptop.home, '.bashrc');
  await terminal.enter('clear; lidhop init --json > ~/again.json');
  await answer('on your phone');
  await until('it has ended', () => has(laptop.home, 'again.json') && read(laptop.home, 'again.json'));
  expect(JSON.parse(read(laptop.home, 'again.json'))).toEqual({
    host: 'workshop',
    auth: 'key',
    notifies: [],
    repo: s.repo,
    follows: true,
    guardRunning: true,
  });
  expect(read(laptop.home, '.bashrc')).toBe(profile);

  s.model.scripts.default = [{ shell: 'sleep 300' }];
  const fresh = await laptop.terminal(s.repo, ['bash', '-i']);
  await fresh.shows(SHELL_PROMPT);
  await fresh.enter(UNATTENDED.claude.command);
  await fresh.shows(UNATTENDED.claude.mode);
  await fresh.enter('Do the task.');
  await until('the session is protected', async () =>
    (await s.json(['auto', 'status'])).sessions.some(({ state }) => state === 'ready'),
  );
});

test.runIf(IS_THOROUGH)('`auto on` is brief unless asked, and names a mistyped fallback host', async () => {
  const s = await scene();
  await s.finishedSession('claude');
  const hosts = JSON.parse(read(s.laptop.dataFolder, 'hosts.json'));
  writeFiles(s.laptop.dataFolder, { 'hosts.json': JSON.stringify({ ...hosts, fallback: ['sprae'] }) });
  const linesOf = async (...flags) => (await s.lidhop(['auto', 'on', ...flags])).stderr.trim().split('\n');
  const [brief, full] = [await linesOf(), await linesOf('--details')];
  expect(brief.length).toBeLessThan(Math.min(14, full.length));
  expect(brief.join()).toContain('The fallback host "sprae" is skipped');
});

test.runIf(IS_THOROUGH)(
  '`lidhop init` prepares a bare server, and goes on after Ctrl-C',
  async () => {
    const s = await scene({ isBare: true });
    const host = await newBareHost(s);
    host.authorize(`${s.laptop.identity}.pub`);
    const terminal = await openShell(s.laptop, s.repo, { follows: false });
    const answer = answererIn(terminal);
    await terminal.enter('lidhop init');
    await answer('Your Linux server', host.destination);
    await answer('Trust', 'y');
    await answer('Install what', 'C-c');
    await terminal.shows('Cancelled');
    await terminal.enter('clear; lidhop init');
    await answer('Install what');
    await terminal.shows('Who pays for');
    expect([await terminal.screen(), has(host.home, '.lidhop/runtime/bin/bwrap')]).toEqual([
      expect.stringContaining('✓ Sandboxes run on'),
      true,
    ]);
  },
  300_000,
);

test.runIf(IS_THOROUGH)('`lidhop init` signs in to a plan, and can still be answered afterwards', async () => {
  const s = await scene({ behind: behindVendors });
  for (const agent of ['claude', 'codex']) await s.json(['key', 'rm', agent]);
  const terminal = await openShell(s.laptop, s.repo, { follows: false });
  const answer = answererIn(terminal);
  await terminal.enter('lidhop init');
  await answer('Who pays');
  await terminal.shows('Paste code');
  await terminal.type(codeFor(await terminal.screen()), 'Enter');
  await answer('on your phone');
  await answer('Protect shop?', 'Down');
  await terminal.shows('Hooks are added');
  await answer('Protect shop?');
  await answer('follow a session', 'n');
  await terminal.shows('Watch for the lid');
  expect(JSON.parse(read(s.laptop.dataFolder, 'auto.json')).repos[0].terms.auth).toBe('login');
});
