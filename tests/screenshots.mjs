// `npm run screenshots`: the pictures in docs/images/, from the real app with real agents and the scripted model.
import { join } from 'node:path';
import { root } from '../build/setup.mjs';
import { launchApp } from './lab/app.mjs';
import { writeFiles } from './lab/laptop.mjs';
import { startLogind } from './lab/logind.mjs';
import { until } from './lab/processes.mjs';
import { makeWorld } from './lab/world.mjs';

const { laptop, model, close } = await makeWorld({ hostSettings: { usdPerHour: 0.14 } });
const never = new Promise(() => undefined);
const usage = { input: 42_000, output: 900 };
const test = (name) => `require('node:test')('${name}', () => require('./cart').total([]));\n`;
model.scripts = {
  default: [
    { shell: 'git status --short', usage },
    { shell: 'sed -i "s/item.price/item.price * item.count/" cart.js && git diff --color cart.js', usage },
    { shell: 'node --test --test-reporter=spec | head -4', usage },
    { say: '', hold: never },
  ],
  docs: [{ shell: 'echo "# Orders" > orders.md', usage }, { say: 'Every orders endpoint is documented now.' }],
  local: [{ shell: 'ls' }, { say: '', hold: never }],
};

const shop = await laptop.makeRepo('shop', {
  'cart.js': 'exports.total = (items) =>\n  items.reduce((sum, item) => sum + item.price, 0);\n',
  'cart.test.js': test('an empty cart costs nothing'),
});
writeFiles(shop, { 'count.test.js': test('the total counts each item') });
await laptop.git(shop, 'switch', '-qc', 'fix-totals');
const api = await laptop.makeRepo('api');
const site = await laptop.makeRepo('site');
await laptop.json(site, ['auto', 'on', '--yes']);
await laptop.json(api, ['run', 'codex', '--yes', '--prompt', 'Document the orders API. script:docs']);
await laptop.json(shop, ['run', 'claude', '--yes', '--prompt', 'The cart ignores quantities. Fix it.']);
laptop.startAgent('claude', site, 'script:local');

const logind = await startLogind(laptop);
const app = await launchApp(laptop);
const { page } = app;
const shoot = async (name, colorScheme) => {
  await page.emulateMedia({ colorScheme });
  await page.screenshot({ path: join(root, 'docs', 'images', `${name}.png`) });
};
await app.trayShows('^Safe to close the lid');
await until('the agent has taken its steps', () => model.requests.some(({ index }) => index === 3));
await page.getByText('Every orders endpoint').first().waitFor();
await shoot('overview', 'light');
await page.getByRole('button', { name: 'shop', exact: true }).click();
await page.locator('.xterm-rows').getByText('counts each item').waitFor();
await shoot('terminal', 'dark');
await app.close();
await logind.close();
await close();
process.exit();
