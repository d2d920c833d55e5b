import { expect, test } from 'vitest';
import { checkStores } from '../../electron/engine/store-upkeep';
import { read } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

async function afterReturn(damage) {
  const t = twoRepos(`${START} echo mine > a.txt`);
  await t.handOff();
  t.there('echo theirs > a.txt');
  await t.back();
  t.here(`cd ${t.lidhopHome}/stores/*; chmod -R u+w .; ${damage}`);
  return t;
}

test.each([
  ['an empty HEAD', ': > HEAD', 'ok'],
  ['no HEAD and no refs', 'rm -r HEAD refs', 'ok'],
  ['a junk config', 'echo "[[" > config', 'ok'],
  ['an empty ref for its owned checkpoint', ': > refs/heads/lidhop/owned', 'ok'],
  ['damaged indexes', 'truncate -s 100 objects/pack/*.idx', 'warn'],
  ['empty loose objects', 'truncate -s 0 objects/??/*', 'warn'],
  ['packs that lack their last bytes', 'truncate -s -10 objects/pack/*.pack', 'warn'],
])('a store with %s is repaired, and loses nothing', async (_, damage, status) => {
  const t = await afterReturn(damage);
  expect((await checkStores(t.lidhopHome)).map((check) => check.status)).toEqual([status]);
  expect((await checkStores(t.lidhopHome)).map((check) => check.status)).toEqual(['ok']);
  await t.undo();
  expect(read(t.repo, 'a.txt')).toBe('mine\n');
});

test('damage that can’t be repaired is named, and an undo then changes no file', async () => {
  const t = await afterReturn('truncate -s 20 objects/pack/*.pack; rm -r objects/??');
  await expect(t.undo()).rejects.toMatchObject({ code: 'store_damaged' });
  const [{ id }] = await t.history();
  expect([read(t.repo, 'a.txt'), (await checkStores(t.lidhopHome))[0].detail]).toEqual([
    'theirs\n',
    expect.stringContaining(`saved for undoing ${id} are missing`),
  ]);
});
