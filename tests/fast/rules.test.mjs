import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { costOf, meterAfter, NEW_METER, setRunning } from '../../shared/model/cost';
import { mayConnect, mayResolve, parseAllowRule } from '../../shared/model/network-policy';
import { INITIAL_STATE } from '../../shared/protocol/app-api';
import { isEnvFile, runCodeOnLaptop } from '../../shared/rules/file-kinds';
import { go, INITIAL_OWNERSHIP, release, settle } from '../../shared/rules/ownership';
import { planReturn } from '../../shared/rules/return-plan';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { formatDuration, HOUR, parseBudget, parseDuration } from '../../shared/text/quantities';
import { secretInText } from '../../shared/text/secrets';
import { shellQuote } from '../../shared/text/shell-quote';
import { lidAnswerOf } from '../../shared/view/app-status';

test('any words reach a shell as those words', () => {
  const word = fc.string({ unit: fc.constantFrom(...' \n\t\'"\\$`!*?~#&|;<>(){}=-aé🙂') });
  const echoes = (words) =>
    void expect(
      execFileSync('sh', ['-c', `printf '%s\\0' ${shellQuote(...words)}`], {
        env: { PATH: process.env.PATH },
      }).toString(),
    ).toBe(`${words.join('\0')}\0`);
  fc.assert(fc.property(fc.array(word, { minLength: 1 }), echoes), { seed: 1, numRuns: 100 });
});

test('text can’t drive a terminal', () => {
  expect(plainText('\x1b[31mred\x1b[0m\r\n\x1b]52;c;x\x07\x9b2J\u202e\r')).toBe(
    'red\n\\x1b]52;c;x\\x07\\x9b2J\\u202e\\x0d',
  );
  expect(plainLine('a\n  M b')).toBe('a\\x0a  M b');
});

test('durations and budgets read as people type them, or are refused', () => {
  expect(['45s', '90m', ' 1H 30m ', '1.5h', '2d'].map(parseDuration).map(formatDuration)).toEqual([
    '45s',
    '1h30m',
    '1h30m',
    '1h30m',
    '2d',
  ]);
  expect(['10', '$2.50', '.5', 'None'].map(parseBudget)).toEqual([10, 2.5, 0.5, null]);
  for (const text of ['', '30', '0s', '-1h', '30m1h', '999d', 'soon'])
    expect(() => parseDuration(text), text).toThrow('not a duration');
  for (const text of ['', '0', '-1', '1,5', '1e3', 'NaN']) expect(() => parseBudget(text), text).toThrow();
});

test('.env files are told from their templates', () => {
  expect(['.env', 'a/b/.env.local', '.ENV.production', '.env-dev'].filter((path) => !isEnvFile(path))).toEqual([]);
  expect(
    ['.env.example', '.env.local.sample', '.env.template', '.envrc', '.env/bin/python', 'environment.ts'].filter(
      isEnvFile,
    ),
  ).toEqual([]);
});

test('files that run code on the laptop are known in disguise too', () => {
  const risky = [
    '.claude/settings.local.json',
    'app/.VSCode/tasks.json',
    '.vscode',
    '.mcp.json',
    'tools/hooks/pre-commit',
    'bare/config',
  ];
  const found = runCodeOnLaptop(
    [...risky, 'src/config', 'tasks.json', 'README.md'],
    (path) => path === 'bare/HEAD',
    './tools/hooks/',
  );
  expect(found).toEqual(risky);
});

test('secrets are recognised in transcripts, and the placeholder is none', () => {
  expect(secretInText(`"output":"x\\nghp_${'a'.repeat(36)}"`)).toBe('a GitHub token');
  expect(secretInText(`sk-ant-lidhop-placeholder-${'0'.repeat(32)} task-list`)).toBeUndefined();
});

test('the lid is not called safe while a session moves, or while one runs on this machine', () => {
  const isSafe = (state) => lidAnswerOf({ ...INITIAL_STATE, isLoaded: true, ...state }, null).isSafe;
  const working = { state: 'running', overallState: 'working' };
  const unsafe = [
    { isLoaded: false },
    { busy: { id: { isMove: true } } },
    { sandboxes: [{ state: 'standby' }] },
    { sandboxes: [{ ...working, hostKind: 'local' }] },
  ];
  expect([unsafe.filter(isSafe), isSafe({ sandboxes: [{ ...working, hostKind: 'ssh' }] })]).toEqual([[], true]);
});

test('a late or repeated "go" does nothing', () => {
  const away = go(INITIAL_OWNERSHIP, 0);
  expect([away, settle(away)]).toEqual([{ epoch: 1, owner: 'sandbox' }, away]);
  expect([go(away, 0), go(away, 1), go(settle(INITIAL_OWNERSHIP), 0), go(release(away), 0)]).toEqual([
    null,
    null,
    null,
    null,
  ]);
});

test('only running time costs, and a recovery keeps what was spent', () => {
  const paused = setRunning(setRunning(NEW_METER, true, 0), false, HOUR);
  expect(costOf(paused, 2, 9 * HOUR).computeUsd).toBe(2);
  const resumed = costOf(setRunning(paused, true, 9 * HOUR), 2, 9.5 * HOUR);
  expect(costOf(setRunning(meterAfter(resumed), true, 0), 10, HOUR).computeUsd).toBe(13);
});

describe('the network policy', () => {
  const egress = (mode, ...rules) => ({
    mode,
    rules: rules.map(parseAllowRule),
    ownAddresses: ['9.9.9.9', '10.0.0.1'],
  });
  const INTERNAL = [
    '127.0.0.1',
    '0.0.0.0',
    '10.1.2.3',
    '172.16.0.1',
    '192.168.1.1',
    '100.64.0.1',
    '169.254.169.254',
    '224.0.0.1',
    '::1',
    '::',
    'fd00::1',
    'fe80::1',
    '::ffff:10.1.2.3',
    '64:ff9b::a00:1',
    '9.9.9.9',
  ];

  test('open is the public internet, whatever a name resolves to', () => {
    expect(INTERNAL.filter((address) => mayConnect(egress('open'), 'example.com', address, 443))).toEqual([]);
    expect(
      ['8.8.8.8', '2606:4700::1'].map((address) => mayConnect(egress('open'), 'example.com', address, 22)),
    ).toEqual([true, true]);
  });

  test.each([
    ['example.com', 'EXAMPLE.com.', '8.8.8.8', 443, true],
    ['example.com', 'a.example.com', '8.8.8.8', 443, false],
    ['*.example.com', 'a.b.example.com', '8.8.8.8', 443, true],
    ['*.example.com', 'badexample.com', '8.8.8.8', 443, false],
    ['*.corp.test', 'git.corp.test', '10.1.2.3', 443, true],
    ['*.corp.test', 'x.corp.test', '169.254.169.254', 80, false],
    ['*.corp.test', 'x.corp.test', '10.0.0.1', 80, false],
    ['db:5432', 'db', '127.0.0.1', 5432, true],
    ['db:5432', 'db', '127.0.0.1', 22, false],
    ['[::1]:80', '[0:0:0:0:0:0:0:1]', '::1', 80, true],
  ])('--allow %s, asked for %s at %s:%i, answers %s', (rule, host, address, port, isAllowed) => {
    expect(mayConnect(egress('allowlist', rule), host, address, port)).toBe(isAllowed);
  });

  test('a name that can’t be allowed is not even looked up', () => {
    expect(
      [egress('none'), egress('allowlist', 'a.test')].map((policy) => mayResolve(policy, 'secret.b.test', 53)),
    ).toEqual([false, false]);
  });

  test.each([
    '',
    '*',
    'a.*.test',
    'a.test:0',
    'a.test:70000',
    'http://a.test',
    'a.test/x',
    '10.0.0.0/8',
    '1.2.3',
    'a b',
  ])('%j is refused as a host', (text) => {
    expect(() => parseAllowRule(text)).toThrow('not a host');
  });
});

describe('the return planner', () => {
  const tree = (files) => new Map(Object.entries(files).map(([path, oid]) => [path, { mode: '100644', oid }]));
  const plan = (local, remote, more) => {
    const result = planReturn({
      base: tree({ a: '1', b: '1' }),
      local: tree(local),
      remote: tree(remote),
      stayedBehind: new Set(),
      gitStateChanged: false,
      strategy: 'plain',
      ...more,
    });
    const paths = (list) => list.map(({ path }) => path).join();
    return result.apply
      ? `write ${paths(result.writes)}; merge ${paths(result.merges)}; conflict ${result.conflicts.join()}`
      : 'nothing';
  };

  test.each([
    ['mine', 'write c; merge ; conflict '],
    ['theirs', 'write a,b,c; merge ; conflict '],
    [undefined, 'write c; merge a; conflict b'],
  ])('the choice %s settles only the files that both sides changed', (side, expected) => {
    expect(plan({ a: '2', b: '2' }, { a: '3', c: '1' }, { strategy: 'auto', pickFor: () => side })).toBe(expected);
  });

  test.each([
    [
      'an unchanged laptop takes the work',
      { a: '1', b: '1' },
      { a: '2', c: '1' },
      {},
      'write a,b,c; merge ; conflict ',
    ],
    ['a changed laptop takes nothing', { a: '1', b: '2' }, { a: '2', b: '1' }, {}, 'nothing'],
    [
      'the same edit on both sides is no change',
      { a: '2', b: '1' },
      { a: '2', b: '2' },
      {},
      'write b; merge ; conflict ',
    ],
    ['a moved HEAD is a change', { a: '1', b: '1' }, { a: '2', b: '1' }, { gitStateChanged: true }, 'nothing'],
    [
      'what stayed behind is no change, and is not deleted',
      { a: '1', b: '9' },
      { a: '2' },
      { stayedBehind: new Set(['b']) },
      'write a; merge ; conflict ',
    ],
    [
      'a merge joins edits, and names an edit against a deletion',
      { a: '3', b: '3' },
      { a: '2' },
      { strategy: 'merge' },
      'write ; merge a; conflict b',
    ],
    [
      'theirs leaves what only the laptop changed',
      { a: '3', b: '3' },
      { a: '2', b: '1' },
      { strategy: 'theirs' },
      'write a; merge ; conflict ',
    ],
  ])('%s', (_name, local, remote, more, expected) => expect(plan(local, remote, more)).toBe(expected));
});
