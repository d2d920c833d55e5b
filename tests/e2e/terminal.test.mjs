import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CLI, has, read, scene, until, testUsually } from '../helpers/index.mjs';
import {
  ASK_SERVER,
  askChoices,
  DATABASE,
  resultsOf,
  RELEASES,
  sceneWith,
  startServer,
  untilSaid,
  untilState,
} from '../helpers/protocols.mjs';
import { audit, button, openApp, screenShows, screenText, typeLine } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { SlowLink } from '../lab/slow-link.mjs';

const inRepo = (s, id, path) => join(s.host.sandboxFolder(id), 'box/repo', path);

/** What each agent's own UI shows when it is ready, a menu of it, and its command for a new conversation. */
const UI = {
  claude: { ready: 'bypass permissions', menu: 'Select model', clear: '/clear' },
  codex: { ready: 'Ask Codex', menu: 'Select Model', clear: '/new' },
};

async function attach(s) {
  const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
  onTestFinished(terminal.close);
  return terminal;
}

const logged = async (s, kind) =>
  (await s.json(['logs'])).filter((entry) => entry.kind === kind).map(({ text }) => text);
const timesRun = (s, script) =>
  s.model.requests.filter((request) => request.script === script && request.index === 0).length;

describe.each(RELEASES)('%s, %s release', (agent, release) => {
  const { ready, menu, clear } = UI[agent];

  testUsually('claude', agent)(
    'attaching and detaching cut nothing off, and an instruction leaves the user’s input alone',
    async () => {
      const s = await sceneWith(agent, release);
      const { scripts } = s.model;
      scripts.typed = [{ say: 'Heard the keyboard.' }];
      scripts.first = [{ say: 'Heard the first.' }];
      scripts.second = [{ say: 'Heard the second.' }];
      const step = 'touch started; until [ -e go ]; do sleep 0.1; done; echo whole >> step.txt';
      const { id } = await s.run([startServer(agent), { shell: step }], [], agent);
      await until('it is in its long command', () => has(inRepo(s, id, 'started')));

      const terminal = await attach(s);
      await terminal.shows('to interrupt');
      await terminal.enter('script:typed');
      writeFileSync(inRepo(s, id, 'go'), '');
      await untilSaid(s, id, 'Heard the keyboard.');
      await terminal.shows(ready);

      await terminal.type('half a thought');
      await terminal.shows('half a thought');
      await s.json(['send', '--prompt', 'script:first']);
      await untilSaid(s, id, 'Heard the first.');
      await terminal.shows('Heard the first.');
      expect(await terminal.screen()).toContain('half a thought');
      expect(s.model.requests.at(-1).text).not.toContain('half a thought');

      await terminal.type('C-u');
      await terminal.enter('/model');
      await terminal.shows(menu);
      await terminal.type('Down', 'Down', 'Down', 'C-]');
      await terminal.shows('[exit 0]');
      await s.json(['send', '--prompt', 'script:second']);
      await untilSaid(s, id, 'Heard the second.');
      expect(new Set(s.model.requests.map(({ body }) => body.model)).size).toBe(1);
      expect(['typed', 'first', 'second'].map((script) => timesRun(s, script))).toEqual([1, 1, 1]);
      expect(await logged(s, 'prompt')).toEqual(['Do the task.', 'script:typed', 'script:first', 'script:second']);
      expect((await s.inSandbox(ASK_SERVER)).stdout).toBe('up\n');

      await s.json(['back']);
      const { sessionId, agentState } = await s.json(['status']);
      expect([read(s.repo, 'step.txt'), agentState]).toEqual(['whole\n', 'done']);
      expect((await s.resumeHere(agent, sessionId)).text).toMatch(/the keyboard.*the first.*the second/s);
    },
  );

  test.runIf(IS_THOROUGH)(
    'in the agent’s own UI, a question, Esc, an API error and a new conversation are all reported',
    async () => {
      const s = await sceneWith(agent, release);
      const { scripts } = s.model;
      scripts.ask = [askChoices(agent, [DATABASE]), { say: 'Chosen.' }];
      scripts.long = [{ shell: 'touch started; until [ -e go ]; do sleep 0.1; done' }];
      scripts.stuck = [{ shell: 'touch stuck; sleep 300' }];
      scripts.broken = [{ status: 400 }];
      scripts.fresh = [{ say: 'A fresh start.' }];
      const { id } = await s.run([{ say: 'Ready.' }], [], agent);
      await s.untilDone(id);
      const terminal = await attach(s);
      await terminal.shows(ready);

      await terminal.enter('script:ask');
      await untilState(s, id, { agentState: 'waiting' });
      await s.json(['answer', 'SQLite']);
      await untilSaid(s, id, 'Chosen.');
      expect(resultsOf(s).at(-1)).toContain('SQLite');

      // The same question again, answered at the keyboard.
      await terminal.enter('Again: script:ask');
      await untilState(s, id, { agentState: 'waiting' });
      // The UI draws the question, and begins to take keys for it, a moment after it was reported.
      await terminal.until('the UI shows it', async () => (await terminal.visible()).includes('Use Postgres'));
      await terminal.until('the UI takes the answer', async () => {
        await terminal.type('Enter');
        return s.host.stateOf(id).agentState !== 'waiting';
      });
      await untilSaid(s, id, 'Chosen.');
      expect(resultsOf(s).at(-1)).toContain('Postgres');

      await terminal.enter('script:long');
      await until('it is in its long command', () => has(inRepo(s, id, 'started')));
      await terminal.enter('script:stuck');
      writeFileSync(inRepo(s, id, 'go'), '');
      await until('it is stuck', () => has(inRepo(s, id, 'stuck')));
      await terminal.type('Escape');
      await untilState(s, id, { agentState: 'interrupted' });

      await terminal.enter('script:broken');
      await untilState(s, id, { agentState: 'failed' });
      expect(s.host.stateOf(id).detail).toContain('scripted failure');

      await terminal.enter(clear);
      await until(
        'the screen is cleared',
        async () => !(await terminal.screen()).split('\n').slice(-60).join().includes('scripted failure'),
      );
      await terminal.enter('script:fresh');
      await untilSaid(s, id, 'A fresh start.');
      if (agent === 'codex') expect(s.model.requests.at(-1).text).toContain('is `danger-full-access`');
      await s.json(['send', '--prompt', 'And now?']);
      await untilSaid(s, id, '(fresh has no more steps)');
      expect(s.model.requests.at(-1).text).not.toContain('script:broken');
      expect((await logged(s, 'prompt')).slice(1)).toEqual([
        ...['script:ask', 'Again: script:ask', 'script:long', 'script:stuck', 'script:broken', 'script:fresh'],
        'And now?',
      ]);
    },
  );
});

test.runIf(IS_THOROUGH)(
  'Claude Code works until its background command ends, and can be answered and interrupted before its UI opens',
  async () => {
    const s = await scene();
    const { scripts } = s.model;
    const build = { shell: 'until [ -e go ]; do sleep 0.1; done', input: { run_in_background: true } };
    scripts.sent = [{ say: 'Still building.' }, askChoices('claude', [DATABASE]), { shell: 'touch stuck; sleep 300' }];
    const { id } = await s.run([build, { say: 'Building.' }]);
    await until('the turn is over', async () => (await logged(s, 'text')).includes('Building.'));
    await s.json(['send', '--prompt', 'script:sent']);
    await until('it has heard', async () => (await logged(s, 'text')).includes('Still building.'));
    const terminal = await attach(s);
    await terminal.shows('Still building.');
    expect(s.host.stateOf(id).agentState).toBe('working');

    writeFileSync(inRepo(s, id, 'go'), '');
    await terminal.shows('2. SQLite');
    await terminal.type('2', 'Enter');
    await until('it is stuck', () => has(inRepo(s, id, 'stuck')));
    expect(resultsOf(s).at(-1)).toContain('SQLite');
    await terminal.type('Escape');
    await untilState(s, id, { agentState: 'interrupted' });
    await terminal.shows('bypass permissions');
    await terminal.enter('/exit');
    await terminal.shows('[exit 0]');
    expect((await s.json(['status'])).agentState).toBe('interrupted');
  },
);

test.runIf(IS_THOROUGH)('watching a terminal does not keep a sandbox up, and a shell’s edits come home', async () => {
  const s = await scene();
  const { id } = await s.run([{ say: 'Done.' }], ['--idle', '6s']);
  const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach', '--shell']);
  onTestFinished(terminal.close);
  await terminal.shows('shop $');
  await terminal.type('echo by hand > hand.txt', 'Enter');
  await terminal.shows('[exit 0]');
  await until('it has stopped', () => s.host.stateOf(id).stopReason === 'idle');
  await s.json(['back']);
  expect(read(s.repo, 'hand.txt')).toBe('by hand\n');
});

describe.skipIf(!process.env.LAB_ELECTRON)('the app’s terminal', () => {
  test.runIf(IS_THOROUGH)('takes the agent over, and a restarted app finds it again', async () => {
    const s = await scene();
    s.model.scripts.sent = [{ say: 'Heard the box.' }];
    s.model.scripts.typed = [{ say: 'Heard the keyboard.' }];
    await s.run([{ say: 'First part done.' }]);
    const app = await openApp(s.laptop);
    const { page } = app;
    await app.clickInTray('^shop: done', 'Open terminal');
    await page.getByLabel('Next instruction').fill('script:sent');
    await page.keyboard.press('Enter');
    await screenShows(page, 'Heard the box');
    // A lost link leaves neither a gap nor a repeat in the log.
    s.host.cutLinks();
    await s.json(['send', '--prompt', 'And more.']);
    await screenShows(page, 'no more steps');
    expect((await screenText(page)).match(/First part|Heard the box|And more/g)).toEqual([
      'First part',
      'Heard the box',
      'And more',
    ]);
    await page.getByRole('searchbox', { name: 'Find' }).fill('heard the');
    await button(page, 'Copy').click();
    await until(
      'the match is copied',
      async () => (await app.electron.evaluate(({ clipboard }) => clipboard.readText())) === 'Heard the',
    );

    await s.json(['wait']);
    await button(page, 'Take over').click();
    await screenShows(page, 'bypass permissions');
    await page.keyboard.type('script:typed', { delay: 20 });
    await screenShows(page, 'script:typed');
    await page.keyboard.press('Enter');
    await screenShows(page, 'Heard the keyboard');
    await audit(page, 'taken-over');

    await app.close();
    const again = await openApp(s.laptop);
    await again.clickInTray('^shop: ', 'Open terminal');
    await screenShows(again.page, /Heard the keyboard.*bypass permissions/s);
  });

  test.runIf(IS_THOROUGH)(
    'reattaches again and again over a slow link with no stray input, and stays responsive through a flood',
    async () => {
      const s = await scene();
      const { id } = await s.run([{ say: 'Done.' }]);
      s.host.link = new SlowLink(40);
      const app = await openApp(s.laptop);
      const { page } = app;
      await app.clickInTray('^shop: ', 'Open terminal');
      await page.getByRole('tab', { name: 'Shell' }).click();
      await screenShows(page, /shop \$/);
      await app.electron.evaluate(({ BrowserWindow }) => BrowserWindow.getAllWindows()[0].setSize(1000, 700));
      await until('the sandbox has the new size', async () => {
        await typeLine(page, 'clear; echo "rows=$LINES"');
        const [, rows] = await screenShows(page, /rows=(\d+)/);
        return Number(rows) === (await page.locator('.xterm-rows > div').count());
      });

      // It keeps asking what only a viewer's terminal would answer, and records every byte that it is sent.
      const questions = String.raw`while sleep 0.1; do printf '\033[?2026$p\033P$qm\033\\\033[?1004h'; done`;
      await typeLine(
        page,
        `clear; stty raw -echo; (${questions}) & printf 'record%s\\r\\n' ing; head -c 21 > typed.bin; kill $!; stty sane; printf '\\033[?1004l'; echo "end"ed`,
      );
      await screenShows(page, 'recording');
      const status = page.getByRole('region', { name: 'Shell terminal' }).getByRole('status');
      for (let round = 0; round < 20; round++) {
        s.host.mode = 'down';
        s.host.cutLinks();
        await status.getByText('reconnecting').waitFor();
        await page.keyboard.type('!');
        await page.evaluate(() => globalThis.lidhop.call('sshAliases', {}));
        s.host.mode = 'up';
        await status.getByText('live').waitFor();
        await page.keyboard.type('x');
        await page.waitForTimeout(150);
      }
      expect((await screenText(page)).match(/recording/g)).toHaveLength(1);
      await page.keyboard.type('.'.repeat(21));
      await screenShows(page, 'ended');
      // A key that was on its way at a cut may be lost with the link, but nothing is ever added.
      expect(read(inRepo(s, id, 'typed.bin'))).toMatch(/^x{1,20}\.+$/);

      await page.keyboard.press('Control+c');
      await typeLine(page, 'yes $(seq -s "" 60) | head -c 20000000; echo "flood"ed');
      await page.keyboard.press('Control+]');
      expect(await page.evaluate(() => globalThis.document.activeElement.ariaLabel)).toBe('Find');
      await screenShows(page, 'flooded');
      // A viewer that falls behind skips ahead, so the link carries only part of it.
      expect(s.host.link.bytes.down).toBeLessThan(20_000_000);
    },
  );
});
