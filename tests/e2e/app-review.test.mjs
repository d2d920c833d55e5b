import { describe, expect, test } from 'vitest';
import { has, read, scene, until, writeFiles } from '../helpers/index.mjs';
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
} from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const DEEP = 'src/features/checkout/payment-methods/cards/validation/luhn-check.ts';

describe.skipIf(!process.env.LAB_ELECTRON)('the review in the window', () => {
  test('shows both sides of each conflict, takes a choice per file, and can’t be cancelled half-way', async () => {
    const files = {
      'a.js': 'let a = 0;\n',
      'b.js': 'let b = 0;\n',
      'c.js': 'let c = 0;\n',
      'gone.txt': 'old\n',
      'logo.png': '\0old',
    };
    const s = await scene({ files });
    const there = `sed -i s/0/2/ ?.js; rm gone.txt; printf '\\0there' > logo.png; mkdir -p $(dirname ${DEEP}); echo 'export {};' > ${DEEP}; git add -A; git commit -qm Far`;
    const { id } = await s.run([{ shell: there }, { say: 'Changed **all** of it.' }]);
    await s.untilDone(id);
    await s.sh(`sed -i s/0/1/ ?.js; echo mine > gone.txt; printf '\\0here' > logo.png`);
    const app = await openApp(s.laptop);
    const { page } = app;
    const dialog = page.getByRole('dialog');
    const list = dialog.getByRole('listbox', { name: 'Changed files' });

    // Opened again while it loads.
    for (let time = 0; time < 2; time++) {
      // Unlike a key press, a click waits until the last dialog has gone and the row has stopped moving.
      await button(rowOf(page, id), 'Bring back').click();
      await dialog.waitFor();
      if (time === 0) await page.keyboard.press('Escape');
    }
    await region(page, 'Your change').getByText('let a = 1;').waitFor();
    await region(page, 'The sandbox’s change').getByText('let a = 2;').waitFor();
    expect([await isFocused(list), await dialog.getByRole('alert').count()]).toEqual([true, 0]);
    await audit(page, 'conflict');

    await dialog.getByLabel('Take the sandbox’s').check();
    await region(page, 'Diff').locator('.removed').getByText('let a = 1;').waitFor();
    await audit(page, 'overwrite');
    await page.keyboard.press('ArrowLeft');
    await dialog.getByLabel('Use yours').check();
    await list.press('ArrowDown');
    await dialog.getByLabel('Use the sandbox’s').check();
    await list.getByRole('option', { name: 'gone.txt' }).click();
    await region(page, 'The sandbox’s change').getByText('old').waitFor();
    await dialog.getByText('The file is deleted.').waitFor();
    await list.getByRole('option', { name: 'logo.png' }).click();
    await region(page, 'Your change').getByText('A binary file').waitFor();
    await resizeWindow(app, 860, 520);
    await list.press('End');
    const name = list.getByRole('option', { name: 'luhn-check.ts' }).locator('.name');
    expect(await name.evaluate(({ scrollWidth, clientWidth }) => scrollWidth <= clientWidth)).toBe(true);
    await list.press('Home');
    await audit(page, 'conflict-small');

    await pressByKeyboard(button(dialog, 'Bring back'));
    for (let time = 0; time < 3 && (await dialog.getByText('You can undo it afterwards').count()); time++)
      await page.keyboard.press('Escape');
    await dialog.getByText('shop is back, with conflicts').waitFor();
    const [folder] = /\/\S+\/set-aside\/\S+\/files/.exec(await dialog.innerText());
    await audit(page, 'returned-with-conflicts');
    expect([read(s.repo, 'a.js'), read(s.repo, 'b.js'), read(s.repo, 'c.js'), read(s.repo, 'logo.png')]).toEqual([
      'let a = 1;\n',
      'let b = 2;\n',
      expect.stringContaining('<<<<<<<'),
      '\0here',
    ]);
    expect(await s.git('log', '--format=%s')).toBe('Far\nStart\n');
    expect([read(folder, 'a.js'), read(folder, 'logo.png')]).toEqual(['let a = 2;\n', '\0there']);

    await page.keyboard.press('Enter');
    await region(page, 'Needs you')
      .getByText(/Conflicts in c\.js/)
      .waitFor();
    await button(rowOf(page, id), 'Show conflicts').click();
    await audit(page, 'conflicts-left');
    await button(page, 'Mark as resolved').click();
    await button(page, 'Overview').click();
    await region(page, 'Finished').getByText('home', { exact: true }).waitFor();
  });

  test.runIf(IS_THOROUGH)(
    'lists any number of files, draws only the rows in view, and returns from the last checkpoint',
    async () => {
      const s = await scene();
      const many = 'mkdir many; for n in $(seq 1000 2999); do echo $n > many/$n.txt; done';
      const { id } = await s.run([
        { shell: `${many}; seq 30000 | sed 's/.*/export const v& = &;/' > big.ts` },
        { say: 'Done.' },
      ]);
      await s.untilDone(id);
      const { page } = await openApp(s.laptop);
      await openSandbox(page, id, 'Changes');
      await page.getByText('2,001 files +32,000').waitFor();
      const diff = region(page, 'Diff');
      await diff.getByText('export const v1 = 1;').waitFor();
      await diff.press('End');
      await diff.getByText('export const v30000 = 30000;').waitFor();
      expect(await diff.locator('.diff-row').count()).toBeLessThan(150);
      await page.getByRole('listbox').press('End');
      await diff.getByText('2999').waitFor();
      await page.getByLabel('Filter the files').fill('2500');
      await diff.getByText('2500').waitFor();

      s.host.mode = 'down';
      s.host.cutLinks();
      const dialog = page.getByRole('dialog');
      await button(page.getByRole('main'), 'Bring back').click();
      await dialog.getByRole('alert').waitFor();
      await audit(page, 'return-unreachable');
      await pressByKeyboard(button(dialog, 'Use the last checkpoint'));
      await dialog.getByText('changed 2,001 files').waitFor();
      await audit(page, 'return-offline');
      await pressByKeyboard(button(dialog, 'Bring back'));
      await until('the files are here', () => has(s.repo, 'many/2999.txt') && has(s.repo, 'big.ts'));
      await button(dialog, 'Done').waitFor();
    },
  );

  test.runIf(IS_THOROUGH)(
    'work that is kept as a branch on purpose is no warning, and a terminal that doesn’t open says so',
    async () => {
      const s = await scene();
      const { id } = await s.run([{ shell: 'echo far > far.txt' }, { say: 'Done.' }]);
      await s.untilDone(id);
      writeFiles(s.repo, { 'mine.txt': 'mine\n' });
      const { page } = await openApp(s.laptop);
      const dialog = page.getByRole('dialog');
      await button(rowOf(page, id), 'Bring back').click();
      await dialog.getByLabel('Keep aside').check();
      await button(dialog, 'Bring back').click();
      await button(dialog, 'Reopen in a terminal').click();
      await dialog.getByRole('alert').getByText('terminal').first().waitFor();
      await button(dialog, 'Done').click();
      await region(page, 'Finished').getByText('kept aside').waitFor();
      await gone(rowOf(page, id).locator('.attention').first());
      expect(await region(page, 'Needs you').count()).toBe(0);
    },
  );
});
