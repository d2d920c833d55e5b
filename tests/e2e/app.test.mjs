import { once } from 'node:events';
import { spawn } from 'node:child_process';
import { _electron } from 'playwright';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { gate, read, scene, until, writeFiles } from '../helpers/index.mjs';

async function launch({ laptop }) {
  const display = spawn('Xvfb', ['-displayfd', '1', '-screen', '0', '1280x800x24'], {
    env: laptop.env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const DISPLAY = `:${String(await once(display.stdout, 'data')).trim()}`;
  const app = await _electron.launch({
    executablePath: process.env.LAB_ELECTRON,
    args: ['--no-sandbox', '--disable-gpu', root],
    env: { ...laptop.env, DISPLAY },
  });
  onTestFinished(() => app.close().finally(() => display.kill()));
  // Native menus and dialogs can't be clicked from outside, so the test keeps the menu and takes each dialog's first button.
  await app.evaluate(({ Tray, dialog }) => {
    const { setContextMenu } = Tray.prototype;
    Tray.prototype.setContextMenu = function (menu) {
      globalThis.menu = menu;
      setContextMenu.call(this, menu);
    };
    globalThis.dialogs = [];
    dialog.showMessageBox = async ({ message, detail }) => (
      globalThis.dialogs.push(`${message}\n${detail}`),
      { response: 0 }
    );
  });
  const labels = () => app.evaluate(() => globalThis.menu?.items.map(({ label }) => label).filter(Boolean) ?? []);
  const item = (start) =>
    until(`the tray offers "${start}"`, async () => (await labels()).find((label) => label.startsWith(start)));
  return {
    app,
    page: await app.firstWindow(),
    labels,
    item,
    click: async (start) => (
      await item(start),
      app.evaluate((_, text) => globalThis.menu.items.find(({ label }) => label.startsWith(text)).click(), start)
    ),
    dialog: (text) =>
      until(`a dialog says "${text}"`, async () =>
        (await app.evaluate(() => globalThis.dialogs)).find((shown) => shown.includes(text)),
      ),
  };
}

async function screenshot(page, name) {
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${root}/.cache/screenshots/${name}-${colorScheme}.png` });
  }
}

test.skipIf(!process.env.LAB_ELECTRON)(
  'the tray hands off a live session and brings it back, and the window lists it',
  async () => {
    const s = await scene();
    writeFiles(s.repo, { '.env': 'A=1' });
    const { app, page, labels, item, click, dialog } = await launch(s);
    await page.getByText('No agent is open').waitFor();
    await screenshot(page, 'empty');

    const held = gate();
    const local = await s.startWorking('claude', [
      { shell: 'echo "<b>far</b>" >> far.txt' },
      { say: 'Done.', hold: held.promise },
    ]);
    await item('Hand off');
    expect(await labels()).toEqual([
      'Closing the lid would stop 1 agent',
      'Hand off shop (Claude Code, working)',
      'Open Lidhop',
      'Quit',
    ]);
    await click('Hand off');
    expect(await dialog('Hand off Claude Code in shop to box?')).toMatch(/Stays behind: \.env.*not a subscription/s);
    await local.done;
    const row = page.getByRole('region', { name: 'Sandboxes' }).getByRole('listitem');
    await row.getByText('echo "<b>far</b>" >> far.txt').waitFor();
    expect(await row.innerText()).toMatch(/shop.*main · Claude Code · .* on box.*working.*of \$10\.00.*left/is);
    await item('Safe to close');

    held.open();
    await row.getByText('done', { exact: true }).waitFor();
    await page.close();
    // The CLI races the tray for the same return.
    await click('Bring back shop');
    await s.lidhop(['back']);
    expect(await dialog('is home')).toContain('claude --resume');
    expect(read(s.repo, 'far.txt')).toBe('<b>far</b>\n');

    const reopened = app.waitForEvent('window');
    await click('Open Lidhop');
    await (await reopened).getByText('home', { exact: true }).waitFor();
  },
);

test.skipIf(!process.env.LAB_ELECTRON)(
  'the window shows the CLI’s handoffs, merges on request, and reports errors',
  async () => {
    const s = await scene({ hostSettings: { usdPerHour: 0.14 } });
    const { page, dialog } = await launch(s);
    await s.run([{ shell: 'echo theirs > theirs.txt' }, { say: 'The cart now counts quantities, and has a test.' }]);
    const api = await s.laptop.makeRepo('billing-api');
    s.model.scripts.long = [{ shell: 'sleep 300 # npm test -- --run invoices' }];
    await s.laptop.json(api, ['run', 'codex', '--prompt', 'script:long', '--yes']);
    const site = await s.laptop.makeRepo('website');
    const local = s.laptop.startAgent('claude', site, 'script:long');
    onTestFinished(() => local.child.kill());
    const row = (name) => page.getByRole('listitem').filter({ hasText: name });
    await Promise.all([
      row('shop').getByText('done', { exact: true }).waitFor(),
      row('billing-api').getByText('invoices').waitFor(),
      row('website').waitFor(),
    ]);
    await screenshot(page, 'sandboxes');
    expect(await page.evaluate(() => [typeof require, Object.keys(globalThis.lidhop)])).toEqual([
      'undefined',
      ['request', 'onState'],
    ]);

    writeFiles(s.repo, { 'mine.txt': 'mine\n' });
    await row('shop').getByRole('button', { name: 'Bring back' }).click();
    await dialog('The repo has changed');
    await dialog('is home');
    expect(read(s.repo, 'theirs.txt')).toBe('theirs\n');

    await s.json(['key', 'rm', 'claude']);
    await row('website').getByRole('button', { name: 'Hand off' }).click();
    expect(await dialog('No API key')).toContain('lidhop key set claude');
    s.host.mode = 'down';
    s.host.cutLinks();
    await row('billing-api').getByText('unreachable').waitFor();
    await screenshot(page, 'unreachable');
  },
);
