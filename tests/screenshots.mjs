// `npm run screenshots`: the pictures in docs/images/, from the real app with real agents and the scripted model.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../build/setup.mjs';
import { launchApp } from './lab/app.mjs';
import { SAVED_KEYS, writeFiles } from './lab/laptop.mjs';
import { startLogind } from './lab/logind.mjs';
import { until } from './lab/processes.mjs';
import { makeWorld } from './lab/world.mjs';

const { laptop, host, model, close } = await makeWorld({ hostSettings: { usdPerHour: 0.14 } });
const never = new Promise(() => undefined);
let closeLid;
const lidClosed = new Promise((resolve) => (closeLid = resolve));
const usage = { input: 42_000, output: 900 };
const test = (name) => `require('node:test')('${name}', () => require('./cart').total([]));\n`;
const ask = (question, ...labels) => ({
  tool: 'AskUserQuestion',
  input: {
    questions: [
      {
        header: 'Choice',
        question,
        multiSelect: false,
        options: labels.map((label) => ({ label, description: label })),
      },
    ],
  },
});
const SUMMARY = `The cart now **counts quantities**, and all tests pass.

- \`total()\` multiplies each price by its count
- Totals are rounded once, at the end`;
const STEPS = {
  shop: [
    { shell: 'git status --short', usage },
    { ...ask('Round each line, or only the total?', 'Each line', 'The total'), hold: lidClosed },
    { shell: 'sed -i "s/item.price/item.price * item.count/" cart.js && git commit -qam "Count quantities"', usage },
    { say: SUMMARY, usage },
  ],
  docs: [{ shell: 'echo "# Orders" > orders.md', usage }, { say: 'Every orders endpoint is documented now.' }],
  search: [
    { shell: 'git status --short', usage },
    { shell: 'sed -i "s/item.price/Number(item.price)/" cart.js && git diff --color cart.js', usage },
    { shell: 'node --test --test-reporter=spec | head -4', usage },
    { say: '', hold: never },
  ],
  billing: [ask('Which tax table applies to old invoices?', 'The one of their date', 'The current one')],
  local: [{ shell: 'ls' }, { say: '', hold: never }],
};
// A prompt's marker would show in its title, so each agent is started while its steps are the default ones.
const take = (name) => (model.scripts.default = STEPS[name]);
const FILES = {
  'cart.js':
    '// Prices are in cents.\nexports.total = (items) =>\n  items.reduce((sum, item) => sum + item.price, 0);\n',
  'cart.test.js': test('an empty cart costs nothing'),
};

const logind = await startLogind(laptop);
const app = await launchApp(laptop);
const { page } = app;
const shoot = async (name, colorScheme) => {
  await page.emulateMedia({ colorScheme });
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(root, 'docs', 'images', `${name}.png`) });
};
const press = (name, place = page) => place.getByRole('button', { name, exact: true }).first().click();
const powerEvent = (name) => app.electron.evaluate(({ powerMonitor }, event) => powerMonitor.emit(event), name);

const shop = await laptop.makeRepo('shop', FILES);
writeFiles(shop, { 'count.test.js': test('the total counts each item') });
await laptop.json(shop, ['auto', 'on', '--yes']);
take('shop');
laptop.startAgent('claude', shop, 'The cart ignores quantities. Fix it.');
await until('the agent waits for its second step', () => model.requests.some(({ index }) => index === 1));
await app.trayShows('protected');
const [id] = host.sandboxIds();
await until('the standby has the files', () => existsSync(join(host.sandboxFolder(id), 'box/repo/count.test.js')));
const faults = [{ status: 529 }];
model.fault = ({ key, offersTools }) => (key === SAVED_KEYS.claude && offersTools ? faults.shift() : undefined);
await powerEvent('suspend');
await until('it has moved', () => host.stateOf(id).ownership.owner === 'sandbox');
await powerEvent('resume');
await app.trayShows('^While you were away');
closeLid();
await until('it asks', () => host.stateOf(id).agentState === 'waiting');
await laptop.json(shop, ['answer', 'The total']);
await page.getByText('1 commit').waitFor();
await page.getByText('shop finished').waitFor();
await shoot('morning', 'light');

writeFiles(shop, { 'cart.js': FILES['cart.js'].replace('item.price', '(item.salePrice ?? item.price)') });
await press('Bring back');
await page.getByText('item.salePrice').waitFor();
await page.getByText('item.count').waitFor();
await shoot('review', 'dark');
await press('Cancel');
await press('Dismiss this report');

for (const [name, agent, prompt, lastIndex] of [
  ['docs', 'codex', 'Document the orders API.', 1],
  ['billing', 'claude', 'Move the invoices to the new tax tables.', 0],
  ['search', 'claude', 'Accept prices that arrive as text.', 3],
]) {
  take(name);
  await laptop.json(await laptop.makeRepo(name, FILES), ['run', agent, '--yes', '--prompt', prompt]);
  await until('it has taken its steps', () =>
    model.requests.some(({ index, text }) => index === lastIndex && text.includes(prompt)),
  );
}
const site = await laptop.makeRepo('site');
await laptop.json(site, ['auto', 'on', '--yes']);
take('local');
laptop.startAgent('claude', site, 'Make the header work on a phone.');
await page.getByText('protected', { exact: true }).waitFor();
await page.getByRole('button', { name: /^Notices/ }).click();
await press('Mark all as read');
await press('Overview');
await shoot('overview', 'light');
await press('Accept prices that arrive as text.');
await page.locator('.xterm-rows').getByText('an empty cart').waitFor();
await shoot('terminal', 'dark');
await app.close();
await logind.close();
await close();
process.exit();
