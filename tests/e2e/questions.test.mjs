import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { has, read, transcriptPath, until, testUsually } from '../helpers/index.mjs';
import {
  askChoices,
  CHECKS,
  DATABASE,
  resultsOf,
  needingApproval,
  proposePlan,
  RELEASES,
  sceneWith,
  untilSaid,
} from '../helpers/protocols.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const questionOf = (s, id) => s.host.stateOf(id).sessions?.[0].question;
const untilAsked = (s, id, text) =>
  until(`the agent asks about ${text}`, () => questionOf(s, id)?.text.includes(text) && questionOf(s, id));

/** A session on the laptop that is in plan mode, and goes on with `steps`. */
async function planningSession(s, agent, steps) {
  if (agent === 'claude') return s.finishedSession(agent, steps, { flags: ['--permission-mode', 'plan'] });
  s.model.scripts.default = [{ say: 'Ready.' }, ...steps];
  const terminal = await s.laptop.terminal(s.repo, ['codex', '--no-daemon', 'script:hello']);
  onTestFinished(terminal.close);
  // Codex takes no /plan while it starts or works.
  await terminal.shows('Worked for');
  await terminal.enter('/plan script:default');
  await terminal.shows('Ready.');
}

describe.each(RELEASES)('%s, %s release', (agent, release) => {
  testUsually('codex', agent)(
    'choices and a plan wait for `lidhop answer`, and only an approved plan is carried out',
    async () => {
      const s = await sceneWith(agent, release);
      await planningSession(s, agent, [
        askChoices(agent, [DATABASE, CHECKS]),
        ...proposePlan(agent, 'Rewrite it all.'),
        ...proposePlan(agent, 'Add one file.'),
        { shell: 'echo built > built.txt' },
        { say: 'Built.' },
      ]);
      const { id } = await s.json(['handoff', '--yes']);
      expect(await s.json(['wait'])).toMatchObject({
        agentState: 'waiting',
        question: { kind: 'choice', text: 'Which database?', options: ['Postgres', 'SQLite'] },
      });
      await s.json(['answer', '2']);
      await untilAsked(s, id, 'Which checks?');
      await s.json(['answer', agent === 'claude' ? '1,3' : 'Lint, Tests, and nothing else']);

      expect(await untilAsked(s, id, 'Rewrite')).toMatchObject({ kind: 'plan', text: 'Rewrite it all.' });
      expect(resultsOf(s).join()).toMatch(/^(?=.*SQLite)(?=.*Lint, Tests)/s);
      await s.json(['answer', 'Too much at once.']);
      await untilAsked(s, id, 'Add one file.');
      expect(s.model.requests.at(-1).text).toContain('Too much at once.');
      await s.json(['answer', '--approve']);
      await untilSaid(s, id, 'Built.');

      // The session's next run is not in plan mode again.
      s.model.scripts.more = [{ shell: 'echo more >> built.txt' }, { say: 'Added.' }];
      await s.json(['stop']);
      await s.json(['send', '--prompt', 'script:more']);
      await untilSaid(s, id, 'Added.');
      await s.json(['back']);
      expect(read(s.repo, 'built.txt')).toBe('built\nmore\n');
    },
  );

  test.runIf(IS_THOROUGH)(
    'a permission is denied or granted, also after the sandbox has stopped, and is never recorded as refused',
    async () => {
      const s = await sceneWith(agent, release, { hostSettings: { isolation: 'none' } });
      const [denied, granted] = ['denied.txt', 'granted.txt'].map((name) => join(s.host.home, name));
      const grantedStep = needingApproval(agent, `touch ${granted}`);
      const steps = [needingApproval(agent, `touch ${denied}`), grantedStep, grantedStep, { say: 'Touched.' }];
      await s.finishedSession(agent, steps);
      const { id, sessionId } = await s.json(['handoff', '--yes']);
      expect(await untilAsked(s, id, denied)).toMatchObject({ kind: 'permission', text: `touch ${denied}` });
      await s.json(['answer', 'Not that file.']);
      await untilAsked(s, id, granted);
      expect(s.model.requests.at(-1).text).toContain('Not that file.');

      await s.json(['stop']);
      await s.json(['answer', '--approve']);
      await untilSaid(s, id, 'Touched.');
      expect([has(denied), has(granted)]).toEqual([false, true]);
      await s.json(['back']);
      const afterDenial = read(transcriptPath(s.laptop, sessionId)).split(`touch ${granted}`).slice(1).join();
      expect(afterDenial).not.toMatch(/rejected by user|aborted by user|turn_aborted|user-rejected/);
    },
  );

  test.runIf(IS_THOROUGH)('a choice that nobody answers in time goes back to the agent', async () => {
    const s = await sceneWith(agent, release);
    const { id } = await s.run([askChoices(agent, [DATABASE]), { say: 'I chose.' }], ['--patience', '2s'], agent);
    await untilSaid(s, id, 'I chose.');
    expect(resultsOf(s).at(-1)).toContain('Decide for yourself');
  });

  test.runIf(IS_THOROUGH)('a plan that is approved after the sandbox has stopped is carried out', async () => {
    const s = await sceneWith(agent, release);
    const work = [{ shell: 'echo built > built.txt' }, { say: 'Built.' }];
    await planningSession(s, agent, [...proposePlan(agent, 'Add one file.'), ...work]);
    const { id } = await s.json(['handoff', '--yes']);
    await untilAsked(s, id, 'Add one file.');
    await s.json(['stop']);
    await s.json(['answer', '--approve']);
    await untilSaid(s, id, 'Built.');
    await s.json(['back']);
    expect(read(s.repo, 'built.txt')).toBe('built\n');
  });
});
