import { expect, test } from 'vitest';
import { hooklessCause } from '../../electron/agents/claude/launch-flags';
import { lidAnswer, unguarded } from '../../shared/rules/protection';

const session = (activity) => ({ id: 'a', agent: 'claude', repo: '/shop', activity });
const protection = (state) => ({ sessionId: 'a', repo: '/shop', state, detail: 'why', checkpointAt: null });
const SAFE = {
  sessions: [session('working')],
  sandboxes: [],
  protections: [protection('ready')],
  autoRepos: [{ repo: '/shop', takeover: 'silence' }],
  keys: [{ agent: 'claude', status: 'working', problem: null }],
  guard: { sleepTrouble: null },
  problem: null,
  isMoving: false,
};
const NO_SESSION = { sessions: [], protections: [] };
const ONLY_SLEEP = { ...NO_SESSION, autoRepos: [{ repo: '/shop', takeover: 'sleep' }] };
const NO_CREDIT = { code: 'no_credit', message: 'No credit.', hint: 'Add some.' };
const withSleepTrouble = (kind) => ({ guard: { sleepTrouble: { kind, why: 'no bus' } } });

test.each([
  ['no key', { ...NO_SESSION, keys: [] }, /No .*key/],
  ['a refused key', { ...NO_SESSION, keys: [{ agent: 'claude', status: 'refused', problem: NO_CREDIT }] }, /No credit/],
  ['no guard', { ...NO_SESSION, guard: null }, /not running in the background/],
  [
    'an idle session with no guard',
    { sessions: [session('idle')], protections: [unguarded(protection())], guard: null },
    /not running in the background/,
  ],
  ['facts that are out of date', { problem: { message: 'Lidhop has stopped.', hint: '' } }, /Not known to be safe/],
  [
    'no sleep events, where only sleep takes over',
    { ...ONLY_SLEEP, ...withSleepTrouble('no events') },
    /are unavailable/,
  ],
  [
    'a refused delay lock, where only sleep takes over',
    { ...ONLY_SLEEP, ...withSleepTrouble('no delay') },
    /refused to delay/,
  ],
  ['a standby that is not ready', { protections: [protection('preparing')] }, /Not ready in shop: why/],
  ['a move under way', { isMoving: true }, /Keep the lid open/],
])('the lid is not safe with %s', (_, changes, text) => {
  expect(lidAnswer({ ...SAFE, ...changes }, null)).toMatchObject({
    isSafe: false,
    text: expect.stringMatching(text),
  });
});

test('where it is safe, it says what the user would not expect', () => {
  const answer = (changes) => lidAnswer({ ...SAFE, ...changes }, null);
  expect(answer({})).toMatchObject({ isSafe: true, text: 'Safe to close the lid', fix: null, warnings: [] });
  expect(answer({ sessions: [session('waiting')], protections: [protection('idle')] })).toMatchObject({
    isSafe: true,
    text: 'Safe to close the lid, but the agent in shop will still be waiting for you',
    headline: 'Safe to close the lid',
    waitingIn: 'shop',
  });
  expect(answer(withSleepTrouble('no delay'))).toMatchObject({
    isSafe: true,
    warnings: ['The system refused to delay sleep (no bus), so a session may move only when its lease runs out.'],
  });
});

test.each([
  ['claude --bare', [], '--bare'],
  ['claude --safe-mode -p', [], '--safe-mode'],
  ['claude --setting-sources=project,local', [], '--setting-sources'],
  ['claude', ['CLAUDE_CODE_SIMPLE=1'], 'CLAUDE_CODE_SIMPLE'],
  ['claude --setting-sources user -- --bare', ['CLAUDE_CODE_SIMPLE=0'], undefined],
])('whether `%s` with %j skips the fence', (line, variables, cause) => {
  expect(hooklessCause(line.split(' '), variables)).toBe(cause);
});
