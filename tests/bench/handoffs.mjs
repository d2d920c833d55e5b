import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../lab/processes.mjs';
import { median, timed } from './repos.mjs';

const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

/** What users would do instead. Each starts with no connection, and shares one between its steps. */
function rivalsFor({ laptop, host, model, transcript }, sessionId) {
  const ssh = `ssh -F /dev/null -i ${laptop.identity} -o UserKnownHostsFile=${laptop.home}/.ssh/known_hosts -p ${host.port} -o ControlMaster=auto -o ControlPersist=60 -o ControlPath=${laptop.env.TMPDIR}/ssh`;
  const at = 'lab@127.0.0.1';
  const copyTranscript = (name) =>
    `rsync -az --mkpath -e "${ssh}" ${transcript()} ${at}:${host.home}/${name}-claude/projects/p/`;
  const startAgent = (name, first = 'true') =>
    `${ssh} ${at} "cd ${host.home}/${name} && ${first} && CLAUDE_CONFIG_DIR=${host.home}/${name}-claude ANTHROPIC_BASE_URL=${model.url} ANTHROPIC_API_KEY=sk-ant-dummy CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude -p --resume ${sessionId} --dangerously-skip-permissions 'Carry on.' </dev/null"`;
  const snapshot =
    'cp .git/index .git/snapshot; commit=$(export GIT_INDEX_FILE=.git/snapshot; git add -A; git commit-tree -p HEAD -m Snapshot $(git write-tree))';
  const push = `${snapshot}; GIT_SSH_COMMAND="${ssh}" git push -qf --receive-pack="git init -q ${host.home}/push; git receive-pack" ${at}:${host.home}/push $commit:refs/heads/snapshot`;
  return {
    ssh,
    push,
    hangUp: `${ssh} -O exit ${at} 2>/dev/null || true`,
    rsyncBack: `rsync -az -e "${ssh}" ${at}:${host.home}/rsync/ ./; rsync -az -e "${ssh}" ${at}:${host.home}/rsync-claude/projects/p/ ${laptop.env.TMPDIR}/back/`,
    handoffs: {
      rsync: [`rsync -az -e "${ssh}" ./ ${at}:${host.home}/rsync/`, copyTranscript('rsync'), startAgent('rsync')],
      'git push': [push, copyTranscript('push'), startAgent('push', 'git checkout -qf --detach snapshot')],
      tar: [
        `tar czf - . | ${ssh} ${at} "mkdir -p ${host.home}/tar; tar xzf - -C ${host.home}/tar"`,
        copyTranscript('tar'),
        startAgent('tar'),
      ],
    },
  };
}

/** `git push` of ten edits on a connection that is open. */
export async function pushOnOpenConnection(bench) {
  const { push, hangUp } = rivalsFor(bench);
  await bench.laptop.sh(bench.repo, push);
  const ms = await bench.repeat(() => {
    bench.edit(10);
    return timed(() => bench.laptop.sh(bench.repo, push));
  });
  await bench.laptop.sh(bench.repo, hangUp);
  return ms;
}

export async function handoffs(bench) {
  const { laptop, host, model, repo, json, report, edit } = bench;
  const rivals = rivalsFor(bench, await bench.finishSession());
  const sh = (script) => laptop.sh(repo, script);
  async function toFirstRequest(work) {
    await sh(rivals.hangUp);
    // A warden that has just stopped would save Lidhop a start.
    await sleep(2500);
    const began = performance.now();
    const asked = model.requests.length;
    await work();
    return (await until('the agent has asked the model', () => model.requests[asked])).at - began;
  }
  const byRival = (name) => toFirstRequest(() => sh(rivals.handoffs[name].join('\n')));
  const byLidhop = () => toFirstRequest(() => json(['handoff', '--yes']));
  const updaters = bench.isAlone ? [] : ['rsync', 'git push'];
  const compare = (ours, theirs) => {
    if (bench.isAlone) return seconds(ours);
    const [name, best] = Object.entries(theirs).sort((a, b) => a[1] - b[1])[0];
    const all = Object.entries(theirs).map(([rival, ms]) => `${rival} ${seconds(ms)}`);
    return `${seconds(ours)}; ${all.join(', ')}; ${ours < best ? `${(best / ours).toFixed(2)}× faster than` : `${(ours / best).toFixed(2)}× the time of`} ${name}`;
  };

  edit(10);
  const first = {};
  for (const name of bench.isAlone ? [] : Object.keys(rivals.handoffs)) first[name] = await byRival(name);
  report('First handoff', compare(await byLidhop(), first));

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
    for (const name of updaters) await sh(rivals.handoffs[name].join('\n'));
    await json(['handoff', '--yes'])
      .then(() => json(['wait']))
      .then(() => json(['back']));
    edit(10);
    for (const name of updaters) figures[name].push(await byRival(name));
    figures.later.push(await byLidhop());
  }
  report(
    'Later handoff',
    compare(median(figures.later), { rsync: median(figures.rsync), 'git push': median(figures['git push']) }),
  );
  report('Return of 100 files', compare(median(figures.back), { rsync: median(figures.rsyncBack) }));
  await sh(rivals.hangUp);
}
