import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NoticeList } from '../../electron/app/notices';
import { inCents, NEW_METER } from '../../shared/model/cost';
import { roundedRows, sumOfParts } from '../../shared/model/spending';
import { MINUTE, SECOND } from '../../shared/text/quantities';
import { groupOf } from '../../shared/view/app-status';
import { repoName } from '../../shared/view/repo-names';
import { reportsLine } from '../../shared/view/report';
import { NOW, stateWith } from './support/app-state.mjs';
import { folderWith } from './support/folder.mjs';

const viewWith = (changes, more) => ({ ...stateWith(changes).sandboxes[0], ...more });
const SPENT = { state: 'stopped', agentState: 'interrupted', stopReason: 'budget' };
const costing = (tokensUsd) => ({ meter: { ...NEW_METER, tokensUsd } });

test.each([
  ['at work', {}, {}, 'working'],
  ['done', { agentState: 'done' }, {}, 'finished'],
  ['failed', { agentState: 'failed' }, {}, 'needsYou'],
  ['paused', { state: 'paused' }, {}, 'needsYou'],
  ['out of budget', { ...SPENT, ...costing(10) }, {}, 'needsYou'],
  ['home', { agentState: 'done' }, { work: 'home' }, 'finished'],
  ['home with conflicts', { agentState: 'done' }, { work: 'home', conflicts: ['a.js'] }, 'needsYou'],
  ['kept aside on purpose', { agentState: 'done' }, { work: 'fetched', keptAside: true }, 'finished'],
  ['fetched, and not applied', { agentState: 'done' }, { work: 'fetched' }, 'needsYou'],
])('a sandbox that is %s has its group', (_, changes, more, group) => {
  expect(groupOf(viewWith(changes, more))).toBe(group);
});

test('repos of one name are told apart by as few folders as it takes', () => {
  const repos = ['/me/work/shop', '/me/play/shop', '/old/play/shop', '/me/api', 'C:\\code\\shop'];
  expect(repos.map((repo) => repoName(repo, repos))).toEqual([
    'work/shop',
    'me/play/shop',
    'old/play/shop',
    'api',
    'code/shop',
  ]);
});

test('the tray tells of the night in one line', () => {
  const changes = { commits: 2, files: 3, addedLines: 1200, removedLines: 4 };
  const done = { view: viewWith({ agentState: 'done', ...costing(0.5) }), changes };
  const failed = { view: viewWith({ agentState: 'failed' }, { repo: '/api' }), changes: null };
  expect([reportsLine([done]), reportsLine([done, failed])]).toEqual([
    'While you were away: shop finished · 2 commits, 3 files, +1,200 −4 · $0.50',
    'While you were away: shop finished, api failed',
  ]);
});

test('amounts that are shown add up to the total that is shown, however they are grouped', () => {
  const cents = (usd) => Math.round(usd * 100);
  const amount = fc.integer({ min: 0, max: 99_999 }).map((count) => count / 10_000);
  fc.assert(
    fc.property(fc.array(fc.tuple(amount, amount, amount)), (amounts) => {
      const exact = amounts.flat();
      inCents(exact).forEach((usd, position) => expect(Math.abs(usd - exact[position])).toBeLessThan(0.0101));
      const rows = roundedRows(
        amounts.map(([standbyUsd, busyUsd, tokensUsd]) => ({
          standbyUsd,
          computeUsd: standbyUsd + busyUsd,
          tokensUsd,
        })),
      );
      const halves = [rows.slice(0, 2), rows.slice(2)].map((half) => cents(sumOfParts(half).totalUsd));
      const { totalUsd, standbyUsd, computeUsd, tokensUsd } = sumOfParts(rows);
      expect([halves[0] + halves[1], cents(standbyUsd) + cents(computeUsd) + cents(tokensUsd)]).toEqual([
        cents(totalUsd),
        cents(totalUsd),
      ]);
      expect(Math.abs(totalUsd - exact.reduce((sum, usd) => sum + usd, 0))).toBeLessThan(0.0051);
    }),
    { seed: 1 },
  );
});

describe('the list of notices', () => {
  const titlesIn = async (list, state, now = NOW) => (await list.update(state, now)).unread.map(({ title }) => title);
  const SOON = { deadline: NOW + 5 * MINUTE };

  test.each([
    ['the deadline is extended', SOON, {}, /deadline/],
    [
      'the sandbox is stopped',
      SOON,
      { ...SOON, state: 'stopped', agentState: 'interrupted', stopReason: 'user' },
      /deadline/,
    ],
    ['the budget is raised', { ...SPENT, ...costing(10) }, { ...SPENT, ...costing(0.71) }, /budget/],
    ['a lost sandbox is recovered', { state: 'lost', agentState: 'failed' }, {}, /sandbox was lost/],
  ])('loses one when %s', async (_, before, after, title) => {
    const list = new NoticeList(folderWith({}));
    expect((await titlesIn(list, stateWith(before))).join()).toMatch(title);
    expect((await titlesIn(list, stateWith(after))).join()).not.toMatch(title);
  });

  test('keeps one until it is read, through a restart, and announces it once', async () => {
    const home = folderWith({});
    const done = stateWith({ agentState: 'done' });
    const first = new NoticeList(home);
    await first.update(stateWith({}), NOW);
    first.add({ title: 'It happened', body: '', sandbox: null, offers: null }, NOW - 1);
    const { unread, toAnnounce } = await first.update(done, NOW);
    expect([toAnnounce.map(({ title }) => title), (await first.update(done, NOW)).toAnnounce]).toEqual([
      ['shop: the agent has finished'],
      [],
    ]);

    const second = new NoticeList(home);
    expect(await titlesIn(second, done)).toEqual(unread.map(({ title }) => title));
    second.markRead(unread.filter(({ sandbox }) => sandbox).map(({ key }) => key));
    await second.update(done, NOW);
    expect(await titlesIn(new NoticeList(home), done)).toEqual(['It happened']);
  });

  test('tells of a held agent only once that has lasted, and sleep does not count', async () => {
    const held = stateWith(null, {
      sessions: [{ id: 's', activity: 'working' }],
      protections: [{ sessionId: 's', repo: '/shop', state: 'held', reason: 'outcome_unknown', detail: '' }],
    });
    const list = new NoticeList(folderWith({}));
    const morning = NOW + 480 * MINUTE;
    const seen = [];
    for (const now of [NOW, morning, morning + 2 * SECOND, morning + 6 * SECOND])
      seen.push(await titlesIn(list, held, now));
    expect(seen).toEqual([[], [], [], ['shop: the agent is held']]);
  });
});
