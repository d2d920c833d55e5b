import { appendFileSync, chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { killGuard } from '../lab/host.mjs';
import { CLI, writeFiles } from '../lab/laptop.mjs';
import { startLogind } from '../lab/logind.mjs';
import { until } from '../lab/processes.mjs';
import { median, timed, transcriptRows } from './repos.mjs';
import { rivalsFor } from './rivals.mjs';

const NEVER = new Promise(() => undefined);
const milliseconds = (ms) => `${ms.toFixed(0)} ms`;

/** `git push` of ten edits on a connection that is open. */
async function pushOnOpenConnection(bench) {
  const { push, hangUp } = rivalsFor(bench);
  await bench.onFastLink(() => bench.laptop.sh(bench.repo, push));
  const ms = await bench.repeat(() => {
    bench.edit(10);
    return timed(() => bench.laptop.sh(bench.repo, push));
  });
  await bench.laptop.sh(bench.repo, hangUp);
  return ms;
}

/** A guard that prints its steps, and a way to give it a working session whose standby is armed and up to date. */
export async function guarded(bench) {
  const { laptop, host, model, repo, json } = bench;
  const sessionId = await bench.finishSession();
  await json(['auto', 'on', '--yes']);
  model.scripts.work = [{ say: 'Never said.', hold: NEVER }];
  const guard = laptop.start('node', ['--import', join(import.meta.dirname, 'trace.mjs'), CLI, 'guard']);
  const times = {};
  const waiting = {};
  guard.child.stdout.on('data', (chunk) => {
    for (const [step, at] of String(chunk)
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))) {
      times[step.replace('guard: ', '')] = at;
      waiting[step.replace('guard: ', '')]?.();
    }
  });
  const state = () =>
    host
      .sandboxIds()
      .filter((id) => existsSync(join(host.sandboxFolder(id), 'state.json')))
      .map(host.stateOf)[0];
  let agent;
  return {
    times,
    state,
    next: (step) => new Promise((resolve) => (waiting[step] = resolve)),
    /** Returns how long the agent took to its first request. */
    async work(id = sessionId) {
      const asked = model.requests.length;
      const began = performance.now();
      agent = laptop.start('claude', ['-p', '--resume', id, 'script:work'], { cwd: repo });
      const isReady = () => state()?.ownership.armed && Object.keys(state().cut).length === 0;
      await bench.onFastLink(() => until('the standby is armed, and has the history', isReady, 900_000));
      await sleep(3000);
      return model.requests[asked].at - began;
    },
    close: () => [guard, agent].forEach(({ child }) => killGuard(child)),
  };
}

export async function sleeping(bench) {
  const { laptop, json, edit, report } = bench;
  const logind = await startLogind(laptop);
  const guard = await guarded(bench);
  const { times } = guard;
  let sessionId;
  async function sleepOnce(edits) {
    await guard.work(sessionId);
    // The guard waits for a moment after each checkpoint, which leaves these edits seen but not sent.
    const acknowledged = guard.next('checkpoint acknowledged');
    edit(1);
    await acknowledged;
    const begun = times['checkpoint begun'];
    const paths = edit(edits);
    await sleep(110);
    const slept = guard.next('sleep acknowledged');
    await logind.emit('PrepareForSleep', true);
    await slept;
    const ms = times['sleep acknowledged'] - times['sleep announced'];
    const wasUnsent = times['checkpoint begun'] === begun;
    await until('the sandbox is at work', () => guard.state().agentState === 'working');
    const box = join(bench.host.sandboxFolder(guard.state().spec.id), 'box/repo');
    if (paths.some((path) => !readFileSync(join(box, path)).equals(readFileSync(join(bench.repo, path)))))
      throw new Error('The last edits did not arrive.');
    await logind.emit('PrepareForSleep', false);
    sessionId = (await json(['back', '--yes'])).resumeCommand.split(' ').at(-1);
    return wasUnsent ? ms : sleepOnce(edits);
  }
  const withEdits = await bench.repeat(() => sleepOnce(10));
  const without = await bench.repeat(() => sleepOnce(0));
  guard.close();
  logind.close();
  const push = await pushOnOpenConnection(bench);
  report(
    'Sleep to acknowledgement, ten files unsent',
    `${milliseconds(withEdits)}; git push ${milliseconds(push)}; ${(push / withEdits).toFixed(2)}× faster`,
  );
  report('Sleep to acknowledgement, nothing unsent', milliseconds(without));
}

export async function checkpoints(bench) {
  const { laptop, host, repo, edit, report } = bench;
  const guard = await guarded(bench);
  await guard.work();
  const snapshot = (parent = 'HEAD') =>
    laptop.sh(
      repo,
      `export GIT_INDEX_FILE=${laptop.env.TMPDIR}/index; git add -A; git commit-tree -p ${parent} -m Snapshot $(git write-tree) | tr -d '\\n'`,
    );
  const figures = { ms: [], ours: [], theirs: [] };
  let last = await snapshot();
  for (let run = 0; run < bench.runs * 3; run++) {
    // The guard waits after a checkpoint, so what follows this one travels together.
    const first = guard.next('checkpoint acknowledged');
    appendFileSync(bench.transcript(), transcriptRows(100));
    await first;
    const before = host.link.bytes.up;
    const rows = transcriptRows(10_000);
    const acknowledged = guard.next('checkpoint acknowledged');
    edit(10);
    appendFileSync(bench.transcript(), rows);
    await acknowledged;
    figures.ms.push(guard.times['checkpoint acknowledged'] - guard.times['checkpoint begun']);
    figures.ours.push(host.link.bytes.up - before);
    const next = await snapshot(last);
    const pack = await laptop.sh(
      repo,
      `printf '${next}\\n^${last}\\n' | git pack-objects --revs --thin --delta-base-offset --stdout -q | wc -c`,
    );
    figures.theirs.push(Number(pack) + gzipSync(rows).length);
    last = next;
    await sleep(1000);
  }
  const afterCommit = await bench.repeat(async () => {
    const edited = guard.next('checkpoint acknowledged');
    edit(10);
    await edited;
    await sleep(4000);
    // The guard waits after a checkpoint, so all that git does travels together.
    const first = guard.next('checkpoint acknowledged');
    appendFileSync(bench.transcript(), transcriptRows(100));
    await first;
    const acknowledged = guard.next('checkpoint acknowledged');
    await laptop.sh(repo, 'git -c gc.auto=0 commit -qam Work');
    await acknowledged;
    return guard.times['checkpoint acknowledged'] - guard.times['checkpoint begun'];
  });
  guard.close();
  const ours = median(figures.ours);
  const theirs = median(figures.theirs);
  report('Checkpoint of ten files, until the standby has applied it', milliseconds(median(figures.ms)));
  report('Checkpoint after a commit of ten files', milliseconds(afterCommit));
  report(
    'Bytes of the first on the wire',
    `${ours}; git’s thin pack and the gzipped rows ${theirs}; ${(ours / theirs).toFixed(2)}×`,
  );
}

/** From its start until the host has stored it outside the sandbox, between the steps of a working agent. */
export async function sandboxCheckpoints({ host, model, files, json, runs, report, onFastLink }) {
  const editing = (run) =>
    files
      .slice(run * 10, run * 10 + 10)
      .map((path) => `echo ${run} >> '${path}'`)
      .join('; ');
  const steps = Array.from({ length: runs + 1 }, (_, run) => [
    editing(run),
    'git -c gc.auto=0 commit -qam Work',
  ]).flat();
  const releases = [];
  model.scripts.default = [...steps, 'true'].map((shell) => ({
    shell,
    hold: new Promise((release) => releases.push(release)),
  }));
  const { id } = await onFastLink(() => json(['run', 'claude', '--prompt', 'Go.', '--yes']));
  const times = [];
  for (const release of releases.slice(0, -1)) {
    await sleep(4000);
    const before = host.stateOf(id).checkpoints.at(-1);
    release();
    while (host.stateOf(id).checkpoints.at(-1) === before) await sleep(2);
    times.push(Date.now() - host.stateOf(id).checkpointAt);
  }
  const medianOf = (parity) => milliseconds(median(times.slice(2).filter((_, step) => step % 2 === parity)));
  report('Checkpoint in a sandbox', `${medianOf(0)} after ten edits, ${medianOf(1)} after their commit`);
}

export async function storeGrowth(bench) {
  const { laptop, host, repo, edit, report } = bench;
  const guard = await guarded(bench);
  await guard.work();
  const places = [
    `${repo}/.git`,
    `${laptop.dataFolder}/stores`,
    `${host.sandboxFolder(guard.state().spec.id)}/box/keeper`,
  ];
  const sizes = async () =>
    (await laptop.sh(repo, `du -sb ${places.join(' ')} | cut -f1`)).trim().split('\n').map(Number);
  const samples = [await sizes()];
  for (let count = 1; count <= 500; count++) {
    const acknowledged = guard.next('checkpoint acknowledged');
    edit(1);
    appendFileSync(bench.transcript(), transcriptRows(2000));
    await acknowledged;
    if (count % 125 === 0) samples.push(await sizes());
  }
  guard.close();
  const course = (column) => samples.map((row) => (row[column] / 2 ** 20).toFixed(1)).join(', ');
  report(
    'After 0, 125, 250, 375 and 500 checkpoints',
    `.git grew by ${samples.at(-1)[0] - samples[0][0]} bytes; the laptop’s store ${course(1)} MB; the standby’s ${course(2)} MB`,
  );
}

export async function idleGuard({ laptop, host, model, runs, report }) {
  const logind = await startLogind(laptop);
  const bin = join(laptop.home, 'bin');
  const log = join(laptop.home, 'git.log');
  writeFiles(laptop.home, { 'bin/git': `#!/bin/sh\necho >> ${log}\nexec /usr/bin/git "$@"\n`, 'git.log': '' });
  chmodSync(join(bin, 'git'), 0o755);
  model.scripts.default = [{ say: 'Never said.', hold: NEVER }];
  const running = [laptop.start('node', [CLI, 'guard'], { env: { PATH: `${bin}:${laptop.env.PATH}` } })];
  for (let number = 0; number < 5; number++) {
    const repo = await laptop.makeRepo(`repo-${number}`);
    await laptop.json(repo, ['auto', 'on', '--yes']);
    running.push(laptop.startAgent(number % 2 ? 'codex' : 'claude', repo, 'Work.'));
  }
  const isArmed = (id) => existsSync(join(host.sandboxFolder(id), 'state.json')) && host.stateOf(id).ownership.armed;
  await until('five standbys are armed', () => host.sandboxIds().filter(isArmed).length === 5);
  await sleep(30_000);
  const reading = () => {
    const fields = readFileSync(`/proc/${running[0].child.pid}/stat`, 'utf8').split(' ');
    // Its own time, and that of the processes that it has waited for.
    return {
      ticks: fields.slice(13, 17).reduce((sum, ticks) => sum + Number(ticks), 0),
      gits: readFileSync(log).length,
    };
  };
  const minutes = [];
  for (let run = 0; run < runs; run++) {
    const before = reading();
    await sleep(60_000);
    const after = reading();
    minutes.push({ percent: (after.ticks - before.ticks) / 60, gits: after.gits - before.gits });
  }
  const medianOf = (name) => median(minutes.map((minute) => minute[name]));
  report(
    'The guard over a minute, with five armed repos',
    `${medianOf('percent').toFixed(2)}% of a core, ${medianOf('gits')} git processes`,
  );
  running.forEach(({ child }) => killGuard(child));
  logind.close();
}
