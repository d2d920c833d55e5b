import { setTimeout as sleep } from 'node:timers/promises';
import { CLI } from '../lab/laptop.mjs';
import { until } from '../lab/processes.mjs';
import { guarded } from './guard.mjs';
import { median, seconds, timed } from './repos.mjs';
import { rivalsFor } from './rivals.mjs';

const LONGEST_MS = 3_600_000;

/** The usual repo's figures, for the large one's to be compared with. */
const usual = {};

function compare(ours, theirs) {
  const rivals = Object.entries(theirs).filter(([, times]) => times.length > 0);
  const against = rivals.map(
    ([name, times]) => `${name} ${seconds(median(times))}, ratio ${(median(ours) / median(times)).toFixed(2)}`,
  );
  return [`${seconds(median(ours))} (${ours.map(seconds).join(', ')})`, ...against].join('; ');
}

async function withSession(bench) {
  const { laptop, model, repo } = bench;
  const rivals = rivalsFor(bench, await bench.finishSession());
  const sh = (script) => laptop.sh(repo, script);
  async function toFirstRequest(work) {
    await sh(rivals.hangUp);
    // A warden that has just stopped would save Lidhop a start.
    await sleep(2500);
    const began = performance.now();
    const asked = model.requests.length;
    await work(() => until('the agent has asked the model', () => model.requests[asked], LONGEST_MS));
    return (await until('the agent has asked the model', () => model.requests[asked])).at - began;
  }
  const runRival = (name) => sh(rivals.handoffs[name].join('\n'));
  return { rivals, sh, toFirstRequest, runRival, byRival: (name) => toFirstRequest(() => runRival(name)) };
}

/** Each run begins with nothing of the repo on the host, and no store on the laptop. */
export async function firstHandoff(bench) {
  const { laptop, host, repo, json, report } = bench;
  const { sh, toFirstRequest, byRival } = await withSession(bench);
  // As `lidhop host add` does, this uploads Lidhop's program.
  await json(['ls']);
  bench.edit(10);
  const ours = [];
  const tar = [];
  for (let run = 0; run < bench.runs; run++) {
    if (!bench.isAlone) tar.push(await byRival('tar of the tree'));
    const handOff = async (firstRequest) => {
      const { child, done } = laptop.start('node', [CLI, 'handoff', '--yes'], { cwd: repo });
      await Promise.race([firstRequest(), done]);
      // The history follows, and is not what is timed.
      await sleep(500);
      child.kill('SIGINT');
      await done;
    };
    ours.push(await toFirstRequest(handOff));
    await json(['rm', host.sandboxIds()[0], '--force']);
    const ofLaptop = ['stores', 'env-searches', 'used-variables'].map((name) => `${laptop.dataFolder}/${name}`);
    await sh(`rm -rf ${host.home}/tree* ${host.home}/.lidhop/packs ${ofLaptop.join(' ')}; sync`);
  }
  report('First handoff', compare(ours, { 'tar of the tree': tar }));
}

/** The link sets these rivals' times, so each runs once. */
export async function historyFirst(bench) {
  const { byRival } = await withSession(bench);
  bench.edit(10);
  for (const name of ['rsync', 'git push', 'tar'])
    bench.report(`First handoff by ${name}, with the history`, seconds(await byRival(name)));
}

export async function laterHandoffs(bench) {
  const { laptop, host, json, report, edit } = bench;
  const { rivals, sh, toFirstRequest, runRival, byRival } = await withSession(bench);
  const updaters = bench.isAlone ? [] : ['rsync', 'git push'];
  const updateRivals = async () => {
    for (const name of updaters) await runRival(name);
  };
  edit(10);
  await bench.onFastLink(() => updateRivals().then(() => json(['handoff', '--yes'])));

  const figures = { later: [], rsync: [], 'git push': [], back: [], rsyncBack: [] };
  for (let run = 0; run < bench.runs; run++) {
    const { id } = await json(['wait']);
    const changed = Array.from({ length: 100 }, (_, number) => bench.files[(number * 7 + run) % bench.files.length]);
    const change = `echo ${Buffer.from(changed.join('\n')).toString('base64')} | base64 -d | while read -r file || [ "$file" ]; do head -c 300 /dev/urandom | base64 >> "$file"; done`;
    await json(['exec', id, '--', 'sh', '-c', change]);
    figures.back.push(await timed(() => json(['back', '--yes'])));

    // rsync gets a copy to write into, so that it has the same hundred files to fetch.
    const copy = `${laptop.home}/rsync-copy`;
    if (!bench.isAlone) {
      await sh(
        `rsync -a --delete ${host.home}/rsync/ ${copy}/; rsync -a ${bench.transcript()} ${laptop.env.TMPDIR}/back/; cd ${host.home}/rsync; ${change}; ${rivals.hangUp}`,
      );
      figures.rsyncBack.push(await timed(() => laptop.sh(copy, rivals.rsyncBack)));
    }

    // Every tool's copy is brought up to date, so that each has only the ten edits to send.
    await bench.onFastLink(async () => {
      await updateRivals();
      for (const args of [['handoff', '--yes'], ['wait'], ['back']]) await json(args);
    });
    edit(10);
    for (const name of updaters) figures[name].push(await byRival(name));
    figures.later.push(await toFirstRequest(() => json(['handoff', '--yes'])));
  }
  const { later, back, rsyncBack, rsync } = figures;
  if (bench.kind === 'usual') Object.assign(usual, { later, back });
  const usualOf = (name) => ({ 'the usual repo': (bench.kind === 'large' && usual[name]) || [] });
  report('Later handoff', compare(later, { 'git push': figures['git push'], rsync, ...usualOf('later') }));
  report('Return of 100 files', compare(back, { rsync: rsyncBack, ...usualOf('back') }));
  await sh(rivals.hangUp);
}

/** By command, with the guard running and the session at work and protected. */
export async function protectedHandoff(bench) {
  const { model, json, edit, report } = bench;
  const guard = await guarded(bench);
  const figures = { ours: [], agent: [] };
  for (let run = 0; run < bench.runs; run++) {
    figures.agent.push(await guard.work());
    const acknowledged = guard.next('checkpoint acknowledged');
    edit(10);
    await acknowledged;
    const asked = model.requests.length;
    const began = performance.now();
    await json(['handoff', '--yes']);
    figures.ours.push((await until('the agent has asked the model', () => model.requests[asked])).at - began);
    await json(['back', '--yes']);
  }
  guard.close();
  const agent = median(figures.agent);
  const beyond = median(figures.ours) - agent;
  report(
    'Handoff of a protected repo',
    `${compare(figures.ours, {})}; the agent’s own start ${seconds(agent)}, plus ${seconds(beyond)}`,
  );
}

/** All that is sent for a new sandbox, the history included, once the host has seen the repo. */
export async function secondCheckout(bench) {
  const { laptop, host, model, repo, report } = bench;
  model.scripts.default = [{ say: 'Done.' }];
  async function send(root) {
    bench.edit(10, root);
    const before = host.link.bytes.up;
    const asked = model.requests.length;
    const began = performance.now();
    const { id } = await laptop.json(root, ['run', 'claude', '--prompt', 'Go.', '--yes']);
    const figures = { bytes: host.link.bytes.up - before, ms: model.requests[asked].at - began };
    await laptop.json(root, ['rm', id, '--force']);
    return figures;
  }
  const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(2)} MB`;
  await bench.json(['ls']);
  report('Sent for the first checkout', megabytes((await bench.onFastLink(() => send(repo))).bytes));
  for (const [name, command] of [
    ['worktree', 'git worktree add -q'],
    ['clone', 'git clone -q .'],
  ]) {
    const runs = [];
    for (let run = 0; run < bench.runs; run++) {
      const root = `${laptop.home}/${name}-${run}`;
      await laptop.sh(repo, `${command} ${root}`);
      bench.withoutSetup(root);
      runs.push(await send(root));
    }
    const started = seconds(median(runs.map(({ ms }) => ms)));
    report(
      `Sent for another ${name}`,
      `${megabytes(median(runs.map(({ bytes }) => bytes)))}, and the agent starts after ${started}`,
    );
  }
}
