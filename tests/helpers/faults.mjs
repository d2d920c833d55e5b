import { mkdirSync, readdirSync, rmdirSync, rmSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { STEPS } from '../../electron/system/steps';
import { removeBusyFolder } from '../lab/files.mjs';
import { childrenOf } from '../lab/host.mjs';
import { IS_THOROUGH, LAB } from '../lab/places.mjs';
import { signalAll } from '../lab/processes.mjs';
import { CLI, gate, has, scene, snapshot, until } from './index.mjs';

/** One of the lab's small disks, for this test alone. */
export async function smallDisk() {
  const claim = (name) => {
    try {
      mkdirSync(join(LAB, `claim-${name}`));
      return true;
    } catch {
      return false;
    }
  };
  const name = await until('a disk is free', () => readdirSync(join(LAB, 'disks')).find(claim));
  const disk = join(LAB, 'disks', name);
  onTestFinished(() => {
    for (const entry of readdirSync(disk)) removeBusyFolder(join(disk, entry));
    rmdirSync(join(LAB, `claim-${name}`));
  });
  return disk;
}

async function fill(s, disk) {
  await until('the disk is full', async () => {
    const { bavail, bsize } = statfsSync(disk);
    if (bavail === 0) return true;
    await s.laptop.start('fallocate', ['-l', String(bavail * bsize), join(disk, `filler-${Date.now()}`)]).done;
    return false;
  });
  return () =>
    readdirSync(disk)
      .filter((name) => name.startsWith('filler-'))
      .forEach((name) => rmSync(join(disk, name)));
}

const kill = (pids) => signalAll(pids, 'SIGKILL');
const wardens = ({ host }) => host.sandboxIds().map(host.wardenOf).filter(Boolean);

/** Each function causes its fault, and may return a function that repairs it. */
const FAULTS = {
  'the laptop’s side is killed': (_s, command) => kill([command.child.pid]),
  'the keeper is killed': (s) => kill(wardens(s).flatMap(childrenOf)),
  'the warden is killed': (s) => kill(wardens(s)),
  'the link is cut': ({ host }) => {
    host.mode = 'down';
    host.cutLinks();
    return () => {
      host.mode = 'up';
    };
  },
  'the laptop’s disk fills': (s) => fill(s, s.disks.laptop),
  'the host’s disk fills': (s) => fill(s, s.disks.host),
};

/** Runs a command, causes the fault at one step, and checks that it ends with success or a coded error. */
async function runWithFault(s, args, step, fault) {
  const HOLD_FILE = join(s.folder, 'held');
  const command = s.laptop.start(
    'node',
    ['--import', join(import.meta.dirname, 'hold-at-step.mjs'), CLI, ...args, '--json'],
    { cwd: s.repo, env: { HOLD_AT: step, HOLD_FILE } },
  );
  await until(`"${step}" is reached`, () => has(HOLD_FILE) || command.child.exitCode !== null);
  expect(has(HOLD_FILE), command.output().stderr).toBe(true);
  const repair = await FAULTS[fault](s, command);
  rmSync(HOLD_FILE);
  const { code, signal, stdout } = await command.done;
  if (!signal && code !== 0)
    expect([code, JSON.parse(stdout).error?.code], stdout).toEqual([1, expect.not.stringMatching('internal')]);
  repair?.();
}

/** Pairs each step of a handoff with one of a return, so that a step added to either list is tested with no change here. */
export function sweep(...faults) {
  const length = Math.max(STEPS.handoff.length, STEPS.return.length);
  const pairs = Array.from({ length }, (_, n) => [
    STEPS.handoff[n % STEPS.handoff.length],
    STEPS.return[n % STEPS.return.length],
  ]);
  const cases = Object.keys(FAULTS).flatMap((fault, row) =>
    pairs.map(([out, home], n) => ({ fault, out, home, step: n, turn: n + row })),
  );
  // The usual run tries each step with one of the six faults, in turn.
  return cases
    .filter(({ fault, turn }) => faults.some((word) => fault.includes(word)) && (IS_THOROUGH || turn % 6 === 0))
    .map(({ fault, out, home, step }) => [fault, out, home, step % 2 === 0 ? 'claude' : 'codex']);
}

export async function surviveFault(fault, handoffStep, returnStep, agent) {
  const side = /(laptop|host)’s disk/.exec(fault)?.[1];
  const disks = side ? { [side]: await smallDisk() } : {};
  const s = { ...(await scene({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n' }, disks })), disks };
  await s.sh('echo staged > a.txt; git add a.txt; echo loose > loose.txt');
  // The work is repeated, since a fault may cut one of its steps off.
  const work = { shell: 'rm b.txt; echo remote > loose.txt; echo new > new.txt' };
  // An agent can't write its transcript to a full disk, so there the model answers only once there is space again.
  const repaired = gate();
  const first = side === 'host' ? { ...work, hold: repaired.promise } : work;
  await s.startWorking(agent, [first, work, work, { say: 'Finished far away.' }, { say: 'Finished far away.' }]);
  const before = snapshot(s.repo);
  const index = await s.git('ls-files', '-s');

  await runWithFault(s, ['handoff', '--yes'], `handoff: ${handoffStep}`, fault);
  repaired.open();
  expect(snapshot(s.repo)).toEqual(before);
  const again = JSON.parse((await s.lidhop(['handoff', '--yes', '--json'])).stdout);
  expect(again.error?.code ?? again.state, JSON.stringify(again)).toMatch(/^(already_handed_off|running)$/);
  let sandbox = await s.json(['wait']);
  if (sandbox.agentState !== 'done')
    sandbox = await s.json(['send', '--prompt', 'Go on.']).then(() => s.json(['wait']));
  expect([sandbox.agentState, s.host.sandboxIds()]).toEqual(['done', [sandbox.id]]);

  await runWithFault(s, ['back'], `return: ${returnStep}`, fault);
  expect(await s.json(['back'])).toMatchObject({ applied: true, conflicts: [], localResumeCommand: null });
  const expected = { ...before, 'loose.txt': 'file remote\n', 'new.txt': 'file new\n' };
  delete expected['b.txt'];
  expect([snapshot(s.repo), await s.git('ls-files', '-s')]).toEqual([expected, index]);
  expect((await s.resumeHere(agent, sandbox.sessionId)).text).toMatch(/Do the task\..*Finished far away\./s);
  expect(s.host.stateOf(sandbox.id)).toMatchObject({ state: 'stopped', ownership: { owner: 'laptop' } });
  await s.json(['undo']);
  expect(snapshot(s.repo)).toEqual(before);
}
