import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, writeFiles } from '../lab/laptop.mjs';
import { until } from '../lab/processes.mjs';
import { median, timed } from './repos.mjs';

const SAMPLES = 31;

function timeProgram(program, args, options) {
  return median(
    Array.from({ length: SAMPLES }, () => {
      const began = performance.now();
      if (spawnSync(program, args, options).status !== 0) throw new Error(`${program} failed.`);
      return performance.now() - began;
    }),
  );
}

export async function startUp({ laptop: { env }, report }) {
  const node = timeProgram('node', ['-e', '0'], { env });
  const ours = timeProgram('node', [CLI, '--version'], { env });
  report('lidhop --version', `${ours.toFixed(0)} ms; node -e 0 ${node.toFixed(0)} ms; ${(ours / node).toFixed(2)}×`);
}

export async function hook({ laptop, json, report }) {
  await json(['auto', 'on', '--yes']);
  const { command } = JSON.parse(readFileSync(join(laptop.home, '.claude/settings.json'), 'utf8')).hooks.PreToolUse[0]
    .hooks[0];
  const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  for (let number = 0; number < 5; number++)
    writeFiles(laptop.dataFolder, { [`sandboxes/s${number}/claim.v1`]: `session-${number} 1 ${boot} 99999999999\n` });
  const input = JSON.stringify({ session_id: 'session-4', tool_input: { content: 'x'.repeat(20_000) } });
  report(
    'The fence, for one tool call',
    `${timeProgram('sh', ['-c', command], { env: laptop.env, input }).toFixed(1)} ms`,
  );
}

export async function echo({ laptop, model, repo, json, report }) {
  model.scripts.default = [{ say: 'Done.' }];
  await json(['run', 'claude', '--prompt', 'Go.', '--yes']);
  const terminal = spawn('script', ['-qfc', `node ${CLI} attach --shell`, '/dev/null'], { cwd: repo, env: laptop.env });
  let shown = '';
  terminal.stdout.on('data', (chunk) => (shown += chunk));
  await until('the shell is there', () => shown.includes('shop'));
  await sleep(3000);
  const figures = [];
  for (let key = 0; key < SAMPLES; key++) {
    figures.push(
      await timed(() => {
        terminal.stdin.write('x');
        return once(terminal.stdout, 'data');
      }),
    );
    await sleep(100);
  }
  terminal.kill();
  report('Key press to echo', `${median(figures).toFixed(0)} ms`);
}
