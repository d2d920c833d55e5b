import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runCommand } from '../../electron/cli/run-program';
// The commands load these as they run, which fake time would not wait for.
import '../../electron/cli/show/question';
import '../../electron/client/extend';
import '../../electron/client/instructions';
import { createHostProgram } from '../../electron/remote/cli/main';
import { installHostCommand } from '../../electron/remote/gate/host-command';
import { hostCommand } from '../../electron/remote/paths';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { ID, specWith, working } from './support/sandbox-scene.mjs';

async function onHost(changes) {
  const scene = await working(changes);
  let printed = '';
  for (const stream of [process.stdout, process.stderr]) {
    const spy = vi
      .spyOn(stream, 'write')
      .mockImplementation((text) => (printed += stream === process.stdout ? text : ''));
    onTestFinished(() => spy.mockRestore());
  }
  async function lidhop(...args) {
    printed = '';
    await runCommand(createHostProgram(scene.host.reader, args.includes('--json')), args);
    return args.includes('--json') ? JSON.parse(printed) : printed;
  }
  return { ...scene, lidhop };
}

test('the host lists, reads, instructs, extends and stops its sandbox, with no key and no id', async () => {
  const { lidhop, state, sandbox, time } = await onHost();
  expect(await lidhop('ls')).toMatch(/calm-otter +running +claude working/);
  expect(await lidhop('logs')).toContain('> Do the task.');
  const { deadline } = state();
  await lidhop('extend', '--by', '30m', '--budget', '5');
  expect(state()).toMatchObject({ deadline: deadline + 30 * MINUTE, spec: { budgetUsd: 5 } });
  await sandbox.agent.finish();
  await time.pass(SECOND);
  expect(await lidhop('status', 'Calm-otter')).toContain('or bring it home on your laptop.');
  expect(await lidhop('send', '--prompt', 'More.', '--json')).toMatchObject({
    id: ID,
    agentState: 'working',
    work: 'away',
  });
  expect(await lidhop('stop', '--json')).toMatchObject({ state: 'stopped', stopReason: 'user' });
  await expect(lidhop('send', '--prompt', 'Again.')).rejects.toMatchObject({ code: 'no_key' });
});

test('an answer on the host wakes a sandbox that stopped while it waited', async () => {
  const { lidhop, state, sandbox, time } = await onHost({ idleMs: SECOND, patienceMs: null });
  await sandbox.agent.ask({ id: 'q1', kind: 'choice', text: 'Which database?', options: ['Postgres', 'SQLite'] });
  await time.until('it has stopped', () => state().state === 'stopped');
  expect(await lidhop('status')).toContain('2. SQLite');
  expect(await lidhop('answer', '2', '--json')).toMatchObject({ state: 'running', question: null });
  expect(sandbox.agent.prompt).toContain('The user’s answer: SQLite');
});

test('a wrong id, or a command of the laptop’s, is refused', async () => {
  const { lidhop, call } = await onHost();
  await call('create', { spec: specWith({ id: 'other-fox' }) });
  expect(await lidhop('status', '--json')).toMatchObject({ id: ID });
  await expect(lidhop('stop', '../calm-otter')).rejects.toMatchObject({ code: 'no_sandbox' });
  await expect(lidhop('back')).rejects.toMatchObject({ code: 'usage' });
});

test('a file of the user’s at the command’s place is left alone', async () => {
  const { host } = await working();
  const file = hostCommand(host.folder);
  mkdirSync(dirname(file));
  writeFileSync(file, '#!/bin/sh\necho mine\n');
  await installHostCommand(host.folder);
  expect(readFileSync(file, 'utf8')).toBe('#!/bin/sh\necho mine\n');
});
