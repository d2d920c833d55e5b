import { expect, test } from 'vitest';
import { takeoverIn, withEntry } from '../../shared/model/timeline';
import { HOUR, MINUTE, SECOND } from '../../shared/text/quantities';
import { KEYS, working } from './support/sandbox-scene.mjs';

const textsOf = (entries) => entries.map(({ text }) => text);

test('the timeline has a question that nobody answered, and what the agent decided', async () => {
  const { time, sandbox, state } = await working({ patienceMs: 2 * SECOND });
  await sandbox.agent.ask({ id: 'q1', kind: 'choice', text: 'Which database?', options: ['Postgres', 'SQLite'] });
  await time.until('the choice has gone back', () => sandbox.agent.answers.length > 0);
  for (const text of ['I chose\n\n**SQLite**.', 'Next, the tests.']) await time.run(sandbox.agent.finish(text));
  expect(
    state()
      .timeline.filter(({ kind }) => kind)
      .map(({ kind, text }) => [kind, text]),
  ).toEqual([
    ['moved', 'Handed off.'],
    ['question', 'The agent asks: Which database?'],
    ['answer', expect.stringContaining('Nobody answered')],
    ['decision', 'It then said: I chose SQLite.'],
  ]);
});

test('a full timeline loses routine entries first, and never the takeover', () => {
  let timeline = [
    { at: 0, text: 'Took over: the laptop went to sleep.', kind: 'moved' },
    { at: 1, text: 'Asked', kind: 'question' },
  ];
  for (let at = 2; at < 300; at++) timeline = withEntry(timeline, { at, text: 'Routine' });
  expect([timeline.length, timeline[1].text, timeline.at(-1).at]).toEqual([100, 'Asked', 299]);
  for (let at = 300; at < 600; at++) timeline = withEntry(timeline, { at, text: 'Down', kind: 'outage' });
  expect([timeline.length, takeoverIn(timeline)]).toEqual([100, { at: 0, cause: 'sleep' }]);
});

test('an extension outlasts a stop, and the log says for how long it runs again', async () => {
  const { call, log } = await working();
  await call('extend', { byMs: 3 * HOUR });
  await call('stop');
  const { deadline, updatedAt } = await call('resume', KEYS);
  expect(Math.round((deadline - updatedAt) / MINUTE)).toBe(240);
  expect(textsOf(await log())).toContainEqual(expect.stringMatching(/^Started again, for up to (4h|3h59m)/));
});

test('a restart of the host is in the log and the timeline', async () => {
  const { host, call, log } = await working();
  await host.restart();
  const { timeline } = await call('status');
  expect([timeline.at(-1).kind, textsOf(await log()).at(-1)]).toEqual([
    'outage',
    expect.stringContaining('host restarted'),
  ]);
});

test('the idle stop waits for a command in the shell, and saves what the shell showed', async () => {
  const { time, sandbox, call, state, log } = await working({ idleMs: 2 * SECOND });
  await call('openTerminal', { kind: 'shell', ...KEYS });
  sandbox.shell = { isBusy: true, lastLines: '' };
  await time.run(sandbox.agent.finish('Done.'));
  await time.pass(20 * SECOND);
  expect(state().state).toBe('running');
  sandbox.shell = { isBusy: false, lastLines: '42 passed' };
  await time.until('it has stopped', () => state().state === 'stopped');
  expect([state().stopReason, textsOf(await log())]).toEqual(['idle', expect.arrayContaining(['42 passed'])]);
});
