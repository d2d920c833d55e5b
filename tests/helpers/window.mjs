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

/** The page's text without its terminals, diffs and commands to copy. */
function lidhopsOwnText() {
  const copy = globalThis.document.body.cloneNode(true);
  for (const quoted of copy.querySelectorAll('.xterm, .diff, pre, .question-text, .timeline, .sandbox .row-text'))
    quoted.remove();
  return copy.textContent;
}

/**
 * Runs axe on the window, in light and dark, and checks that it shows no command-line flag or ISO time. The thorough run
 * also leaves a screenshot of each scheme for a person to look at.
 */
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
  expect(await page.evaluate(lidhopsOwnText), name).not.toMatch(/(^|[\s(])--[a-z]|\d{4}-\d\d-\d\dT\d\d:/m);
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

export const region = (page, name) => page.getByRole('region', { name, exact: true });

/** A sandbox's row in the overview. */
export const rowOf = (page, id) => page.getByRole('listitem', { name: new RegExp(` ${id}$`) });

export async function openSandbox(page, id, tab) {
  await button(page, 'Overview').click();
  await rowOf(page, id).getByRole('button').first().click();
  if (tab) await page.getByRole('tab', { name: tab }).click();
}

export const gone = (locator) => locator.waitFor({ state: 'detached' });

export const isFocused = (locator) => locator.evaluate((element) => element === globalThis.document.activeElement);

/** Presses Tab until the element has the focus, which shows that the keyboard reaches it. */
export async function tabTo(locator) {
  await locator.waitFor();
  for (let presses = 0; !(await isFocused(locator)); presses++) {
    if (presses > 150) throw new Error(`Tab never reaches ${locator}`);
    await locator.page().keyboard.press('Tab');
  }
}

export async function pressByKeyboard(locator) {
  await until(`${locator} is enabled`, () => locator.isEnabled());
  await tabTo(locator);
  await locator.page().keyboard.press('Enter');
}

export async function resizeWindow({ electron, page }, width, height) {
  await electron.evaluate(
    ({ BrowserWindow }, size) => BrowserWindow.getAllWindows()[0].setContentSize(...size),
    [width, height],
  );
  await page.waitForFunction((wanted) => globalThis.innerWidth === wanted, width);
}
