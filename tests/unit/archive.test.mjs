import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { extract } from '../../electron/system/archive';
import { snapshot } from '../helpers/index.mjs';

async function forge(...headers) {
  const archive = pack();
  for (const header of [{ name: 'top', type: 'directory' }, ...headers])
    archive.entry(header, header.type ? '' : 'text');
  archive.finalize();
  return gzipSync(await buffer(archive));
}

function unpack(bytes, limits = { bytes: 1000, files: 100 }) {
  const folder = mkdtempSync(join(tmpdir(), 'archive-'));
  return {
    folder,
    done: extract({ archive: [bytes], target: join(folder, 'copy'), limits, allowsGit: false, replace: rmSync }),
  };
}

test('a sandbox’s archive writes only inside its target, and never through a link', async () => {
  const escapes = ['../out', 'top/../out', '/tmp/out', 'other', 'top/up/out', 'top/up', 'top/.GIT'].map((name) => ({
    name,
  }));
  const links = [
    { name: 'top/up', type: 'symlink', linkname: '../..' },
    { name: 'top/hard', type: 'link', linkname: '/etc/passwd' },
  ];
  const { folder, done } = unpack(await forge(...links, ...escapes, { name: 'top/fine' }));
  expect(await done).toContain('Left out: hard');
  expect(snapshot(folder)).toEqual({ 'copy/up': 'link ../..', 'copy/fine': 'file text' });
});

test('one that is cut short or too large leaves nothing', async () => {
  const whole = await forge({ name: 'top/a' }, { name: 'top/b' });
  for (const attempt of [() => unpack(whole.subarray(0, -4)), () => unpack(whole, { bytes: 5, files: 100 })]) {
    const { folder, done } = attempt();
    await expect(done).rejects.toThrow();
    expect(snapshot(folder)).toEqual({});
  }
});
