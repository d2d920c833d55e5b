import { expect, test } from 'vitest';
import { markKept, markMoved, readClaim, sandboxHolding, saveClaim } from '../../electron/store/fence';
import { folderWith } from './support/folder.mjs';

const ID = 'calm-otter';
const clock = { sinceBoot: () => ({ boot: 'this', ms: 1000 }) };
const newHome = (files) => folderWith({ [`sandboxes/${ID}/record.json`]: '{}', 'sandboxes/.DS_Store': '', ...files });
const holders = (home) => Promise.all(['a', 'bb', 'b'].map((session) => sandboxHolding(home, session, clock)));

test.each([
  ['free', undefined],
  [{ boot: 'this', ms: 2000 }, undefined],
  [{ boot: 'this', ms: 1000 }, 'held'],
  [{ boot: 'earlier', ms: 2000 }, 'held'],
  ['held', 'held'],
])('the fence %j leaves each of a claim’s sessions %s, and no other', async (fence, state) => {
  const home = newHome();
  saveClaim(home, ID, { sessionIds: ['a', 'bb'], epoch: 1, fence }, false);
  const holder = state && { id: ID, state };
  expect(await holders(home)).toEqual([holder, holder, undefined]);
});

test('sessions that have moved are held until they are kept here', async () => {
  const home = newHome();
  await markMoved(home, ID, ['a', 'bb']);
  const holder = { id: ID, state: 'moved' };
  expect(await holders(home)).toEqual([holder, holder, undefined]);
  await markKept(home, ID);
  expect(await holders(home)).toEqual([undefined, undefined, undefined]);
});

test('an earlier release’s claim has one session', async () => {
  const home = newHome({ [`sandboxes/${ID}/claim.v1`]: 'a 7 held\n' });
  expect(await readClaim(home, ID)).toEqual({ sessionIds: ['a'], epoch: 7, fence: 'held' });
});
