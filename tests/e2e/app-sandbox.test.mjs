import { describe, expect, test } from 'vitest';
import { gate, scene, until } from '../helpers/index.mjs';
import {
  audit,
  button,
  gone,
  isFocused,
  openApp,
  openSandbox,
  pressByKeyboard,
  region,
  resizeWindow,
  rowOf,
  screenShows,
  screenText,
  typeLine,
} from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const tab = (page, name) => page.getByRole('tab', { name }).click();

describe.skipIf(!process.env.LAB_ELECTRON)('a sandbox in the window', () => {
  test.runIf(IS_THOROUGH)(
    'keeps what was typed and shown through a change of tab, a reload and an outage',
    async () => {
      const s = await scene();
      const { id } = await s.run([{ shell: 'seq -f "line %g" 3000; echo "42 pass"ed' }, { say: 'All **green**.' }]);
      await s.untilDone(id);
      const { page } = await openApp(s.laptop);
      await openSandbox(page, id);
      await screenShows(page, /42 passed.*All green\./s);
      const instruction = page.getByLabel('Next instruction');
      await instruction.fill('Now the docs');
      await page.keyboard.press('Escape');
      await tab(page, 'Details');
      await page.reload();
      await page.getByRole('tab', { name: 'Details', selected: true }).waitFor();
      await tab(page, 'Agent');
      expect(await instruction.inputValue()).toBe('Now the docs');

      await button(page, 'Take over').click();
      await screenShows(page, 'bypass permissions');
      await button(page, 'Detach').click();
      await tab(page, 'Timeline');
      await page.reload();
      await tab(page, 'Agent');
      await region(page, 'Agent log').waitFor();
      await screenShows(page, 'All green.');

      s.host.mode = 'down';
      s.host.cutLinks();
      await page.getByText('can’t be reached').first().waitFor();
      await tab(page, 'Details');
      await tab(page, 'Agent');
      await screenShows(page, 'All green.');
      await audit(page, 'log-in-outage');
    },
  );

  test.runIf(IS_THOROUGH)('warns before a budget stops the agent, and says what a restart costs', async () => {
    const s = await scene({ hostSettings: { usdPerHour: 0.1 } });
    const last = gate();
    const steps = [
      { shell: 'true', usage: { input: 200_000, output: 1000 } },
      { say: 'Finished.', hold: last.promise },
    ];
    const app = await openApp(s.laptop);
    const { page } = app;
    const dialog = page.getByRole('dialog');
    const toasts = region(page, 'Notifications');
    const { id } = await s.run(steps, ['--deadline', '10m']);
    await openSandbox(page, id);

    await resizeWindow(app, 860, 520);
    await button(toasts, 'Extend by 30m').waitFor();
    await page.getByLabel('Next instruction').fill('Later');
    await button(page, 'Send').click({ trial: true });
    await audit(page, 'toast-small');
    await s.json(['extend', '--by', '3h']);
    await gone(button(toasts, 'Extend by 30m'));

    await button(page, 'Extend').click();
    expect(await isFocused(dialog.getByLabel('More time'))).toBe(true);
    await dialog.getByLabel('More time').fill('soon');
    expect([
      await dialog.getByLabel('More time').getAttribute('aria-invalid'),
      await button(dialog, 'Extend').isEnabled(),
    ]).toEqual(['true', false]);
    await dialog.getByLabel('More time').fill('');
    await dialog.getByLabel('Budget in USD').fill('0.05');
    await dialog.getByText('would be stopped at once').waitFor();
    await audit(page, 'budget-too-low');
    await pressByKeyboard(button(dialog, 'Stop the agent'));
    await page.getByText('budget spent').first().waitFor();
    await button(page, 'Notices 1').click();
    await audit(page, 'notices');

    await button(page.getByRole('list', { name: 'Unread' }), 'Raise the budget').click();
    await dialog.getByText(/for up to 3h/).waitFor();
    await dialog.getByLabel('Budget in USD').fill('5');
    await page.keyboard.press('Enter');
    await page.getByText('Nothing is unread').waitFor();
    expect(s.host.stateOf(id).deadline - Date.now()).toBeGreaterThan(3 * 3_600_000);
    await openSandbox(page, id);
    expect(await page.getByRole('main').locator('header').innerText()).not.toMatch(/budget/i);

    // The dialog follows a sandbox that stops while it is open.
    await button(page, 'Extend').click();
    await s.json(['stop']);
    await button(dialog, 'Resume').waitFor();
    await page.keyboard.press('Escape');
    await button(page, 'Take over…').click();
    await dialog.getByText('starts it and its meter').waitFor();
    await page.keyboard.press('Enter');
    await gone(dialog);
    expect(s.host.stateOf(id).state).toBe('stopped');
  });

  test.runIf(IS_THOROUGH)('the idle stop waits for a command in the shell, whose output stays', async () => {
    const s = await scene();
    const last = gate();
    const { id } = await s.run([{ say: 'Done.', hold: last.promise }], ['--idle', '1s']);
    const { page } = await openApp(s.laptop);
    await openSandbox(page, id, 'Shell');
    await screenShows(page, /shop \$/);
    await typeLine(page, 'echo "be"gun; sleep 12; echo "bui"lt');
    await screenShows(page, 'begun');
    last.open();
    await screenShows(page, 'built');
    await page.getByText('The sandbox has stopped').waitFor();
    expect(await screenText(page)).toContain('built');
    await audit(page, 'shell-stopped');
    await tab(page, 'Agent');
    await screenShows(page, 'built');
  });

  test.runIf(IS_THOROUGH)(
    'a restart and a loss are told as what they are, and the notice goes when it is over',
    async () => {
      const s = await scene();
      const { id } = await s.run(
        [
          { shell: 'curl -s http://a.internal.test:99; curl -s http://b.internal.test:99; echo kept > kept.txt' },
          { shell: 'sleep 300' },
          { shell: 'sleep 300' },
          { say: 'Finished.' },
        ],
        ['--network', 'allowlist'],
      );
      const { page } = await openApp(s.laptop);
      const dialog = page.getByRole('dialog');
      await openSandbox(page, id, 'Details');
      await page.getByRole('tab', { name: 'Details 2 denied' }).waitFor();
      await button(page, 'Allow a.internal.test:99').click();
      await page.getByRole('tab', { name: 'Details 1 denied' }).waitFor();
      await button(page, 'Change the network…').click();
      for (const mode of ['none', 'allowlist'])
        await dialog.getByRole('combobox', { name: 'Network' }).selectOption(mode);
      expect(await dialog.getByLabel('Allowed hosts').inputValue()).toBe('a.internal.test:99');
      await page.keyboard.press('Escape');
      await tab(page, 'Changes');
      await page.getByRole('option', { name: 'kept.txt' }).waitFor();

      await s.host.restart();
      await tab(page, 'Agent');
      await screenShows(page, 'host restarted');
      await page.getByRole('button', { name: /^Notices/ }).click();
      const unread = page.getByRole('list', { name: 'Unread' });
      await unread
        .getByText(/box restarted|host restarted/)
        .first()
        .waitFor();

      await page.getByRole('navigation').getByText('working').waitFor();
      await audit(page, 'restarted');
      await s.host.destroySandbox(id);
      await unread.getByText('the sandbox was lost').waitFor();
      expect(await unread.innerText()).not.toContain('failed');
      await button(page, 'Overview').click();
      await audit(page, 'lost');
      await button(rowOf(page, id), 'Recover').click();
      await button(dialog, 'Recover').dblclick();
      await gone(dialog);
      await until('it runs again', async () => /working|done/i.test(await rowOf(page, id).innerText()));
      await page.getByRole('button', { name: /^Notices/ }).click();
      expect([await page.locator('body').innerText(), s.host.sandboxIds()]).toEqual([
        expect.not.stringMatching(/lost|no longer on/i),
        [id],
      ]);
    },
  );
});
