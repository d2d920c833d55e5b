import { launchApp } from '../lab/app.mjs';
import { treeOf } from '../lab/host.mjs';
import { until } from '../lab/processes.mjs';
import { megabytesOf } from './memory.mjs';

const ROUNDS = 4;

const watchForStalls = (page) =>
  page.evaluate(() => {
    let last = performance.now();
    globalThis.longestStall = 0;
    setInterval(() => {
      const now = performance.now();
      globalThis.longestStall = Math.max(globalThis.longestStall, now - last);
      last = now;
    }, 10);
  });

/** Opens a new file of 30,000 lines of TypeScript in the Changes tab, and goes to its end. */
export async function largeDiff({ laptop, host, model, json, report }) {
  const name = 'A diff of 30,000 lines';
  if (!process.env.LAB_ELECTRON) return report(name, 'not run, for want of Electron');
  host.link = undefined;
  model.scripts.default = [
    { shell: `seq 30000 | sed 's/.*/export const v& = sum(&, "a");/' > big.ts` },
    { say: 'Done.' },
  ];
  await json(['run', 'claude', '--prompt', 'Go.', '--yes']);
  await json(['wait']);
  const app = await launchApp(laptop);
  const { page } = app;
  await app.clickInTray('^shop: ', 'Open terminal');
  await page.getByRole('tab', { name: 'Timeline' }).click();
  await page.getByText('+30,000').waitFor();
  await watchForStalls(page);
  const diff = page.getByRole('region', { name: 'Diff' });
  const start = performance.now();
  await page.getByRole('tab', { name: 'Changes' }).click();
  await diff.getByText('v1 =').waitFor();
  const shownMs = performance.now() - start;
  await diff.press('End');
  await diff.getByText('v30000 =').waitFor();
  const stall = await page.evaluate(() => globalThis.longestStall);
  report(name, `shown after ${shownMs.toFixed(0)} ms; longest stall ${stall.toFixed(0)} ms`);
  await app.close();
}

/** Prints 100 MB in the app's shell, again and again, on loopback. */
export async function windowFlood({ laptop, host, model, json, report }) {
  if (!process.env.LAB_ELECTRON) return report('100 MB in the window', 'not run, for want of Electron');
  host.link = undefined;
  model.scripts.default = [{ say: 'Done.' }];
  await json(['run', 'claude', '--prompt', 'Go.', '--yes']);
  const app = await launchApp(laptop);
  const { page } = app;
  const shows = (text) =>
    until(text, async () => (await page.locator('.xterm-rows').innerText()).includes(text), 600_000);
  await app.clickInTray('^shop: ', 'Open terminal');
  await page.getByRole('tab', { name: 'Shell' }).click();
  await shows('shop');
  await watchForStalls(page);
  const memory = [];
  for (let round = 1; round <= ROUNDS; round++) {
    await page.keyboard.type(`yes $(seq -s "" 50) | head -c 100000000; echo round-$((${round}))\n`);
    await shows(`round-${round}`);
    memory.push(treeOf(app.child.pid).reduce((sum, pid) => sum + megabytesOf(pid, 'RssAnon'), 0));
  }
  const stall = await page.evaluate(() => globalThis.longestStall);
  report(
    `100 MB in the window, ${ROUNDS} times`,
    `longest stall ${stall.toFixed(0)} ms; the app’s private memory after each ${memory.join(', ')} MB`,
  );
  await app.close();
}
