import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { gate, has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { audit, button, openApp, openSandbox, region, rowOf, screenShows } from '../helpers/window.mjs';

describe.skipIf(!process.env.LAB_ELECTRON)('the app', () => {
  test('takes a new user from nothing to a protected repo', async () => {
    const s = await scene({ isBare: true });
    const { laptop, host } = s;
    host.authorize(`${laptop.identity}.pub`);
    writeFiles(laptop.home, {
      '.ssh/config': `Include ${laptop.home}/.ssh/hosts/*.conf\nHost *\n  User lab\n`,
      '.ssh/hosts/work.conf': `Host workshop\n  HostName 127.0.0.1\n  Port ${host.port}\n`,
    });

    await s.finishedSession('claude');
    const { page } = await openApp(laptop);
    await button(page, 'Try a handoff on this computer').waitFor();
    await button(page, 'workshop').click();
    await audit(page, 'first-run');
    await button(page, 'Check and add').click();
    const [fingerprint] = /SHA256:\S+/.exec(await s.sh(`ssh-keygen -lf ${host.hostKey}.pub`));
    await page.getByRole('dialog').getByText(fingerprint).waitFor();
    await button(page, 'Trust this key').click();
    expect(await page.getByRole('list', { name: 'Checks' }).innerText()).toMatch(/advisory.*enable-linger/s);

    const keyRow = page.getByRole('listitem', { name: 'Claude Code key' });
    await button(keyRow, 'Add a key').click();
    await page.keyboard.type(SAVED_KEYS.claude);
    await page.keyboard.press('Tab');
    await page.keyboard.type(`${s.model.url}\n`);
    await keyRow.getByText('working').waitFor();
    const told = await page.evaluate(() => globalThis.lidhop.call('hello', {}));
    expect(JSON.stringify(told) + (await page.content())).not.toContain(SAVED_KEYS.claude);

    await button(page.getByRole('listitem', { name: 'Repo shop' }), 'Protect…').click();
    await page.getByRole('dialog').getByLabel('Deadline').fill('9h');
    expect(await page.getByRole('list', { name: 'What you agree to' }).innerText()).toMatch(
      /moves to workshop.*9h.*\$10\.00/s,
    );
    await audit(page, 'consent');
    await button(page, 'Turn on').click();
    await region(page, 'The rehearsal').waitFor();
    await audit(page, 'rehearsed');
    await page.keyboard.press('Enter');
    await page.getByText('To workshop, for up to 9h').waitFor();
    await page.getByRole('switch').click();
    await until('it starts at login', () => has(laptop.home, '.config/autostart/lidhop.desktop'));
    await button(page, 'Put it on the PATH').click();
    await page.getByText('installed', { exact: true }).waitFor();
    expect(JSON.parse(await s.sh('~/.local/bin/lidhop auto status --json'))).toMatchObject({
      on: true,
      guardRunning: true,
      deadlineSeconds: 9 * 3600,
    });

    await button(page, 'Settings').click();
    const terms = () => JSON.parse(read(laptop.dataFolder, 'auto.json')).repos[0].terms;
    await s.json([
      'auto',
      'on',
      '--yes',
      '--budget',
      '2',
      '--network',
      'allowlist',
      '--allow',
      'a.test',
      '--allow',
      'b.test',
      '--include-env',
    ]);
    await s.json(['auto', 'on', '--yes']);
    await page.getByLabel('Another repo').fill('~/shop/');
    await button(page, 'Add…').click();
    expect(await page.getByRole('dialog').getByLabel('Allowed hosts').inputValue()).toBe('a.test, b.test');
    await page.getByRole('dialog').getByLabel('Allowed hosts').fill('b.test');
    await button(page.getByRole('dialog'), 'Save').click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(terms()).toMatchObject({
      deadline: 9 * 3_600_000,
      budget: 2,
      network: 'allowlist',
      allow: ['b.test'],
      includeEnv: false,
    });

    const defaults = page.getByRole('form', { name: 'Defaults' });
    writeFiles(laptop.dataFolder, { 'settings.json': '{ "dailyBudget": 3 }' });
    await defaults.getByLabel('Budget in USD').fill('1,5');
    await defaults.getByText('not an amount').waitFor();
    await defaults.getByLabel('Budget in USD').fill('4');
    await button(defaults, 'Save').click();
    await defaults.getByText('saved', { exact: true }).waitFor();
    expect(JSON.parse(read(laptop.dataFolder, 'settings.json'))).toEqual({
      version: 1,
      dailyBudget: 3,
      defaults: { budget: '4' },
    });
    await audit(page, 'settings');
  });

  test('hands off, shows the work live, extends it, and brings it back from the tray', async () => {
    const s = await scene({ files: { 'cart.js': 'one\ntwo\nthree\n' }, hostSettings: { usdPerHour: 0.14 } });
    writeFiles(s.repo, { '.env': 'A=1', 'notes.md': 'mine\n' });
    writeFiles(s.laptop.dataFolder, { 'settings.json': '{ "defaults": { "allow": ["db.internal.test:99"] } }' });
    const bin = join(s.laptop.home, 'bin');
    writeFiles(bin, { 'xdg-terminal-exec': '#!/bin/sh\ncp "$1" ~/reopened\n' });
    chmodSync(join(bin, 'xdg-terminal-exec'), 0o755);
    s.laptop.env.PATH += `:${bin}`;
    const first = gate();
    const second = gate();
    const local = await s.startWorking('claude', [
      {
        shell: `sed -i s/two/2/ cart.js; echo '<b>far</b>' > far.txt; curl -s http://db.internal.test:99/ >/dev/null; printf 'seen-%s https://example.test/x\\n' live`,
        hold: first.promise,
        model: 'claude-opus-9',
      },
      { say: 'The cart counts now.', hold: second.promise },
    ]);
    const app = await openApp(s.laptop);
    const { page } = app;
    await app.trayShows('Hand off shop');
    expect([await app.labels(), await app.trayIcon()]).toEqual([
      [
        'Closing the lid would stop 1 agent',
        expect.stringContaining('automatic handoff'),
        'Hand off shop (Claude Code, working)…',
        'Open Lidhop',
        'Quit',
      ],
      'unprotected',
    ]);

    await app.clickInTray('Hand off shop');
    const dialog = page.getByRole('dialog');
    await dialog.getByLabel('Deadline').fill('10m');
    await dialog.getByLabel('Internal hosts to allow as well').fill('');
    await dialog.getByLabel('Next instruction').fill('Mind the cart.');
    expect(await dialog.innerText()).toMatch(
      /notes\.md.*Stays behind.*\.env.*not a subscription.*\$10\.00 at most, up to \$0\.02/s,
    );
    await audit(page, 'handoff');
    await button(dialog, 'Hand off').click();
    await local.done;
    await screenShows(page, 'Mind the cart');
    first.open();
    await screenShows(page, 'seen-live');
    await app.trayShows('^shop: working · \\d+m left · ');
    expect([(await app.labels())[0], await app.trayIcon()]).toEqual(['Safe to close the lid', 'working']);

    const [{ id, deadline }] = await s.json(['ls']);
    await page.getByRole('region', { name: 'Notifications' }).getByRole('button', { name: 'Extend by 30m' }).click();
    await app.clickInTray('^shop: working', 'Extend');
    await until('both are added', () => s.host.stateOf(id).deadline === Date.parse(deadline) + 3_600_000);
    await audit(page, 'sandbox');
    await button(page, 'Extend').click();
    await s.json(['extend', '--budget', '7']);
    await button(dialog, 'Extend').click();
    await dialog.waitFor({ state: 'detached' });
    expect(s.host.stateOf(id).spec.budgetUsd).toBe(7);
    await page.getByRole('tab', { name: 'Agent' }).press('ArrowLeft');
    await button(page, 'Allow db.internal.test:99').click();
    await page.getByText('allowed', { exact: true }).waitFor();
    await audit(page, 'details');

    await page.close();
    second.open();
    expect(await app.notified('shop: the agent has finished')).toContain('The cart counts now.');
    writeFiles(s.repo, { 'cart.js': 'one\nTWO\nthree\n' });
    const opening = app.electron.waitForEvent('window');
    await app.clickInTray('^shop: done', 'Bring back');
    const reopened = await opening;
    await region(reopened, 'Your change').getByText('TWO', { exact: true }).waitFor();
    expect(await reopened.getByRole('dialog').innerText()).toMatch(
      /The cart counts now.*Leaves conflicts in cart\.js/s,
    );
    await audit(reopened, 'return');
    await reopened.getByRole('option', { name: 'far.txt' }).click();
    await reopened.getByText('<b>far</b>', { exact: true }).waitFor();
    expect(has(s.repo, 'far.txt')).toBe(false);
    await reopened.getByLabel('Take the sandbox’s').check();
    await button(reopened.getByRole('dialog'), 'Bring back').click();
    await button(reopened, 'Reopen in a terminal').click();
    await until('a terminal was opened', () => has(s.laptop.home, 'reopened'));
    expect([read(s.repo, 'cart.js'), read(s.laptop.home, 'reopened')]).toEqual([
      'one\n2\nthree\n',
      expect.stringContaining('claude --allowedTools Bash --resume'),
    ]);

    await openSandbox(reopened, id);
    await button(reopened, 'Undo the return').click();
    await button(reopened, 'Undo').click();
    await reopened.getByText('The return is undone').waitFor();
    expect([read(s.repo, 'cart.js'), has(s.repo, 'far.txt')]).toEqual(['one\nTWO\nthree\n', false]);

    await s.json(['rm', '--force']);
    await button(reopened, 'History').click();
    await button(reopened, 'Undo…').waitFor();
    expect(await reopened.getByRole('region', { name: 'shop' }).innerText()).toMatch(
      /Undo of .*Return from \S+ \(undone\).*cart\.js/s,
    );
    await audit(reopened, 'history');
    await button(reopened, 'Undo…').click();
    await button(reopened, 'Undo').click();
    await reopened.getByText('The undo is reversed').waitFor();
    expect(read(s.repo, 'cart.js')).toBe('one\n2\nthree\n');

    await button(reopened, 'Costs').click();
    expect(await reopened.getByRole('region', { name: 'By repo' }).innerText()).toMatch(/shop.*~\$0\.0\d/s);
    await audit(reopened, 'costs');
  });

  test('shows the CLI’s handoffs and an unreachable host, cancels a handoff, and trusts neither page nor sandbox', async () => {
    const s = await scene({ files: { '.lidhop.json': '{ "setup": "sleep 300" }' } });
    const app = await openApp(s.laptop);
    const { page, electron } = app;
    await page.getByText('No agent is open').waitFor();
    const api = await s.laptop.makeRepo('billing-api');
    s.model.scripts.long = [
      { shell: `printf '\\033]52;c;aGFja2Vk\\007\\033]8;;file:///etc/passwd\\007x https://example.test/%s\\n' docs` },
      { shell: 'sleep 300 # <img src=x> invoices' },
    ];
    const { id } = await s.laptop.json(api, ['run', 'codex', '--prompt', 'Send invoices. script:long', '--yes']);
    const row = rowOf(page, id);
    await row.getByText('<img src=x> invoices').waitFor();
    expect(await row.innerText()).toMatch(/^Send invoices.*billing-api.*\d:\d\d.*working.*\$0\.0\d.*\d\d:\d\d left/is);

    const local = await s.startWorking('claude', []);
    await button(page, 'Hand off').click();
    await button(page.getByRole('dialog'), 'Hand off').click();
    await page.getByRole('dialog').getByText('Running the set-up').waitFor();
    await page.keyboard.press('Escape');
    await page.getByText('Nothing has moved').waitFor();
    expect([await page.getByRole('dialog').count(), await page.getByRole('alert').count()]).toEqual([0, 0]);
    expect([local.child.exitCode, s.host.sandboxIds().length]).toEqual([null, 1]);

    await openSandbox(page, id);
    await screenShows(page, 'example.test/docs');
    const link = page.locator('.xterm-rows span', { hasText: 'example.test/docs' }).last();
    await until('the link opens', async () => {
      const { x, y, width, height } = await link.boundingBox();
      await page.mouse.move(x + width - 30 - Math.random() * 10, y + height / 2);
      await page.mouse.down();
      await page.mouse.up();
      return (await app.recorded('links')).length > 0;
    });
    const replies = await page.evaluate(() =>
      Promise.all(
        [
          ['openLink', { url: 'file:///etc/passwd' }],
          ['constructor', {}],
          ['remove', { id: '../x', force: true }],
        ].map((request) => globalThis.lidhop.call(...request)),
      ),
    );
    expect(replies.map(({ error }) => error.code)).toEqual(['usage', 'usage', 'usage']);
    expect([
      new Set(await app.recorded('links')),
      await electron.evaluate(({ clipboard }) => clipboard.readText()),
    ]).toEqual([new Set(['https://example.test/docs']), '']);
    const escapes = await page.evaluate(async () => {
      const script = Object.assign(globalThis.document.createElement('script'), {
        textContent: 'globalThis.ran = true',
      });
      globalThis.document.body.append(script);
      return [
        typeof require,
        globalThis.ran,
        globalThis.open('http://127.0.0.1:1/'),
        await fetch('file:///etc/passwd').then(Boolean, () => false),
      ];
    });
    expect(escapes).toEqual(['undefined', undefined, null, false]);

    await button(page, 'Overview').click();
    s.host.mode = 'down';
    s.host.cutLinks();
    await row.getByText(/box can’t be reached\. Last seen \d+s ago: working/).waitFor();
    await audit(page, 'overview');

    const secondCopy = s.laptop.start(process.env.LAB_ELECTRON, ['--no-sandbox', root], {
      env: { DISPLAY: await electron.evaluate(() => process.env.DISPLAY) },
    });
    onTestFinished(() => secondCopy.child.kill());
    expect([(await secondCopy.done).code, electron.windows().length]).toEqual([0, 1]);
  });
});
