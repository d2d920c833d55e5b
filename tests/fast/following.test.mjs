import { expect, test } from 'vitest';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { returnMenu } from '../../electron/cli/follow/return-menu';
import { parseTerminal } from '../../electron/system/tty';
import { isReadyToComeHome } from '../../shared/rules/following';
import { linesAboveCursor } from '../../shared/text/terminal-codes';

test.each([
  ['finished', { overallState: 'done' }, true],
  ['finished, and stopped when idle', { state: 'stopped', overallState: 'done' }, true],
  ['failed', { overallState: 'failed' }, true],
  ['stopped at its deadline', { state: 'stopped', overallState: 'interrupted' }, true],
  ['lost', { state: 'lost', overallState: 'interrupted' }, true],
  ['working', { overallState: 'working' }, false],
  ['being typed at in the sandbox', { overallState: 'done', isWatched: true }, false],
  ['not started', { overallState: 'none' }, false],
  ['between two instructions', { overallState: 'done', queued: 1 }, false],
  ['waiting for an answer', { state: 'stopped', overallState: 'waiting' }, false],
  ['paused', { state: 'paused', overallState: 'done' }, false],
  ['out of reach', { state: 'unreachable', overallState: 'done' }, false],
  ['about to be resumed after a restart', { state: 'stopped', overallState: 'interrupted', cutOff: true }, false],
])('a followed session that is %s comes home unasked: %j, %s', (_name, view, isReady) => {
  expect(
    isReadyToComeHome(
      { state: 'running', cutOff: false, outdated: false, queued: 0, ...view },
      view.isWatched ?? false,
    ),
  ).toBe(isReady);
});

test('the return’s menu always has a choice that changes nothing, and offers a side only for a conflict', () => {
  const strategies = (conflicts, isFetched) =>
    returnMenu({ conflicts }, isFetched).choices.map(({ strategy }) => strategy);
  expect(strategies(['a'], false)).toEqual(['auto', 'theirs', 'plain', null]);
  expect(strategies(['a'], true)).toEqual(['auto', 'theirs', null]);
  expect(strategies([], false)).toEqual(['auto', null]);
});

test.each([
  ['pts/3    68    68', { device: '/dev/pts/3', isInForeground: true }],
  ['ttys003   501   777', { device: '/dev/ttys003', isInForeground: false }],
  ['?         106    -1', undefined],
  ['??        106     0', undefined],
  ['', undefined],
])('ps says "%s" of a process’s terminal', (line, terminal) => {
  expect(parseTerminal(line)).toEqual(terminal);
});

test('a notice for another terminal is plain text, and makes room for each row that it takes', () => {
  const notice = linesAboveCursor(['', 'x'.repeat(100), 'host\x1b]52;c;\x07']);
  expect([notice.includes('\x1b[4L'), notice.split('\r\n').length, notice.includes('\x1b]')]).toEqual([true, 4, false]);
});

test.each([
  ['claude', ['-p', 'Hello'], true, false],
  ['claude', ['--', '-p'], false, false],
  ['claude', ['--model', 'opus', '-c'], false, true],
  ['codex', ['-m', 'small', 'exec', 'Hello'], true, false],
  ['codex', ['resume', '--last'], false, true],
  ['codex', ['resume'], false, false],
])('%s %j is headless: %s, and continues the latest session: %s', (agent, args, isHeadless, continues) => {
  const definition = AGENT_DEFINITIONS[agent];
  expect([definition.isHeadless(args), definition.continuesLatest(args)]).toEqual([isHeadless, continues]);
});
