import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { commandLineOf, treeOf } from '../lab/host.mjs';
import { CLI } from '../lab/laptop.mjs';
import { median, seconds, timed } from './repos.mjs';

export function megabytesOf(pid, field = 'VmRSS') {
  try {
    return Math.round(
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024,
    );
  } catch {
    return 0;
  }
}

const hostProcesses = (host, id) => ({
  warden: host.wardenOf(id),
  keeper: treeOf(host.wardenOf(id)).find((pid) => commandLineOf(pid).startsWith('lidhop-keeper')),
});

/** Runs a command, and gives the peak memory of it, of the keeper, and of the largest git that either started. */
async function withPeaks({ laptop, host, repo }, ...args) {
  const { child, done } = laptop.start('node', [CLI, ...args], { cwd: repo });
  const peaks = { command: 0, keeper: 0, git: 0 };
  const note = (name, pid) => (peaks[name] = Math.max(peaks[name], megabytesOf(pid, 'VmHWM')));
  const sampler = setInterval(() => {
    note('command', child.pid);
    for (const pid of [child.pid, ...host.sandboxIds().flatMap((id) => host.wardenOf(id) ?? [])].flatMap(treeOf)) {
      const name = /^(?:lidhop-(keeper)|(git)\b)/.exec(commandLineOf(pid));
      if (name) note(name[1] ?? name[2], pid);
    }
  }, 25);
  const ms = await timed(async () => {
    if ((await done).code !== 0) throw new Error((await done).stderr);
  }).finally(() => clearInterval(sampler));
  return { ms, ...peaks };
}

function describePeaks(runs) {
  const medianOf = (name) => median(runs.map((run) => run[name]));
  const peaks = ['command', 'keeper', 'git'].map((name) => `${name} ${medianOf(name)} MB`);
  return `${seconds(medianOf('ms'))}; ${peaks.join(', ')}`;
}

/** On loopback. Only the first handoff has a new sandbox. */
async function roundTrips(bench, title, change) {
  const { host, json, report } = bench;
  host.link = undefined;
  const handoffs = [];
  const returns = [];
  for (let run = 0; run < bench.runs; run++) {
    handoffs.push(await withPeaks(bench, 'handoff', '--yes'));
    const { id } = await json(['wait']);
    if (change) await json(['exec', id, '--', 'sh', '-c', change]);
    returns.push(await withPeaks(bench, 'back', '--yes'));
  }
  report(`${title}, first handoff`, describePeaks(handoffs.slice(0, 1)));
  if (handoffs.length > 1) report(`${title}, later handoff`, describePeaks(handoffs.slice(1)));
  report(`${title}, return`, describePeaks(returns));
}

export async function manyFiles(bench) {
  await bench.finishSession();
  const paths = bench.files.slice(0, 100).map((path) => `'${path}'`);
  await roundTrips(bench, 'Peak memory', `date | tee -a ${paths.join(' ')}`);
}

export async function hugeFile(bench) {
  await bench.finishSession();
  const write = 'head -c 500M /dev/urandom > huge.bin';
  await bench.laptop.sh(bench.repo, `${write}; git -c core.compression=0 add huge.bin; git commit -qm Huge`);
  await roundTrips(bench, 'A 500 MB file', 'head -c 1M /dev/urandom | dd of=huge.bin conv=notrunc');
}

export async function hugeTranscript(bench) {
  await bench.finishSession(600);
  await roundTrips({ ...bench, runs: 1 }, 'A 600 MB transcript');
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
