// Unpacking what `lidhop cp` fetches from a sandbox, which may have forged it.
import { readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { archiveOf, extract } from '../../electron/system/archive';
import { folderWith } from './support/folder.mjs';

const LIMITS = { bytes: 1000, files: 100 };

async function forge(...headers) {
  const archive = pack();
  for (const header of [{ name: 'top', type: 'directory' }, ...headers])
    archive.entry(header, header.type ? '' : 'text');
  archive.finalize();
  return gzipSync(await buffer(archive));
}

const unpack = (folder, archive, limits = LIMITS) =>
  extract({ archive, target: join(folder, 'copy'), limits, allowsGit: false, replace: rmSync });

test.skipIf(process.platform === 'win32')(
  'an archive writes only inside its target, and never through a link',
  async () => {
    const outer = folderWith({ 'inner/mine': 'mine' });
    const folder = join(outer, 'inner');
    const links = [
      { name: 'top/up', type: 'symlink', linkname: '../..' },
      { name: 'top/hard', type: 'link', linkname: join(folder, 'mine') },
    ];
    const escapes = ['../out', 'top/../out', join(outer, 'out'), 'other', 'top/up/out', 'top/up', 'top/.GIT'];
    const archive = await forge(...links, ...escapes.map((name) => ({ name })), { name: 'top/fine' });

    const leftOut = ['hard', '../out', '../out', join(outer, 'out'), 'other', 'up/out', 'up', '.GIT'];
    expect(await unpack(folder, [archive])).toEqual(leftOut.map((name) => `Left out: ${name}`));
    expect([outer, folder, join(folder, 'copy')].map((path) => readdirSync(path).sort())).toEqual([
      ['inner'],
      ['copy', 'mine'],
      ['fine', 'up'],
    ]);
    expect([readlinkSync(join(folder, 'copy/up')), readFileSync(join(folder, 'copy/fine'), 'utf8')]).toEqual([
      '../..',
      'text',
    ]);
  },
);

const TOO_LARGE = { code: 'too_large', message: 'The copy is over the limit on size or files.' };
const whole = await forge({ name: 'top/a' }, { name: 'top/b' });

test.each([
  ['lacks its last bytes', whole.subarray(0, -4), LIMITS, { code: 'Z_BUF_ERROR' }],
  [
    'has a wrong checksum',
    Buffer.from(whole).fill(0, whole.length - 8, whole.length - 4),
    LIMITS,
    { code: 'Z_DATA_ERROR' },
  ],
  ['has one byte too many', whole, { bytes: 7, files: 3 }, TOO_LARGE],
  ['has one entry too many', whole, { bytes: 8, files: 2 }, TOO_LARGE],
])('an archive that %s fails for that reason, and changes nothing', async (_name, archive, limits, error) => {
  const folder = folderWith({ 'copy/a': 'mine' });
  await expect(unpack(folder, [archive], limits)).rejects.toMatchObject(error);
  expect([readdirSync(folder), readdirSync(join(folder, 'copy'))]).toEqual([['copy'], ['a']]);
  expect(readFileSync(join(folder, 'copy/a'), 'utf8')).toBe('mine');
});

test('an archive that is exactly at both limits arrives', async () => {
  const folder = folderWith();
  expect(await unpack(folder, [whole], { bytes: 8, files: 3 })).toEqual([]);
  expect([readdirSync(folder), readdirSync(join(folder, 'copy')).sort()]).toEqual([['copy'], ['a', 'b']]);
});

test('a folder is merged into the target, without its .git', async () => {
  const source = folderWith({ 'deep/a': 'new', '.git/config': 'x' });
  const folder = folderWith({ 'copy/deep/a': 'old', 'copy/b': 'mine' });
  expect(await unpack(folder, await archiveOf(source))).toEqual(['Left out: .git']);
  expect(readdirSync(join(folder, 'copy')).sort()).toEqual(['b', 'deep']);
  expect(readFileSync(join(folder, 'copy/deep/a'), 'utf8')).toBe('new');
  await expect(archiveOf(join(source, 'gone'))).rejects.toMatchObject({ code: 'no_such_file' });
});
