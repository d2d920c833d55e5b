import { describe, expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { gate, has, read, transcriptsOf, until } from '../helpers/index.mjs';
import { freezeLaptop, openShell, UNATTENDED } from '../lab/desk.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const hasMoved = ({ ownership }) => ownership.owner === 'sandbox';
const isDone = (state) => hasMoved(state) && state.agentState === 'done';

const LAUNCHES = [
  ['claude', ''],
  ...(IS_THOROUGH
    ? [
        ['codex', ''],
        ['codex', ' --no-daemon'],
      ]
    : []),
];

describe.each(LAUNCHES)('%s%s', (agent, flags) => {
  test('three commutes in one terminal end with one session, each step once, and no Lidhop command typed', async () => {
    const s = await guardedScene({ lease: '8s' });
    const logind = await s.startLogind();
    s.startGuard();
    const terminal = await openShell(s.laptop, s.repo);
    await terminal.enter(UNATTENDED[agent].command + flags);
    await terminal.untilAgentIsOpen(agent);

    /** Returns once the task's first step is in an armed standby. Its other steps wait for their gates. */
    async function beginTask(number, firstStep = '') {
      const [second, last] = [gate(), gate()];
      const append = (step) => `echo ${number}${step} >> steps.txt`;
      s.model.scripts[`task${number}`] = [
        { shell: `${append('a')}; touch began-${number}${firstStep}` },
        { shell: `${append('b')} && git add -A && git commit -qm "Task ${number}"`, hold: second.promise },
        { say: `Task ${number} is finished.`, hold: last.promise },
      ];
      await terminal.enter(`Do script:task${number}`);
      await terminal.until('the first step is taken', () => has(s.repo, `began-${number}`));
      await until(
        'the standby has the first step',
        () => s.standbyOf()?.ownership.armed && s.standbyHas(`began-${number}`),
      );
      await s.untilStandbyHasRow(`"type":"(tool_use|function_call)".*began-${number}`);
      return { second, last };
    }
    /** The UI from before the sleep is on screen for a moment after it, so the commit is waited for first. */
    async function untilReopened(number) {
      await terminal.until(
        'the commit is home',
        async () => (await s.git('log', '-1', '--format=%s')) === `Task ${number}\n`,
      );
      await terminal.untilAgentIsOpen(agent, `Task ${number} is finished.`);
    }
    async function announceSleep() {
      await logind.holds('sleep:shutdown');
      await logind.emit('PrepareForSleep', true);
      await s.untilStandby('has taken over', hasMoved);
      const thaw = await freezeLaptop(s.laptop, s.host);
      return () => {
        thaw();
        return logind.emit('PrepareForSleep', false);
      };
    }

    // The lid closes between two steps, and the task is finished by morning.
    const first = await beginTask(1);
    let wake = await announceSleep();
    first.second.open();
    first.last.open();
    await s.untilStandby('has finished', isDone);
    await wake();
    await untilReopened(1);

    // The laptop goes silent in the middle of a command, which is still running here at wake.
    const second = await beginTask(2, '; [ -n "$LIDHOP_SANDBOX" ] || sleep 300');
    wake = await freezeLaptop(s.laptop, s.host);
    second.second.open();
    second.last.open();
    await s.untilStandby('has finished', isDone);
    wake();
    await untilReopened(2);

    // The lid opens while the agent is still at work, and the same terminal shows it.
    const third = await beginTask(3);
    wake = await announceSleep();
    await wake();
    const { id } = s.standbyOf().spec;
    await terminal.shows(`${id} on box · working · $`);
    third.second.open();
    await terminal.shows('git commit -qm "Task 3"');
    third.last.open();
    await untilReopened(3);

    s.model.scripts.morning = [{ say: 'Good morning.' }];
    await terminal.enter('Hello script:morning');
    await terminal.shows('Good morning.');
    const request = s.model.requests.findLast(({ script }) => script === 'morning');
    expect(s.remoteRequests()).not.toContain(request);
    expect(request.text).toMatch(
      /Task 1 is finished.*Task 2 is finished.*Task 3 is finished.*\[Lidhop\][^[]*(home|laptop|computer)/s,
    );
    expect(transcriptsOf(s.laptop)).toHaveLength(1);
    expect(read(s.repo, 'steps.txt')).toBe('1a\n1b\n2a\n2b\n3a\n3b\n');
    expect(await s.git('log', '--format=%s', 'main')).toBe('Task 3\nTask 2\nTask 1\nStart\n');
    expect([await s.git('status', '--short'), has(s.repo, 'began-3')]).toEqual(['', true]);
  }, 300_000);
});
