import { mkdtempSync } from 'node:fs';
import { expect, test } from 'vitest';
import { whileNothingMoves, withRepoLock } from '../../electron/store/repos';

test('`whileNothingMoves` and the move of any repo exclude each other', async () => {
  const home = mkdtempSync('/tmp/locks-');
  const move = (root, work = async () => 'moved') => withRepoLock(home, root, work, 0);
  const expectBusy = (attempt) => expect(attempt).rejects.toMatchObject({ code: 'busy' });
  for (const root of ['/shop', '/blog'])
    await move(root, () => expectBusy(whileNothingMoves(home, async () => undefined)));
  await whileNothingMoves(home, () => Promise.all([expectBusy(move('/shop')), expectBusy(move('/blog'))]));
  expect(await move('/shop')).toBe('moved');
});
