import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { newBareHost } from '../helpers/bare-host.mjs';
import { gate, has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { PROXY_PASSWORD, startProxy } from '../helpers/proxy.mjs';
import { CLAUDE_PACKAGES, startRegistry } from '../helpers/registry.mjs';
import { IS_THOROUGH, LAB, PROGRAMS } from '../lab/places.mjs';

const LONG_MS = 900_000;
const SET_UP = ['host', 'setup', 'box'];

const filesIn = (host, folder = '') =>
  has(host.home, '.lidhop', folder) ? readdirSync(join(host.home, '.lidhop', folder)) : [];
const leftovers = (host) => [...filesIn(host).filter((name) => name.startsWith('setup.')), ...filesIn(host, 'runtime')];

/** Serves another package in the place of those whose names match. It would unpack, so only its checksum gives it away. */
const swapping = (pattern) => (file, response) => {
  const folder = join(PROGRAMS, 'conda-mirror/linux-64');
  const other = readdirSync(folder).find((name) => name.startsWith('libcap'));
  return pattern.test(file) && response.end(readFileSync(join(folder, other)));
};

/** The scripted model behind TLS, under a name that only the proxy knows. */
async function startTlsModel(s, name) {
  const request = `-subj /CN=${name} -addext subjectAltName=DNS:${name}`;
  await s.laptop.sh(s.folder, `openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.pem ${request} 2>&1`);
  const server = createTlsServer({ key: read(s.folder, 'tls.key'), cert: read(s.folder, 'tls.pem') }, (client) => {
    const model = connect(Number(new URL(s.model.url).port), '127.0.0.1');
    for (const [from, to] of [
      [client, model],
      [model, client],
    ])
      from.on('error', () => to.destroy()).pipe(to);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { url: `https://${name}:${server.address().port}`, authority: join(s.folder, 'tls.pem') };
}

describe.runIf(IS_THOROUGH)('a bare server', () => {
  test(
    'a wrong checksum, a cut connection and two runs at once leave it whole, and it resumes at boot',
    async () => {
      const s = await scene({ isBare: true });
      const host = await newBareHost(s, { homeName: 'my home' });
      const { mirror } = host;
      await s.laptop.addHost('box', host, '--keep-keys');

      for (const pattern of [/micromamba/, /tmux/]) {
        mirror.intercept = swapping(pattern);
        expect(await s.error(SET_UP)).toMatchObject({
          code: 'install_failed',
          message: expect.stringMatching(/checksum|SHA256/i),
        });
        await until('nothing is left', () => leftovers(host).length === 0);
      }

      const downloading = gate();
      mirror.intercept = (file) => /nodejs/.test(file) && !downloading.open();
      const cut = s.error(SET_UP);
      await downloading.promise;
      host.cutLinks();
      expect((await cut).code).toBe('host_unreachable');
      await until('nothing is left', () => leftovers(host).length === 0);

      mirror.intercept = () => false;
      await Promise.all([s.json(SET_UP), s.json(SET_UP)]);
      const links = filesIn(host, 'runtime/bin');
      const targets = await host.sh('readlink .lidhop/runtime/bin/*');
      expect(links).toEqual(['bwrap', 'git', 'node', 'npm', 'npx', 'tmux']);
      expect(leftovers(host).filter((name) => name !== 'bin' && !targets.includes(name))).toEqual([]);
      expect(readdirSync(host.home)).toEqual(['.lidhop']);

      mirror.asked.length = 0;
      const { checks } = await s.json(SET_UP);
      expect([mirror.asked, checks.filter(({ status }) => status === 'fail')]).toEqual([[], []]);
      expect(read(host.home, '.lidhop/bin/resume-at-boot')).toContain(`PATH=${host.home}/.lidhop/runtime/bin:`);

      s.laptop.saveKeys();
      await s.run([{ shell: 'git commit -q --allow-empty -m "npm $(npm --version)"' }, { say: 'Committed.' }]);
      expect((await s.json(['wait'])).summary).toBe('Committed.');
      const { stdout } = await s.inSandbox('git log -1 --format=%s; type -p git tmux node; /usr/bin/git --version');
      expect(stdout).toMatch(/^npm \d[\d.]+\n.*runtime\/bin\/git\n.*runtime\/bin\/tmux\n.*node\n$/);
    },
    LONG_MS,
  );

  test(
    'only what is missing is installed, and nothing on a disk that is too full',
    async () => {
      const s = await scene({ isBare: true });
      const host = await newBareHost(s, { hidden: ['tmux'] });
      await s.laptop.addHost('box', host);
      await s.json(SET_UP);
      expect(filesIn(host, 'runtime/bin')).toEqual(['tmux']);
      expect(host.mirror.asked.join()).not.toMatch(/nodejs|\/git-|bubblewrap/);

      const small = await scene({ isBare: true, disks: { host: `${LAB}/disks/3` } });
      const full = await newBareHost(small);
      await small.laptop.addHost('box', full);
      expect([(await small.error(SET_UP)).code, leftovers(full)]).toEqual(['disk_full', []]);
    },
    LONG_MS,
  );

  test(
    'behind a proxy, set-up and the model work, and its password stays on the host',
    async () => {
      const s = await scene({ isBare: true });
      const [proxy, model, registry] = await Promise.all([
        startProxy(s, ['conda.corp.test', 'npm.corp.test', 'model.corp.test']),
        startTlsModel(s, 'model.corp.test'),
        startRegistry(s, CLAUDE_PACKAGES),
      ]);
      writeFiles(s.folder, { environment: `HTTP_PROXY="${proxy.url}"\r\n` });
      const host = await newBareHost(s, {
        lacking: ['claude'],
        files: { '/etc/environment': join(s.folder, 'environment') },
      });
      const profile = (httpsProxy) =>
        writeFiles(host.home, {
          '.profile': [
            'echo Welcome',
            `export https_proxy=${httpsProxy} NODE_EXTRA_CA_CERTS=${model.authority}`,
            `export CONDA_CHANNEL_ALIAS=http://conda.corp.test:${host.mirror.port}/`,
            `export npm_config_registry=http://${registry.replace('127.0.0.1', 'npm.corp.test')}/`,
          ].join('\n'),
        });
      profile(proxy.url);
      await s.laptop.addHost('box', host);
      await s.json([...SET_UP, '--agent', 'claude']);
      expect(filesIn(host, 'agents/versions')).toEqual([expect.stringMatching(/^claude-[\d.]+$/)]);

      await s.json(['key', 'set', 'claude', '--base-url', model.url], { input: SAVED_KEYS.claude });
      await s.run([{ say: 'Through the proxy.' }]);
      expect((await s.json(['wait'])).summary).toBe('Through the proxy.');
      for (const request of ['GET http://conda.corp.test', 'GET http://npm.corp.test', 'CONNECT model.corp.test'])
        expect(proxy.log()).toContain(request);
      const { stdout: environments } = await s.inSandbox('cat /proc/[0-9]*/environ /etc/environment');
      expect(environments).toContain('lidhop-placeholder');
      expect(environments).not.toContain(PROXY_PASSWORD);

      profile(proxy.url.replace('me:', 'somebody:'));
      const { stdout, stderr } = await s.lidhop(['doctor']);
      expect(stdout).toMatch(/can’t be reached.*needs the right user and password/);
      const written = await host.sh(
        `grep -rl ${PROXY_PASSWORD} .lidhop --exclude-dir=runtime --exclude-dir=agents || true`,
      );
      expect([written.trim(), (stdout + stderr).includes(PROXY_PASSWORD)]).toEqual([
        '.lidhop/login-environment.v1.json',
        false,
      ]);
    },
    LONG_MS,
  );
});
