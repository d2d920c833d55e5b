// Draws the app's and the tray's icons into assets/. Run it, with Chromium on the PATH, after changing them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright';
import { findChromium, root } from './setup.mjs';

const assets = join(root, 'assets');

/** A laptop, with a mark on its screen that differs in shape as well as colour. */
const MOODS = {
  ready: ['#4a51d8', '<path d="M11.5 14.5l3 3 6-6.5"/>'],
  working: ['#4a51d8', '<path d="M16 18.5v-8M12 14l4-4 4 4"/>'],
  attention: ['#c23b2e', '<path d="M16 9.5v5.5M16 19v.1"/>'],
  unprotected: ['#b36a00', '<path d="M11 19l10-9.5"/>'],
};
const laptop = (colour, mark) =>
  `<g fill="none" stroke="${colour}" stroke-width="2.4" stroke-linecap="round" stroke-linejoin="round"><rect x="5.5" y="5.5" width="21" height="17" rx="3"/><path d="M2.5 27h27"/>${mark}</g>`;
const svg = (body) => `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">${body}</svg>`;

const browser = await chromium.launch({ executablePath: findChromium() });
const page = await browser.newPage();
async function draw(name, source, size, margin = 0) {
  await page.setViewportSize({ width: size, height: size });
  await page.setContent(`<style>body { margin: ${margin}px } svg { display: block }</style>${source}`);
  await page.screenshot({ path: join(assets, name), omitBackground: true });
}

await draw('icon.png', readFileSync(join(assets, 'icon.svg'), 'utf8'), 1024, 96);
for (const [mood, [colour, mark]] of Object.entries(MOODS)) {
  // macOS tints a template to suit its menu bar. Elsewhere the panel's colour is unknown, so the icon brings its own.
  const tile = `<rect width="32" height="32" rx="7" fill="${colour}"/><g transform="translate(2.4 2.4) scale(.85)">${laptop('#fff', mark)}</g>`;
  await draw(`tray/${mood}.png`, svg(tile), 32);
  await draw(`tray/${mood}Template.png`, svg(laptop('#000', mark)), 18);
  await draw(`tray/${mood}Template@2x.png`, svg(laptop('#000', mark)), 36);
}
await browser.close();
