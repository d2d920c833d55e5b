import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, gate, read, SAVED_KEYS, scene, until, usually, writeFiles } from '../helpers/index.mjs';
import { roundTripSteps } from '../helpers/round-trip.mjs';
import { processesWithHomeIn, commandLineOf } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const full = (agent) => ['doctor', '--full', '--agent', agent];
const outcomeOf = ({ roundTrips }) => roundTrips[0].checks.map(({ name, status }) => `${name} ${status}`).join(', ');

async function expectNothingLeft(s) {
  const agents = processesWithHomeIn(join(s.laptop.home, '..')).filter((pid) =>
    /claude|codex|sleep/.test(commandLineOf(pid)),
  );
  expect([readdirSync(s.laptop.home).filter((name) => name.includes('trial')), agents.map(commandLineOf)]).toEqual([
    [],
    [],
  ]);
  expect([s.host.sandboxIds(), await s.json(['ls'])]).toEqual([[], []]);
}

test.each(usually('claude'))(
  '%s: it asks, makes a round trip, and prints a report with nothing private',
  async (agent) => {
    const s = await scene();
    await s.json(['auto', 'on', '--yes']);
    s.model.scripts.default = roundTripSteps(agent);
    expect([(await s.error(full(agent))).code, s.model.requests]).toEqual(['needs_confirmation', []]);

    const { code, stdout, stderr } = await s.lidhop([...full(agent), '--yes']);
    expect(stderr).toContain('a few cents');
    expect([code, outcomeOf(JSON.parse(stdout))], stderr).toEqual([
      0,
      'start ok, handoff ok, hooks ok, sandbox ok, return ok, clean-up ok',
    ]);
    for (const text of [SAVED_KEYS[agent], s.laptop.home, s.host.destination, 'code word'])
      expect(stdout).not.toContain(text);
    expect(s.model.requests.filter(({ body }) => !/haiku|luna/.test(body.model))).toEqual([]);
    await expectNothingLeft(s);
  },
);

test.runIf(IS_THOROUGH)('it names the step that fails, exits with 1, and still cleans up', async () => {
  const s = await scene();
  const outcome = async () => outcomeOf(await s.json([...full('claude'), '--yes'], { expected: 1 }));
  s.model.scripts.default = [{ say: 'I would rather not.' }];
  expect(await outcome()).toBe('start fail, clean-up ok');

  s.model.scripts.default = roundTripSteps('claude', { input: { command: 'cp note.txt result.txt' } });
  expect(await outcome()).toBe('start ok, handoff ok, hooks warn, sandbox ok, return fail, clean-up ok');

  s.model.rejectedKeys.add(SAVED_KEYS.claude);
  expect(await outcome()).toBe('start ok, handoff fail, clean-up ok');
  s.model.rejectedKeys.clear();

  await s.json(['auto', 'on', '--yes']);
  expect(read(s.laptop.dataFolder, 'lidhop-fence.sh')).toContain('exit 2');
  writeFiles(s.laptop.dataFolder, { 'lidhop-fence.sh': 'cat >/dev/null' });
  s.model.scripts.default = roundTripSteps('claude');
  expect(await outcome()).toBe('start ok, handoff ok, hooks fail, clean-up ok');
  await expectNothingLeft(s);
});

test.runIf(IS_THOROUGH)('Ctrl-C while the sandbox works removes it', async () => {
  const s = await scene();
  s.model.scripts.default = roundTripSteps('codex', { hold: gate().promise });
  const doctor = s.laptop.start('node', [CLI, ...full('codex'), '--yes']);
  await until('it waits for the sandbox', () => doctor.output().stderr.includes('Waiting for the agent'));
  doctor.child.kill('SIGINT');
  expect(await doctor.done).toMatchObject({ code: 1, stderr: expect.stringContaining('are removed') });
  await expectNothingLeft(s);
});
