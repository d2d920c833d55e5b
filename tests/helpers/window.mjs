import { createRequire } from 'node:module';
import { expect, onTestFinished } from 'vitest';
import { root } from '../../build/setup.mjs';
import { launchApp } from '../lab/app.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { read, until } from './index.mjs';

const AXE = read(createRequire(import.meta.url).resolve('axe-core/axe.min.js'));

export async function openApp(laptop, options) {
  const app = await launchApp(laptop, options);
  onTestFinished(async ({ task }) => {
    if (task.result.state === 'fail')
      await app.electron
        .windows()[0]
        ?.screenshot({ path: `${root}/.cache/screenshots/failed-${task.id}.png` })
        .catch(() => undefined);
    await app.close();
  });
  return app;
}

/** Only colours differ between the two schemes, so axe's other rules need to run in just one. */
const RULES_BY_SCHEME = { dark: { runOnly: ['color-contrast', 'link-in-text-block'] }, light: {} };

/** Runs axe on the window, in light and dark. The thorough run also leaves a screenshot of each for a person to look at. */
export async function audit(page, name) {
  if (!(await page.evaluate(() => 'axe' in globalThis))) await page.evaluate(AXE);
  for (const [colorScheme, rules] of Object.entries(RULES_BY_SCHEME)) {
    await page.emulateMedia({ colorScheme });
    if (IS_THOROUGH) await page.screenshot({ path: `${root}/.cache/screenshots/${name}-${colorScheme}.png` });
    const { violations } = await page.evaluate((options) => globalThis.axe.run(options), {
      ...rules,
      resultTypes: ['violations'],
    });
    expect(
      violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
    ).toEqual([]);
  }
}

export const button = (place, name) => place.getByRole('button', { name, exact: true });

export const screenText = async (page) => (await page.locator('.xterm-rows').innerText()).replaceAll('\u00a0', ' ');

export const screenShows = (page, pattern) =>
  until(`the pane shows ${pattern}`, async () => (await screenText(page)).match(pattern)).catch(async (error) => {
    throw new Error(`${error.message}\n${await screenText(page)}`);
  });

export async function typeLine(page, text) {
  await page.locator('.xterm-helper-textarea').focus();
  await page.keyboard.type(text);
  await page.keyboard.press('Enter');
}
