import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { cloudScene } from '../helpers/clouds.mjs';
import { has, read, scene, writeFiles } from '../helpers/index.mjs';
import { startRegistry } from '../helpers/registry.mjs';
import { MISE_PACKAGE, MONOREPO, nodeFiles, startToolMirrors, VERSIONS } from '../helpers/tool-mirrors.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { BASE_IMAGE, startPodman } from '../lab/podman.mjs';

const thorough = test.runIf(IS_THOROUGH);

/** A double of a tool's archive, whose programs only print `text`. */
async function archiveOf(s, top, programs, text) {
  const folder = join(s.folder, 'archives');
  writeFiles(folder, Object.fromEntries(programs.map((name) => [`${top}/bin/${name}`, `#!/bin/sh\necho ${text}\n`])));
  await s.laptop.sh(folder, `chmod -R +x ${top}; tar -czf ${top}.tgz ${top}`);
  return readFileSync(join(folder, `${top}.tgz`));
}

const node99 = async (s) =>
  nodeFiles('99.1.0', await archiveOf(s, `node-v99.1.0-linux-${process.arch}`, ['node', 'npm'], 'v99.1.0'));

function runWith(s, { flags, env }, steps = [{ say: 'Done.' }], agent = 'claude') {
  s.model.scripts.default = steps;
  return s.json(['run', agent, '--prompt', 'Go.', '--yes', '--network', 'allowlist', ...flags], { env });
}

test.runIf(IS_THOROUGH)(
  'each folder gets the Node that it names, in the repo’s own set-up and for the agent',
  async () => {
    const s = await scene({
      files: {
        '.nvmrc': '\ufeffv99 # the future\r\n',
        'old/.tool-versions': `nodejs ${process.versions.node}\n`,
        '.lidhop.json': '{"setup": "node -v > versions.txt"}',
      },
    });
    const mirrors = await startToolMirrors(s, { files: await node99(s) });
    // This Node could not run Codex's launcher.
    const steps = [{ shell: '{ node -v; cd old; node -v; } >> versions.txt 2>&1' }, { say: 'Done.' }];
    const { id, setup } = await runWith(s, mirrors, steps, 'codex');
    expect(setup, setup.output).toMatchObject({ ok: true });
    await s.untilDone(id);
    expect(read(s.host.sandboxFolder(id), 'box/repo/versions.txt')).toBe(`v99.1.0\nv99.1.0\n${process.version}\n`);
  },
);

thorough(
  'a pnpm monorepo with a Python service passes its tests, and a second sandbox downloads no Node',
  async () => {
    const s = await scene({ files: MONOREPO });
    const mirrors = await startToolMirrors(s);
    for (const round of [1, 2]) {
      const { setup } = await runWith(s, mirrors);
      expect(setup, setup.output).toMatchObject({ ok: true });
      const { code, stdout, stderr } = await s.inSandbox('pnpm test');
      expect([code, stdout], `round ${round}: ${stderr}`).toEqual([0, expect.stringContaining(`on v${VERSIONS.node}`)]);
      // What one sandbox does to its tools stays in it.
      const damage =
        'for node in ~/.local/share/mise/installs/node/24/bin/node /lidhop/link/mise; do echo > $node; done';
      expect((await s.inSandbox(damage)).stderr).toMatch(/^[^\n]*mise: Read-only file system\n$/);
      await s.json(['rm', '--force']);
    }
    expect(mirrors.sent.filter((path) => /node-.*\.tar\.gz$/.test(path))).toHaveLength(1);
  },
  300_000,
);

thorough(
  '.python-version is installed (a double of Python’s archive), and a version in the host’s nvm is used',
  async () => {
    const s = await scene({ files: { 'api/.python-version': '3.99\n', 'web/.nvmrc': '98.x\n' } });
    writeFiles(s.host.home, { '.nvm/versions/node/v98.0.0/bin/node': '#!/bin/sh\necho from-nvm\n' });
    await s.laptop.sh(s.host.home, 'chmod -R +x .nvm');
    const platform = `${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-unknown-linux-gnu`;
    const name = `cpython-3.99.1+20250101-${platform}-install_only_stripped.tar.gz`;
    // mise rewrites this file for the folder that it installs into.
    writeFiles(join(s.folder, 'archives'), {
      'python/lib/python3.99/_sysconfigdata__linux.py':
        '# system configuration generated and used by the sysconfig module\nbuild_time_vars = {}\n',
    });
    const files = {
      [`/mise-versions.jdx.dev/tools/python-precompiled-${platform}.gz`]: gzipSync(`${name}\n`),
      [`/github.com/astral-sh/python-build-standalone/releases/download/20250101/${name}`]: await archiveOf(
        s,
        'python',
        ['python3'],
        'Python 3.99.1',
      ),
    };
    const { setup } = await runWith(s, await startToolMirrors(s, { files }));
    expect(setup, setup.output).toMatchObject({ ok: true });
    const { stdout, stderr } = await s.inSandbox(
      '(cd api; python3 -V); (cd web; node); node -v; python3 -c "print(42)"',
    );
    expect(stdout).toBe(`Python 3.99.1\nfrom-nvm\n${process.version}\n42\n`);
    // mise remarks on nvm's spelling of the version, and on nothing else.
    expect(stderr).toMatch(/^mise WARN +semver range "98.x".*\n$/);
  },
);

thorough('a download that is denied, or fails its checksum, is reported and not used', async () => {
  const s = await scene({ files: { '.nvmrc': '99', '.lidhop.json': '{"setup": "node -v 2>/dev/null"}' } });
  const mirrors = await startToolMirrors(s, { files: await node99(s) });
  const denied = (await runWith(s, { flags: [] })).setup;
  expect([denied.ok, denied.output]).toEqual([false, expect.stringMatching(/nodejs\.org.*: --allow @registries$/)]);
  await s.json(['rm', '--force']);

  mirrors.files['/dist/v99.1.0/SHASUMS256.txt'] = mirrors.files['/dist/v99.1.0/SHASUMS256.txt'].replace(
    /^\w+/,
    '0'.repeat(64),
  );
  const { setup } = await runWith(s, mirrors);
  expect([setup.ok, setup.output]).toEqual([
    false,
    expect.stringMatching(new RegExp(`^${process.version}\n.*checksum`, 'is')),
  ]);
});

thorough('a mise that is not the pinned one is refused, and a repo that needs none fetches none', async () => {
  const s = await scene({ files: { '.nvmrc': '99' } });
  const other = join(s.folder, 'other-mise');
  writeFiles(other, { 'package.json': JSON.stringify(MISE_PACKAGE.manifest), 'bin/mise': '#!/bin/sh\n' });
  writeFiles(s.host.home, { '.npmrc': `registry=http://${await startRegistry(s, [other])}/\n` });
  const { id, setup } = await s.run([{ say: 'Done.' }]);
  expect([setup.ok, setup.output]).toEqual([false, expect.stringContaining(`a mise that is not ${VERSIONS.mise}`)]);
  expect(has(s.host.sandboxFolder(id), 'link/mise')).toBe(false);
  await s.json(['rm', '--force']);

  writeFiles(s.repo, { '.nvmrc': process.versions.node });
  expect((await s.run([{ say: 'Done.' }])).setup).toEqual({ ok: true, output: '' });
});

thorough('--tools adds a folder and refuses the home, also where the login shell never answers', async () => {
  const s = await scene();
  writeFiles(s.host.home, { 'my sdk/bin/build-it': '#!/bin/sh\necho built\n', '.profile': 'sleep 1000' });
  await s.laptop.sh(s.host.home, 'chmod -R +x "my sdk"');
  expect(await s.error(['host', 'edit', 'box', '--tools', s.laptop.home], { expected: 2 })).toMatchObject({
    code: 'usage',
    message: 'Sandboxes can’t be given ~: it would show the whole home folder.',
  });
  expect((await s.json(['host', 'edit', 'box', '--tools', `${s.laptop.home}/my sdk`])).tools).toEqual(['~/my sdk']);
  await s.run([{ say: 'Done.' }]);
  expect((await s.inSandbox('build-it')).stdout).toBe('built\n');
});

// Only root can give a container its cgroups.
test.runIf(IS_THOROUGH && process.getuid() === 0)(
  'a container gets mise, and keeps its PATH in a login shell',
  async () => {
    const engine = await startPodman();
    onTestFinished(() => engine.close());
    const s = await scene({ isBare: true, files: { '.nvmrc': '99' } });
    const host = await s.newHost({ env: engine.env });
    await s.laptop.addHost('box', host, '--isolation', 'container', '--image', BASE_IMAGE);
    s.laptop.saveKeys();
    const { flags, env } = await startToolMirrors(s, { host, files: await node99(s) });
    // mise doesn't start a download without a certificate authority, and the lab's image has none.
    writeFiles(s.repo, { 'ca.crt': rootCertificates[0] });
    const { setup } = await runWith(s, {
      flags: [...flags, '--env', 'SSL_CERT_FILE'],
      env: { ...env, SSL_CERT_FILE: join(s.repo, 'ca.crt') },
    });
    expect(setup, setup.output).toMatchObject({ ok: true });
    expect((await s.inSandbox('test -f /etc/profile && bash -lc "node -v" && sh -lc "node -v"')).stdout).toBe(
      'v99.1.0\nv99.1.0\n',
    );
    await s.json(['rm', '--force']);
  },
  300_000,
);

thorough('a cloud’s VM (a double) fetches mise by itself', async () => {
  const s = await cloudScene('e2b', { files: { '.nvmrc': '99' } });
  const { address, registry, env } = await startToolMirrors(s, { files: await node99(s) });
  s.cloud.image.ports.push(...[address, registry].map((each) => Number(each.split(':')[1])));
  s.cloud.image.files = { '.npmrc': `registry=http://${registry}/\n` };
  s.model.scripts.default = [{ say: 'Done.' }];
  const { setup } = await s.json(['run', 'claude', '--prompt', 'Go.', '--yes', '--env', 'NVM_NODEJS_ORG_MIRROR'], {
    env,
  });
  expect(setup, setup.output).toMatchObject({ ok: true });
  expect((await s.inSandbox('node -v')).stdout).toBe('v99.1.0\n');
});
