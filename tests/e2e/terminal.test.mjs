import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CLI, has, read, scene, until, usually } from '../helpers/index.mjs';
import { audit, button, openApp, screenShows, screenText, typeLine } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { SlowLink } from '../lab/slow-link.mjs';

const inRepo = (s, id, path) => join(s.host.sandboxFolder(id), 'box/repo', path);

test.each(usually('codex'))(
  '%s: `attach` switches a working session to its own UI, and detaching leaves it running',
  async (agent) => {
    const s = await scene();
    s.model.scripts.typed = [{ shell: 'echo typed > typed.txt' }, { say: 'Heard the keyboard.' }];
    s.model.scripts.sent = [{ say: 'Heard the box.' }];
    const { id } = await s.run(
      [{ shell: 'touch started; sleep 300' }, { say: 'Carried on in the terminal.' }],
      [],
      agent,
    );
    await until('it is in its long command', () => has(inRepo(s, id, 'started')));
    expect((await s.lidhop(['attach'])).code).toBe(2);

    const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
    onTestFinished(terminal.close);
    await terminal.shows('Carried on in the terminal.');
    await terminal.enter('script:typed');
    await terminal.shows('Heard the keyboard.');
    await terminal.type('C-]');
    await terminal.shows('[exit 0]');

    await until(
      'the typed turn is over',
      () => s.host.stateOf(id).summary === 'Heard the keyboard.' && s.host.stateOf(id).agentState === 'done',
    );
    await s.json(['send', '--prompt', 'script:sent']);
    expect(await s.json(['wait'])).toMatchObject({
      state: 'running',
      interactive: true,
      agentState: 'done',
      summary: 'Heard the box.',
    });
    const said = (await s.json(['logs'])).filter(({ kind }) => kind === 'text').map(({ text }) => text);
    expect(said).toEqual(['Carried on in the terminal.', 'Heard the keyboard.', 'Heard the box.']);
    await s.json(['back']);
    const { sessionId, agentState } = await s.json(['status']);
    expect([read(s.repo, 'typed.txt'), agentState]).toEqual(['typed\n', 'done']);
    expect((await s.resumeHere(agent, sessionId)).text).toMatch(/Heard the keyboard.*Heard the box/s);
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
