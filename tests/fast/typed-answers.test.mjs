import { expect, test } from 'vitest';
import { parseAnswer, requireAnswerFits } from '../../shared/rules/typed-answer';
import { questionLines, questionSummary } from '../../shared/view/question-text';
import { chooseSession, sessionArgument, sessionLabel } from '../../shared/view/session-names';

const choice = (options, more) => ({ id: 'q1', kind: 'choice', text: 'Which?', options, ...more });
const QUESTIONS = {
  store: choice(['Postgres', 'SQLite', 'Files, for now']),
  checks: choice(['Lint', 'Unit tests', 'Types'], { multiple: true }),
  workers: choice(['2', '4', '8']),
  open: choice([]),
  plan: { id: 'q2', kind: 'plan', text: 'Rewrite it.', options: [] },
};

test.each([
  ['store', '2', 'SQLite'],
  ['store', ' postgres ', 'Postgres'],
  ['store', 'files, for now', 'Files, for now'],
  ['store', 'Postgres, but only in CI', 'Postgres, but only in CI'],
  ['store', 'yes', 'yes'],
  ['store', '5432', '5432'],
  ['store', ',', ','],
  ['checks', '1,3', 'Lint, Types'],
  ['checks', '3 1 3', 'Types, Lint'],
  ['checks', 'unit tests, 1', 'Unit tests, Lint'],
  ['checks', 'Lint, and nothing slow', 'Lint, and nothing slow'],
  ['workers', '2', '2'],
  ['workers', '16', '16'],
  ['open', '3', '3'],
  ['plan', 'yes, but keep the old API', 'yes, but keep the old API'],
])('to the %s question, "%s" tells the agent "%s"', (name, typed, text) => {
  expect(parseAnswer(QUESTIONS[name], typed)).toEqual({ kind: 'text', text });
});

test('a plan is approved or denied by a plain yes or no, and a choice never is', () => {
  expect(['y', 'Yes!', 'approve', 'n', 'No.', 'deny'].map((typed) => parseAnswer(QUESTIONS.plan, typed).kind)).toEqual([
    ...Array(3).fill('approve'),
    ...Array(3).fill('deny'),
  ]);
  expect(() => requireAnswerFits(QUESTIONS.store, { kind: 'approve' })).toThrow('is a choice');
});

test.each([
  ['store', ' ', 'is empty'],
  ['store', '4', 'no option 4'],
  ['store', '0', 'no option 0'],
  ['store', '1,2', 'Only one'],
  ['checks', '1 4', 'no option 4'],
  ['plan', '1', 'no numbered options'],
  ['open', 'x'.repeat(16_001), 'characters at most'],
])('a slip is refused (%#)', (name, typed, message) => {
  expect(() => parseAnswer(QUESTIONS[name], typed)).toThrow(message);
});

test('a question can’t steer the terminal, and an option can’t pass for two', () => {
  const question = choice(['a\n  2. b', '\x1b[2Jc'], { text: 'One\r\ntwo\x1b]52;c;x\x07', descriptions: ['', 'why'] });
  expect(questionLines(question)).toEqual(['One', 'two\\x1b]52;c;x\\x07', '  1. a\\x0a  2. b', '  2. \\x1b[2Jc: why']);
  expect(questionSummary(question, 12)).toBe('One two\\x1b…');
});

test('each session is found by the name that is shown for it', () => {
  const sessions = [
    { agent: 'claude', sessionId: '11111111-1111-4111-8111-111111111111' },
    { agent: 'codex', sessionId: '01990000-aaaa-7000-8000-00000000000a' },
    { agent: 'codex', sessionId: '01990000-abbb-7000-8000-00000000000b' },
  ];
  const names = sessions.map((session) => sessionArgument(sessions, session));
  expect(names).toEqual(['claude', '01990000-aa', '01990000-ab']);
  expect(names.map((name) => chooseSession(sessions, name))).toEqual(sessions);
  expect(sessions.map((session) => sessionLabel(sessions, session))).toEqual([
    'Claude Code',
    'Codex 01990000…000a',
    'Codex 01990000…000b',
  ]);
  for (const typed of ['codex', '0199']) expect(() => chooseSession(sessions, typed)).toThrow('fits several');
  for (const typed of ['', '22']) expect(() => chooseSession(sessions, typed)).toThrow('has no session');
});
