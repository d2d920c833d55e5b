import { readdirSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connectToSocket } from '../../electron/system/sockets';
import { Peer, socketPipe } from '../../electron/wire/peer';
import { AGENTS, CLI, has, read, scene, testUsually, until, writeFiles } from '../helpers/index.mjs';
import { audit, button, openApp, openSandbox } from '../helpers/window.mjs';
import { removeBusyFolder } from '../lab/files.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const STEPS = [
  { shell: 'echo early > early.txt; echo junk > ignored.txt; echo marker-$((6*7))' },
  { shell: 'touch waiting; sleep 300' },
  { shell: 'ls > listing.txt' },
  { say: 'Finished.' },
];

/** A sandbox in mid-task, whose first step the warden has stored. */
async function midTask(agent = 'claude', flags = []) {
  const s = await scene({
    files: { '.gitignore': 'ignored.txt\nsetup-ran\n', '.lidhop.json': '{ "setup": "touch setup-ran" }' },
  });
  const { id, sessionId } = await s.run(STEPS, flags, agent);
  await until('the agent is in its long command', () => has(s.host.sandboxFolder(id), 'box/repo/waiting'));
  const now = Date.now();
  await until('the warden has a checkpoint of that', () => s.host.stateOf(id).checkpointAt > now);
  return { ...s, id, sessionId };
}

describe.each(AGENTS)('%s', (agent) => {
  testUsually('codex', agent)(
    'is recovered with its conversation, from the warden’s checkpoint, after its sandbox is wiped',
    async () => {
      const s = await midTask(agent);
      removeBusyFolder(join(s.host.sandboxFolder(s.id), 'box'));
      // While the laptop can't take the checkpoint, the host must keep it.
      writeFiles(s.laptop.dataFolder, { 'settings.json': '{ "limits": { "megabytes": 0.001 } }' });
      expect((await s.error(['recover'])).code).toBe('too_large');
      expect(readdirSync(join(s.host.sandboxFolder(s.id), 'checkpoints'))).not.toEqual([]);
      writeFiles(s.laptop.dataFolder, { 'settings.json': '' });

      const lost = await s.json(['status']);
      expect(lost.state).toBe('lost');
      expect(await s.error(['send', '--prompt', 'Hello?'])).toMatchObject({
        code: 'sandbox_lost',
        hint: expect.stringContaining('recover'),
      });

      const recovered = await s.json(['recover']);
      expect(recovered).toMatchObject({
        id: s.id,
        sessionId: s.sessionId,
        state: 'running',
        warnings: [expect.stringContaining('did not survive')],
      });
      expect((await s.json(['wait'])).cost.tokensUsd).toBeCloseTo(lost.cost.tokensUsd * 2);
      expect(s.remoteRequests().at(-1).text).toMatch(/marker-42.*The sandbox was lost/s);
      await s.json(['back']);
      expect(read(s.repo, 'listing.txt')).toBe('early.txt\nlisting.txt\nsetup-ran\nwaiting\n');
      expect((await s.resumeHere(agent, s.sessionId)).text).toMatch(/marker-42.*Finished\./s);
    },
  );
});

test.runIf(IS_THOROUGH)('after a reboot the sandbox reads stopped, and resumes with its files', async () => {
  const s = await midTask();
  await s.host.restart();
  expect(await s.json(['status'])).toMatchObject({ state: 'stopped', agentState: 'interrupted', stopReason: null });
  await s.json(['resume']);
  expect((await s.json(['wait'])).summary).toBe('Finished.');
  await s.json(['back']);
  expect(read(s.repo, 'listing.txt')).toContain('ignored.txt');
});

test.runIf(IS_THOROUGH)('when the whole host is wiped, what `status` pulled is returned with its age', async () => {
  const s = await midTask();
  await s.json(['status']);
  await s.host.restart();
  rmSync(join(s.host.home, '.lidhop'), { recursive: true });
  expect((await s.json(['status'])).state).toBe('lost');
  expect((await s.error(['rm'])).code).toBe('work_not_home');

  expect((await s.json(['back'])).warnings).toEqual([
    expect.stringMatching(/last checkpoint is \w+ old.*did not survive/),
  ]);
  expect(read(s.repo, 'early.txt')).toBe('early\n');
  expect((await s.resumeHere('claude', s.sessionId)).text).toContain('marker-42');
});

test.runIf(IS_THOROUGH)(
  'a lost sandbox is recovered on another host, and one that is only unreachable is not',
  async () => {
    const s = await midTask();
    await s.laptop.addHost('spare', await s.newHost());
    expect((await s.error(['recover', '--host', 'spare'])).code).toBe('wrong_state');
    await s.json(['status']);
    s.host.mode = 'silent';
    expect(await s.json(['ls'])).toMatchObject([
      { state: 'unreachable', lastKnownState: 'running', agentState: 'working' },
    ]);
    s.host.mode = 'down';
    expect((await s.error(['recover', '--host', 'spare'])).code).toBe('host_unreachable');
    expect((await s.error(['back'])).hint).toContain('--offline');

    s.host.mode = 'up';
    await s.host.restart();
    rmSync(s.host.sandboxFolder(s.id), { recursive: true });
    expect((await s.json(['recover', '--host', 'spare'])).host).toBe('spare');
    await s.json(['wait']);
    await s.json(['back']);
    expect(read(s.repo, 'listing.txt')).toContain('early.txt');
  },
);

test.runIf(IS_THOROUGH)(
  'a handoff that died in mid-upload is settled at once, though its link is never closed',
  async () => {
    const s = await scene();
    await s.finishedSession('claude', [{ say: 'Done.' }]);
    const env = { HOLD_AT: 'handoff: going', HOLD_FILE: join(s.folder, 'held') };
    const hold = ['--import', join(import.meta.dirname, '../helpers/hold-at-step.mjs')];
    const dying = s.laptop.start('node', [...hold, CLI, 'handoff', '--yes'], { cwd: s.repo, env });
    await until('"go" is about to be sent', () => has(env.HOLD_FILE));
    dying.child.kill('SIGKILL');

    // What the warden is left with by a link that goes silent: a "go" whose pack never ends.
    const [id] = s.host.sandboxIds();
    const socket = await connectToSocket(join(s.host.sandboxFolder(id), 'warden.sock'));
    onTestFinished(() => socket.destroy());
    const warden = new Peer(socketPipe(socket), { lost: () => new Error('closed') });
    const { base, ownership } = await warden.call('status', { id });
    const params = { id, epoch: ownership.epoch, checkpoint: base, prompt: 'Go.', recovered: false };
    const going = warden.call('go', params, { input: new PassThrough() }).catch(({ code }) => code);
    expect([(await s.handOffAndWait()).summary, await going]).toEqual(['Done.', 'cancelled']);
  },
);

test.runIf(IS_THOROUGH).each(AGENTS)(
  '%s: a second computer lists, extends and brings back into its own clone; the first is told',
  async (agent) => {
    const s = await scene();
    writeFiles(s.repo, { 'uncommitted.txt': 'from the first\n' });
    const { id, sessionId, deadline } = await s.run(
      [{ shell: 'echo agent > agent.txt' }, { say: 'Finished.' }],
      [],
      agent,
    );
    const second = await s.newLaptop();
    await second.addHost('same', s.host);
    const clone = join(second.home, 'clone');
    await second.git(second.home, 'clone', '-q', s.repo, clone);

    const listed = () => second.json(second.home, ['ls']).then((list) => list.length > 0 && list);
    expect(await until('the host answers in time', listed)).toMatchObject([
      { id, host: 'same', startedBy: expect.any(String) },
    ]);
    expect(Date.parse((await second.json(clone, ['extend', id, '--by', '1h'])).deadline)).toBe(
      Date.parse(deadline) + 3_600_000,
    );
    expect((await second.lidhop(clone, ['logs', id, '-f'])).stdout).toContain('Finished.');
    expect((await second.lidhop(clone, ['exec', id, '--', 'cat', 'agent.txt'])).stdout).toBe('agent\n');
    expect((await second.error(await second.makeRepo('unrelated', { x: 'x' }), ['back', id])).code).toBe(
      'repo_missing',
    );
    await second.json(clone, ['back', id]);
    expect(await second.git(clone, 'status', '-s')).toBe('?? agent.txt\n?? uncommitted.txt\n');
    expect((await s.resumeHere(agent, sessionId, { on: second, cwd: clone })).text).toContain('Finished.');

    expect(await s.json(['status'])).toMatchObject({
      stopReason: 'returned',
      returnedTo: expect.any(String),
      work: 'away',
    });
    expect((await s.error(['run', agent, '--prompt', 'Again.', '--yes'])).code).toBe('already_handed_off');
    expect((await s.error(['back'])).code).toBe('needs_confirmation');
  },
);

test.runIf(IS_THOROUGH)(
  'damaged records are set aside and rebuilt from the host, even without the store, and a damaged pack there is replaced',
  async () => {
    const s = await midTask();
    writeFiles(join(s.laptop.dataFolder, 'sandboxes', s.id), {
      'record.json': '{"version": 1, "id',
      'seen.json': '\0\0\0',
    });
    rmSync(join(s.laptop.dataFolder, 'stores'), { recursive: true });
    expect((await s.error(['run', 'claude', '--prompt', 'Again.', '--yes'])).code).toBe('already_handed_off');

    await s.host.restart();
    const packs = join(s.host.sandboxFolder(s.id), 'checkpoints');
    for (const name of readdirSync(packs)) truncateSync(join(packs, name), 100);
    await s.json(['back']);
    expect(read(s.repo, 'early.txt')).toBe('early\n');
    expect(await s.sh(`ls ${s.laptop.dataFolder}/sandboxes/${s.id}`)).toContain('record.json.damaged-');
  },
);

test.runIf(IS_THOROUGH)('old checkpoints are dropped from the host, and the newest still comes home', async () => {
  const s = await scene();
  const { id } = await s.run([{ say: 'Done.' }]);
  await s.json(['wait']);
  for (let n = 0; n < 26; n++) await s.inSandbox(`echo ${n} >> count.txt`);
  expect(readdirSync(join(s.host.sandboxFolder(id), 'checkpoints')).length).toBeLessThan(10);
  await s.json(['back']);
  expect(read(s.repo, 'count.txt').trim().split('\n')).toHaveLength(26);
});

test.runIf(IS_THOROUGH)('work that is over the limit is not passed off as home', async () => {
  const s = await scene();
  writeFiles(s.laptop.dataFolder, { 'settings.json': '{ "limits": { "megabytes": 1 } }' });
  writeFiles(s.repo, { 'big.bin': 'x'.repeat(2_000_000) });
  expect(await s.error(['run', 'claude', '--prompt', 'Go.', '--yes'])).toMatchObject({
    code: 'too_large',
    message: expect.stringContaining('1.0 MB ("megabytes")'),
  });
  rmSync(join(s.repo, 'big.bin'));

  await s.run([{ shell: 'head -c 2000000 /dev/urandom > big.bin; echo small > small.txt' }, { say: 'Done.' }]);
  expect((await s.json(['wait'])).checkpointError).toContain('over the limit');
  expect((await s.error(['back'])).code).toBe('needs_confirmation');
  if (process.env.LAB_ELECTRON) {
    const { page } = await openApp(s.laptop);
    await button(page, 'Bring back').first().click();
    const warning = await page.getByRole('dialog').getByText('could not be saved').innerText();
    await until(
      'the age in the warning has changed',
      async () => !warning.includes(/\S+ old/.exec((await s.json(['back', '--dry-run'])).warnings[0])[0]),
    );
    await button(page.getByRole('dialog'), 'Bring back').click();
    await page.getByRole('dialog').getByText('shop is partly home').waitFor();
    await button(page, 'Done').click();
    await openSandbox(page, s.host.sandboxIds()[0]);
    await audit(page, 'partly-home');
  } else await s.json(['back', '--yes'], { expected: 3 });
  expect([(await s.json(['back', '--yes'], { expected: 3 })).home, (await s.error(['rm'])).code]).toEqual([
    false,
    'work_not_home',
  ]);
  await s.inSandbox('rm big.bin');
  await s.json(['back']);
  expect(read(s.repo, 'small.txt')).toBe('small\n');
});
