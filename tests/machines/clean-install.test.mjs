import { join } from 'node:path';
import { expect, test } from 'vitest';
import { read, scene } from '../helpers/index.mjs';
import { LAB } from '../lab/places.mjs';
import { MACHINES } from './support/places.mjs';

test('on a Debian with only what the deb depends on, it installs, makes a round trip, and is removed whole', async () => {
  const s = await scene();
  const system = join(s.folder, 'system');
  await s.sh(`cp -a ${MACHINES}/clean/root ${system} && cp ${MACHINES}/lidhop.deb ${system}/tmp`);
  const mounts = ['--bind', system, '/', '--proc', '/proc', '--dev', '/dev', '--bind', LAB, LAB, '--chdir', s.repo];
  async function inSystem(script) {
    const command = ['env', 'PATH=/usr/bin:/usr/sbin:/bin:/sbin', 'sh', '-ec', script];
    const { code, stdout, stderr } = await s.laptop.start('bwrap', [...mounts, ...command]).done;
    if (code !== 0) throw new Error(stderr + stdout);
    return stdout;
  }

  await inSystem('! command -v node; dpkg -i /tmp/lidhop.deb');
  const missingLibraries = "ldd /opt/Lidhop/lidhop-app /opt/Lidhop/*.so* | grep 'not found' || true";
  expect([await inSystem(missingLibraries), await inSystem('stat -c %a /opt/Lidhop/chrome-sandbox')]).toEqual([
    '',
    '4755\n',
  ]);

  await s.finishedSession('claude', [{ shell: 'echo far > far.txt' }, { say: 'Done.' }]);
  await inSystem('lidhop handoff --yes; lidhop wait; lidhop back --yes');
  expect(read(s.repo, 'far.txt')).toBe('far\n');

  await inSystem('dpkg -r lidhop');
  expect(await inSystem("find /opt /usr -iname '*lidhop*' 2>/dev/null || true")).toBe('');
});
