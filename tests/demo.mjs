// `npm run demo`: one commute, with Claude Code's real UI on a scripted model, inside the lab.
import { setTimeout as sleep } from 'node:timers/promises';
import { freezeLaptop, openShell, UNATTENDED } from './lab/desk.mjs';
import { CLI, writeFiles } from './lab/laptop.mjs';
import { until } from './lab/processes.mjs';
import { makeWorld } from './lab/world.mjs';

const heading = (text) => console.log(`\n\x1b[1m━━ ${text}\x1b[0m`);

function gate() {
  let open;
  return { hold: new Promise((resolve) => (open = resolve)), open };
}

heading('Setting up a scratch laptop, an SSH server and a scripted model');
const { laptop, host, model, close } = await makeWorld();
const repo = await laptop.makeRepo('shop', {
  'cart.js': 'exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n',
  '.gitignore': '.env\n',
});
writeFiles(repo, { '.env': 'PAYMENT_KEY=stays-on-the-laptop\n' });
// The usual lease is three minutes.
writeFiles(laptop.dataFolder, { 'settings.json': JSON.stringify({ lease: '8s' }) });
await laptop.json(repo, ['auto', 'on', '--yes']);
laptop.start('node', [CLI, 'guard']);
console.log('`lidhop auto on` has been run in the repo, and ~/.bashrc has `eval "$(lidhop shell-init bash)"`.');

const [fix, summary] = [gate(), gate()];
const test = `require('assert').equal(require('./cart').total([{ price: 3, quantity: 2 }]), 6);`;
model.scripts.default = [
  { shell: `echo "${test}" > cart.test.js` },
  { shell: `sed -i 's/item.price/item.price * item.quantity/' cart.js`, hold: fix.hold },
  { shell: 'node cart.test.js && echo "The test passes."' },
  { shell: 'git add -A && git commit -qm "Count quantities in the total" && echo Committed.' },
  { say: 'The total now counts quantities, and has a test.', hold: summary.hold },
  { say: 'It adds up price times quantity for each item.' },
];

const terminal = await openShell(laptop, repo, { size: { columns: 100, rows: 30 } });
async function showTerminal() {
  const lines = (await terminal.visible('-e'))
    .trimEnd()
    .replace(/\n{3,}/g, '\n\n')
    .split('\n');
  console.log(lines.map((line) => `\x1b[0m│ ${line}\x1b[0m`).join('\n'));
}
const sandbox = () => host.sandboxIds().map(host.stateOf)[0];

heading('You type `claude`, and give it a task');
await terminal.enter(UNATTENDED.claude.command);
await terminal.untilAgentIsOpen('claude');
await terminal.enter('Make the cart total count quantities.');
await until('the first step is taken', () => model.requests.some(({ index }) => index === 1));
await until('it is safe to close the lid', async () => (await laptop.json(repo, ['auto', 'status'])).safeToClose);
// A moment for the first step to reach the server.
await sleep(2000);
await showTerminal();

heading('You shut the lid in mid-task. Every process of the laptop is frozen, and its network is gone');
const wake = await freezeLaptop(laptop, host);
await until('the server has taken over', () => sandbox().agentState === 'working');
console.log(`The server has stopped hearing from the laptop, and carries on in the sandbox ${sandbox().spec.id}.`);
fix.open();

heading('You open the lid. The same terminal shows the agent at work on the server');
wake();
await terminal.shows('Committed.');
await showTerminal();

heading('It finishes. The work comes home, and Claude Code reopens by itself');
summary.open();
await terminal.untilAgentIsOpen('claude', 'and has a test.');
await terminal.enter('How does it work now?');
await terminal.shows('price times quantity');
await showTerminal();

heading('Its commit is on your branch');
console.log(`$ git log --oneline\n${await laptop.git(repo, 'log', '--oneline')}`);
await close();
