import { describe, expect, onTestFinished, test } from 'vitest';
import { newBareHost } from '../helpers/bare-host.mjs';
import { has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { roundTripSteps } from '../helpers/round-trip.mjs';
import { audit, button, gone, isFocused, openApp, pressByKeyboard, region } from '../helpers/window.mjs';
import { makeKey } from '../lab/host.mjs';
import { startLogind } from '../lab/logind.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const item = (page, name) => page.getByRole('listitem', { name, exact: true });

describe.skipIf(!process.env.LAB_ELECTRON)('the settings in the window', () => {
  test.runIf(IS_THOROUGH)('a host is removed only after a question, and its repos then ask for another', async () => {
    const s = await scene();
    await s.laptop.addHost('spare', await s.newHost());
    await s.finishedSession('claude');
    await s.json(['auto', 'on', '--yes']);
    const { page } = await openApp(s.laptop);
    const dialog = page.getByRole('dialog');
    const hostNames = async () => (await s.json(['host', 'ls'])).map(({ name }) => name).sort();
    await button(page, 'Settings').click();

    await button(page, 'Add another host').click();
    await button(page.getByRole('form', { name: 'Add a host' }), 'Cancel').click();
    await button(item(page, 'Host spare'), 'Edit').click();
    const edit = page.getByRole('form', { name: 'Edit spare' });
    await edit.getByLabel('USD per hour').fill('cheap');
    expect(await button(edit, 'Check and save').isEnabled()).toBe(false);
    await audit(page, 'edit-host');
    await edit.getByLabel('USD per hour').fill('0.25');
    await page.keyboard.press('Enter');
    await item(page, 'Host spare').getByText('$0.25/h').waitFor();

    await button(item(page, 'Host box'), 'Remove…').dblclick();
    await dialog.getByText('these are not protected: shop').waitFor();
    await audit(page, 'remove-host');
    await page.keyboard.press('Escape');
    // Enter twice opens the question, and cancels it.
    await button(item(page, 'Host box'), 'Remove…').press('Enter');
    await page.keyboard.press('Enter');
    await gone(dialog);
    expect(await hostNames()).toEqual(['box', 'local', 'spare']);
    await button(item(page, 'Host box'), 'Remove…').click();
    await button(dialog, 'Remove').dblclick();
    await gone(item(page, 'Host box'));
    expect(await hostNames()).toEqual(['local', 'spare']);

    const repo = item(page, 'Repo shop');
    await repo.getByText('not protected', { exact: true }).waitFor();
    await button(repo, 'Choose a host…').click();
    await dialog.getByText(/moves to spare/).waitFor();
    await pressByKeyboard(button(dialog, 'Save'));
    await repo.getByText('To spare').waitFor();
  });

  test.runIf(IS_THOROUGH)('what is typed survives, and what can’t work is marked and can’t be sent', async () => {
    const s = await scene();
    await s.startWorking('claude', []);
    const { page } = await openApp(s.laptop);
    const dialog = page.getByRole('dialog');
    await button(page, 'Settings').click();
    const defaults = page.getByRole('form', { name: 'Defaults' });
    await defaults.getByLabel('Deadline').fill('3h');
    await button(page, 'Costs').click();
    await page.reload();
    await button(page, 'Settings').click();
    await defaults.getByText('not saved yet').waitFor();
    await pressByKeyboard(button(defaults, 'Save'));
    await defaults.getByText('saved', { exact: true }).waitFor();
    await button(item(page, 'Repo shop'), 'Protect…').click();
    await dialog.getByText('Your default of 3h is for handoffs by hand').waitFor();
    await dialog.getByLabel('Budget in USD').fill('lots');
    expect(await button(dialog, 'Turn on').isEnabled()).toBe(false);
    await audit(page, 'invalid-terms');
    await button(dialog, 'Cancel').click();

    await button(page, 'Overview').click();
    s.model.fault = ({ key }) => (key === SAVED_KEYS.claude ? { status: 401 } : undefined);
    await button(page, 'Hand off').click();
    expect(await isFocused(dialog.getByLabel('Next instruction'))).toBe(true);
    await page.keyboard.type('Mind the cart.');
    await pressByKeyboard(button(dialog, 'Hand off'));
    await button(dialog, 'Replace the key').waitFor();
    await page.keyboard.press('Escape');
    await button(page, 'Hand off').click();
    await button(dialog, 'Replace the key').waitFor();
    expect(await button(dialog, 'Hand off').isEnabled()).toBe(false);
    await audit(page, 'handoff-rejected-key');
    await button(dialog, 'Replace the key').click();

    const key = item(page, 'Claude Code key');
    await button(key, 'Remove…').click();
    await pressByKeyboard(button(dialog, 'Remove'));
    await button(key, 'Add a key').click();
    expect(await key.getByLabel('Gateway URL').inputValue()).toBe(s.model.url);
    await page.keyboard.type(`${SAVED_KEYS.claude}\n`);
    await key.getByRole('alert').getByText('API key:').waitFor();
    expect(await key.getByLabel('API key').getAttribute('aria-invalid')).toBe('true');
    await audit(page, 'key-refused');
    s.model.fault = () => undefined;
    await page.keyboard.type(' ');
    await gone(key.getByRole('alert'));
    await page.keyboard.press('Enter');
    await key.getByText('working').waitFor();

    await button(page, 'Overview').click();
    await button(page, 'Hand off').click();
    await dialog.getByLabel('Network').selectOption('allowlist');
    await dialog.getByLabel('Allowed hosts').fill('a.test');
    await dialog.getByLabel('Network').selectOption('none');
    await page.keyboard.press('Escape');
    await button(page, 'Hand off').click();
    await dialog.getByLabel('Network').selectOption('allowlist');
    expect([
      await dialog.getByLabel('Next instruction').inputValue(),
      await dialog.getByLabel('Allowed hosts').inputValue(),
    ]).toEqual(['Mind the cart.', 'a.test']);
  });

  test.runIf(IS_THOROUGH)(
    'one Cancel ends a password prompt, and trying this computer first is no obstacle to Protect',
    async () => {
      const s = await scene({ isBare: true });
      const { laptop, host } = s;
      const locked = `${laptop.home}/locked`;
      await makeKey(locked, 'open sesame');
      host.authorize(`${locked}.pub`);
      writeFiles(laptop.home, {
        '.ssh/config': `Host workshop\n  User lab\n  HostName 127.0.0.1\n  Port ${host.port}\n  IdentityFile ${locked}\n  IdentitiesOnly yes\n`,
      });
      await s.finishedSession('claude');
      await s.json(['key', 'set', 'claude', '--base-url', s.model.url], { input: SAVED_KEYS.claude });
      const { page } = await openApp(laptop);
      const dialog = page.getByRole('dialog');
      await button(page, 'Try a handoff on this computer').click();
      await button(page, 'workshop').click();
      await button(page, 'Check and add').click();
      await button(dialog, 'Trust this key').click();
      await dialog.getByLabel(/passphrase/i).waitFor();
      await page.keyboard.press('Escape');
      await until('the attempt is over', () => button(page, 'Check and add').isEnabled());
      expect([await dialog.count(), await page.getByRole('alert').count()]).toEqual([0, 0]);

      await button(page, 'Check and add').click();
      await dialog.getByLabel(/passphrase/i).fill('open sesame');
      await page.keyboard.press('Enter');
      await item(page, 'Host workshop').getByText('default', { exact: true }).waitFor();
      await button(item(page, 'Repo shop'), 'Protect…').click();
      await dialog.getByText(/moves to workshop/).waitFor();
    },
  );

  test.runIf(IS_THOROUGH)('a round trip is tried from the window, and its report is copied', async () => {
    const s = await scene();
    await s.json(['key', 'rm', 'codex']);
    s.model.scripts.default = roundTripSteps('claude');
    const { page, electron } = await openApp(s.laptop);
    await button(page, 'Settings').click();
    await button(page, 'Spend a few cents to try it').click();
    await button(page, 'Copy the report').click();
    await item(page, 'Round trip').locator('summary').click();
    await item(page, 'Round trip').getByText('its work and conversation are home').waitFor();
    await audit(page, 'round-trip');
    expect(JSON.parse(await electron.evaluate(({ clipboard }) => clipboard.readText()))).toMatchObject({ ok: true });
  });

  test.runIf(IS_THOROUGH)('the rest of the command line is there too', async () => {
    const s = await scene();
    await s.finishedSession('claude');
    s.model.scripts.fresh = [{ shell: 'echo report > report.txt' }, { say: 'Started afresh.' }];
    const app = await openApp(s.laptop);
    const { page } = app;
    const dialog = page.getByRole('dialog');
    await button(page, 'Settings').click();
    await button(page, 'Check everything').click();
    await item(page, 'Checks').getByRole('heading', { name: 'box' }).waitFor();
    await button(page, 'Copy a bug report').click();
    await page.getByText('Look it over').waitFor();
    expect(await app.electron.evaluate(({ clipboard }) => clipboard.readText())).toContain('box');
    await audit(page, 'upkeep');

    await button(item(page, 'Repo shop'), 'More').click();
    await button(page, 'Agents’ own handoffs…').click();
    await button(dialog, 'Forbid it').click();
    await dialog.getByText('You have forbidden it').waitFor();
    await button(dialog, 'Allow…').click();
    await audit(page, 'self-handoff');
    await button(dialog, 'Allow').click();
    await gone(dialog);

    await button(page, 'Rehearse…').click();
    await dialog.getByLabel('A command to try there').fill('echo tried-$((6*7))');
    await pressByKeyboard(button(dialog, 'Rehearse'));
    await region(page, 'The rehearsal').getByText('tried-42').first().waitFor();
    await audit(page, 'rehearsal');
    await button(dialog, 'Done').click();

    await button(page, 'New session…').click();
    await page.keyboard.press('Enter');
    await dialog.getByLabel('The task').fill('Write a report. script:fresh');
    await pressByKeyboard(button(dialog, 'Start it'));
    await page.getByRole('heading', { name: 'Write a report.' }).waitFor();
    await s.untilDone(s.host.sandboxIds()[0]);
    await page.getByRole('tab', { name: 'Details' }).click();
    await button(page, 'Copy files…').click();
    await dialog.getByLabel('In the sandbox').fill('report.txt');
    await dialog.getByLabel('On this computer').fill('~/copy.txt');
    await audit(page, 'copy');
    await page.keyboard.press('Enter');
    await gone(dialog);
    expect(read(s.laptop.home, 'copy.txt')).toBe('report\n');
  });

  test.runIf(IS_THOROUGH)(
    'the welcome page prepares a bare server',
    async () => {
      const s = await scene({ isBare: true });
      const host = await newBareHost(s);
      host.authorize(`${s.laptop.identity}.pub`);
      const { page } = await openApp(s.laptop);
      await page.getByLabel('SSH destination').fill(host.destination);
      await page.getByLabel('Name', { exact: true }).fill('attic');
      await page.keyboard.press('Enter');
      await pressByKeyboard(button(page.getByRole('dialog'), 'Trust this key'));
      await button(page, 'Prepare attic').waitFor();
      await audit(page, 'prepare');
      await pressByKeyboard(button(page, 'Prepare attic'));
      await until('it is prepared', () => has(host.home, '.lidhop/runtime/bin/bwrap'));
      await page.getByText(/checks passed/).waitFor();
      expect(await button(page, 'Prepare attic').count()).toBe(0);
    },
    300_000,
  );

  test.runIf(IS_THOROUGH)('tests the lid, brings all work back, and uninstalls only once that is home', async () => {
    const s = await scene();
    const { home } = s.laptop;
    s.laptop.env.SHELL = '/bin/bash';
    const api = await s.laptop.makeRepo('api');
    await s.untilDone((await s.run([{ shell: 'echo far > far.txt' }, { say: 'Done.' }])).id);
    await s.untilDone((await s.laptop.json(api, ['run', 'claude', '--prompt', 'Go.', '--yes'])).id);
    const logind = await startLogind(s.laptop);
    onTestFinished(logind.close);
    const { page, exited } = await openApp(s.laptop);
    const dialog = page.getByRole('dialog');
    await button(page, 'Settings').click();
    await button(page, 'Add the line').click();
    await page.getByText('It holds in each new terminal').waitFor();
    expect(read(home, '.bashrc')).toContain('lidhop shell-init bash');
    await button(page, 'Register').click();
    await page.getByText('Codex has Lidhop’s tools').waitFor();

    await button(page, 'Test the lid').click();
    await logind.holds('handle-lid-switch');
    await logind.set('LidClosed', true);
    await logind.holds('handle-lid-switch', false);
    await logind.set('LidClosed', false);
    await item(page, 'Lid test').getByText('it did not sleep').waitFor();

    await button(page, 'Uninstall…').click();
    await button(dialog, 'Uninstall').click();
    await dialog.getByRole('alert').waitFor();
    await audit(page, 'uninstall-refused');
    await button(dialog, 'Cancel').click();
    await button(page, 'Overview').click();
    await button(page, 'Bring all back').click();
    await page.getByText('2 of 2 came home').waitFor();
    await button(page, 'Settings').click();
    await button(page, 'Uninstall…').click();
    await button(dialog, 'Uninstall').click();
    await exited;
    expect([has(s.repo, 'far.txt'), has(api, 'far.txt'), read(home, '.bashrc').trim(), s.host.sandboxIds()]).toEqual([
      true,
      true,
      '',
      [],
    ]);
  });
});
