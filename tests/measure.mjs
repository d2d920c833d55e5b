// `npm run measure`: the time and memory figures in docs/testing.md.
import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { makeWorld } from './lab/world.mjs';

const MEGABYTE = 2 ** 20;
const { laptop, host, model, close } = await makeWorld();

/** Samples the peak resident memory of Lidhop's processes, and of the git that they start. */
async function measure(what, work) {
  const peaks = {};
  const sample = (pid) => {
    try {
      const status = readFileSync(`/proc/${pid}/status`, 'utf8');
      const name = /^Name:\s+(?:lidhop-)?(git|gate|warden|keeper|node)$/m.exec(status)?.[1];
      if (name === 'node' && !readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('lidhop.cjs')) return;
      if (name) peaks[name] = Math.max(peaks[name] ?? 0, Math.round(Number(/VmHWM:\s+(\d+)/.exec(status)[1]) / 1024));
    } catch {
      // It has ended.
    }
  };
  const sampler = setInterval(() => readdirSync('/proc').filter(Number).forEach(sample), 50);
  const began = performance.now();
  await work();
  clearInterval(sampler);
  const { node: cli, ...others } = peaks;
  console.log(`${what}: ${((performance.now() - began) / 1000).toFixed(1)} s; peak MB`, { cli, ...others });
}

async function roundTrip(name, grow) {
  const repo = await laptop.makeRepo(name);
  model.scripts.default = [{ say: 'Ready.' }, { say: 'Done.' }];
  await laptop.startAgent('codex', repo, 'Get ready.').done;
  const { sessionId } = await laptop.json(repo, ['handoff', '--dry-run']);
  const sessions = join(laptop.home, '.codex/sessions');
  const transcript = join(
    sessions,
    readdirSync(sessions, { recursive: true }).find((path) => path.includes(sessionId)),
  );
  grow(transcript);
  const label = `a transcript of ${(statSync(transcript).size / MEGABYTE).toFixed(1)} MB`;
  await measure(`Handoff, ${label}`, () => laptop.json(repo, ['handoff', '--yes']));
  const { agentState } = await laptop.json(repo, ['wait']);
  await measure(`Return, ${label} (agent ${agentState})`, () => laptop.json(repo, ['back']));
  return repo;
}

const small = await roundTrip('small', () => undefined);
host.mode = 'silent';
await measure('ls with a silent host', () => laptop.json(small, ['ls']));
host.mode = 'up';

// Rows that the agent skips, and that compress about 4 to 1 as real ones do.
const row = (megabytes) =>
  `{"type":"padding","text":"${Array.from({ length: megabytes * 4096 }, () => randomBytes(48).toString('base64').repeat(4)).join('')}"}\n`;
await roundTrip('large', (transcript) => {
  const last = `${readFileSync(transcript, 'utf8').trimEnd().split('\n').at(-1)}\n`;
  for (const megabytes of [20, ...Array(580).fill(1)]) appendFileSync(transcript, row(megabytes));
  appendFileSync(transcript, last);
});
close();
