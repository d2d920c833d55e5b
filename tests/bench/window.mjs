import { launchApp } from '../lab/app.mjs';
import { treeOf } from '../lab/host.mjs';
import { until } from '../lab/processes.mjs';
import { megabytesOf } from './small.mjs';

const ROUNDS = 4;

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
  await page.evaluate(() => {
    let last = performance.now();
    globalThis.longestStall = 0;
    setInterval(() => {
      const now = performance.now();
      globalThis.longestStall = Math.max(globalThis.longestStall, now - last);
      last = now;
    }, 10);
  });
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
