import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { commandLineOf, treeOf } from '../lab/host.mjs';
import { CLI, writeFiles } from '../lab/laptop.mjs';
import { until } from '../lab/processes.mjs';
import { median, timed } from './repos.mjs';

const SAMPLES = 31;

export function megabytesOf(pid, field = 'VmRSS') {
  try {
    return Math.round(
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024,
    );
  } catch {
    return 0;
  }
}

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

const hostProcesses = (host, id) => ({
  warden: host.wardenOf(id),
  keeper: treeOf(host.wardenOf(id)).find((pid) => commandLineOf(pid).startsWith('lidhop-keeper')),
});

export async function hugeTranscript(bench) {
  const { host, laptop, repo, json, report } = bench;
  host.link = undefined;
  await bench.finishSession(600);
  const measure = async (...args) => {
    const { child, done } = laptop.start('node', [CLI, ...args], { cwd: repo });
    let peak = 0;
    const sampler = setInterval(() => (peak = Math.max(peak, megabytesOf(child.pid, 'VmHWM'))), 50);
    const ms = await timed(async () => {
      if ((await done).code !== 0) throw new Error((await done).stderr);
    });
    clearInterval(sampler);
    return `${(ms / 1000).toFixed(1)} s, the CLI peaking at ${peak} MB`;
  };
  const out = await measure('handoff', '--yes');
  const { id } = await json(['wait']);
  const peaks = Object.entries(hostProcesses(host, id)).map(
    ([name, pid]) => `the ${name} at ${megabytesOf(pid, 'VmHWM')} MB`,
  );
  report('A 600 MB transcript, on loopback', `handoff ${out}, ${peaks.join(', ')}; return ${await measure('back')}`);
}

/** An agent that takes a step every two seconds, and a shell that prints all the while, both being watched. */
export async function soak({ laptop, host, model, repo, json, report, soak: duration }) {
  const [, count, unit] = /^(\d+)([mh])$/.exec(duration);
  const minutes = count * (unit === 'h' ? 60 : 1);
  model.scripts.default = Array(minutes * 30).fill({ shell: 'sleep 2; date | tee now.txt; seq 100' });
  const { id } = await json(['run', 'codex', '--prompt', 'Go.', '--yes', '--deadline', '24h', '--budget', 'none']);
  const logs = spawn('node', [CLI, 'logs', '-f'], { cwd: repo, env: laptop.env, stdio: 'ignore' });
  const shell = spawn('script', ['-qfc', `node ${CLI} attach --shell`, '/dev/null'], {
    cwd: repo,
    env: laptop.env,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  await sleep(5000);
  shell.stdin.write('while sleep 0.2; do seq 1000; done\r');
  const processes = hostProcesses(host, id);
  const samples = [];
  for (let part = 0; part < 6; part++) {
    for (let second = 0; second < minutes * 10; second++) {
      await sleep(1000);
      model.requests.length = 0;
    }
    samples.push(Object.values(processes).map((pid) => megabytesOf(pid)));
  }
  [logs, shell].forEach((child) => child.kill());
  report(
    `Memory at each sixth of ${duration} of output`,
    `warden ${samples.map(([warden]) => warden).join(', ')} MB; keeper ${samples.map(([, keeper]) => keeper).join(', ')} MB (agent ${host.stateOf(id).agentState})`,
  );
}
