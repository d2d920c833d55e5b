import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scene, until } from '../helpers/index.mjs';
import { startNtfy } from '../helpers/ntfy.mjs';
import { behindVendors, codeFor, filesWithTokens } from '../helpers/plan.mjs';
import { audit, button, openApp } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { PROJECT, REGIONS, startPlatforms } from '../lab/platforms.mjs';

describe.runIf(process.env.LAB_ELECTRON && IS_THOROUGH)('in the window', () => {
  test('a user with no key signs in to their plan, and hands off on it', async () => {
    const s = await scene({ behind: behindVendors });
    for (const agent of ['claude', 'codex']) await s.json(['key', 'rm', agent]);
    await s.startWorking('claude', [{ say: 'Done on the plan.' }]);
    const app = await openApp(s.laptop);
    const { page } = app;
    const row = page.getByRole('listitem', { name: 'Claude plan on box' });
    const codeField = row.getByLabel('The code from that page');
    const begin = async () => {
      await button(row, 'Sign in').click();
      await codeField.waitFor();
    };

    await begin();
    await button(row, 'Cancel').click();
    await begin();
    await codeField.fill('wrong#code');
    await page.keyboard.press('Enter');
    await row.getByText('Nothing has changed').waitFor();
    await begin();
    await codeField.scrollIntoViewIfNeeded();
    await audit(page, 'sign-in');
    await codeField.fill(codeFor(await row.getByRole('log').innerText()));
    await page.keyboard.press('Enter');
    await row.getByText('Signed in there.').waitFor();
    await button(page.getByRole('listitem', { name: 'ChatGPT plan on box' }), 'Sign in').click();
    await until('both are signed in', async () => (await page.getByText('Signed in there.').count()) === 2);
    expect(await s.host.sh('ls .lidhop/logins')).toBe('claude\ncodex\n');
    await page.getByLabel('Handoffs to box use my plan').click();
    await until('it is saved', () => page.getByLabel('Handoffs to box use my plan').isChecked());
    await audit(page, 'signed-in');

    await button(page, 'Overview').click();
    await button(page, 'Hand off').click();
    const dialog = page.getByRole('dialog');
    await dialog.getByLabel('Who pays').selectOption('key');
    await dialog.getByText('No API key is saved').waitFor();
    await dialog.getByLabel('Who pays').selectOption('login');
    await dialog.getByText('can read that login').waitFor();
    await audit(page, 'handoff-on-plan');
    await button(dialog, 'Hand off').click();
    await page.getByText('1.05K tokens on your plan').first().waitFor();
    await audit(page, 'sandbox-on-plan');

    await button(page, 'Settings').click();
    await button(row, 'Sign out…').click();
    await button(dialog, 'Sign out').click();
    await button(row, 'Sign in').waitFor();
    expect(await filesWithTokens(s, s.host.home, s.laptop.home)).toEqual([
      join(s.host.home, '.lidhop/logins/codex/auth.json'),
    ]);
  });

  test('a cloud account and a phone are added, and tested', async () => {
    const s = await scene({ behind: (folder, model) => startPlatforms(join(folder, 'platforms'), model) });
    onTestFinished(s.service.close);
    const ntfy = await startNtfy(s);
    const { page } = await openApp(s.laptop);
    await button(page, 'Settings').click();
    const row = page.getByRole('listitem', { name: 'Google Vertex AI credential' });
    await button(row, 'Add a credential').click();
    await row
      .getByRole('textbox')
      .first()
      .fill(JSON.stringify(s.service.userCredentials, null, 2));
    await row.getByLabel('Region').fill(REGIONS.vertex);
    await button(row, 'Save').click();
    await row.getByText('needs the id of a Google Cloud project').scrollIntoViewIfNeeded();
    await audit(page, 'platform-key');
    await row.getByLabel('Project').fill(PROJECT);
    await button(row, 'Save').click();
    await row.getByText('working').waitFor();
    expect(JSON.stringify(await page.evaluate(() => globalThis.lidhop.call('hello', {})))).not.toContain('lab-refresh');

    await button(page, 'Add your phone (ntfy)').click();
    await page.keyboard.type(`${ntfy.url}\n`);
    const topic = `${ntfy.url}/${await page.getByLabel('Topic', { exact: true }).innerText()}`;
    await button(page, 'Send a test').click();
    await page.getByRole('list', { name: 'Checks' }).scrollIntoViewIfNeeded();
    expect(await ntfy.titles(topic)).toEqual([expect.stringMatching(/test/i)]);
    await audit(page, 'notifications');
  });
});
