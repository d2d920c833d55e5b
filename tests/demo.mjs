// `npm run demo`: a whole handoff and return, with the real Claude Code on a scripted model, inside the lab.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, writeFiles } from './lab/laptop.mjs';
import { until } from './lab/processes.mjs';
import { makeWorld } from './lab/world.mjs';

const heading = (text) => console.log(`\n\x1b[1m━━ ${text}\x1b[0m`);

heading('Setting up a scratch laptop, an SSH server and a scripted model');
const { laptop, model, close } = await makeWorld();
const repo = await laptop.makeRepo('shop', {
  'cart.js': 'exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n',
  '.gitignore': '.env\n',
});
writeFiles(repo, { '.env': 'PAYMENT_KEY=stays-on-the-laptop\n', 'TODO.md': '- [ ] Count quantities in the total\n' });

async function show(name, ...args) {
  console.log(`$ ${name} ${args.join(' ')}`);
  const command = name === 'lidhop' ? ['node', [CLI, ...args]] : [name, args];
  const [code] = await once(
    spawn(...command, { cwd: repo, env: { ...laptop.env, GIT_PAGER: 'cat' }, stdio: ['ignore', 1, 1] }),
    'exit',
  );
  if (code !== 0) process.exit(code ?? 1);
}

const test = `require('assert').equal(require('./cart').total([{ price: 3, quantity: 2 }]), 6);`;
model.scripts.default = [
  { shell: `echo "${test}" > cart.test.js; sleep 100` },
  { shell: `sed -i 's/item.price/item.price * item.quantity/' cart.js` },
  { shell: 'node cart.test.js && echo "The test passes on $(uname -n)."; sleep 2' },
  { shell: `sed -i 's/\\[ \\]/[x]/' TODO.md` },
  { say: 'The total now counts quantities, and has a test.' },
];

heading('Claude Code starts a task on the laptop');
laptop.startAgent('claude', repo, 'Make the cart total count quantities.');
await until('the agent is in mid-task', () => existsSync(join(repo, 'cart.test.js')));
await show('git', 'status', '--short');

heading('In the middle of a command, it is handed off over SSH');
await show('lidhop', 'handoff', '--yes');
heading('It carries on in the sandbox');
await show('lidhop', 'logs', '--follow');
heading('The work and the conversation come home');
await show('lidhop', 'back');
await show('git', 'diff');
await show('git', 'status', '--short');
await close();
