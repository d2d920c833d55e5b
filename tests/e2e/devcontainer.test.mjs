import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DEVCONTAINER_CLI } from '../../build/test-devcontainer-cli.mjs';
import { startCondaMirror } from '../helpers/bare-host.mjs';
import { has, scene, writeFiles } from '../helpers/index.mjs';
import { startRegistry } from '../helpers/registry.mjs';
import { ACCOUNT, IS_THOROUGH, PROGRAMS } from '../lab/places.mjs';
import { BASE_IMAGE, prepareRootless, startPodman } from '../lab/podman.mjs';

const LONG_MS = 900_000;
const CONFIG = '.devcontainer/devcontainer.json';
const LABELLED_IMAGE = 'localhost/team/base:1';
const HOST_SECRET = 'secret-of-the-host';

async function containerHost(s, env, ...flags) {
  const { name, version } = DEVCONTAINER_CLI;
  const tarball = join(PROGRAMS, 'devcontainer-cli', `devcontainers-cli-${version}.tgz`);
  const [registry, mirror] = await Promise.all([
    startRegistry(s, [{ manifest: { name, version }, tarball }]),
    startCondaMirror(),
  ]);
  s.laptop.env.CONDA_CHANNEL_ALIAS = mirror.url;
  const proxy = { ftp_proxy: `http://me:${HOST_SECRET}@127.0.0.1:9` };
  const host = await s.newHost({ env: { ...env, ...proxy, CONDA_CHANNEL_ALIAS: mirror.url, TOKEN: HOST_SECRET } });
  writeFiles(host.home, { '.npmrc': `registry=http://${registry}/\n` });
  await s.laptop.addHost('boxes', host, '--isolation', 'container', ...flags);
  s.laptop.saveKeys();
  return host;
}

/** A web server that is both public.example.test and, to the network policy, a private address. */
async function startSite() {
  const asked = [];
  const servers = ['192.88.100.1', '127.0.0.2'].map((address) => [
    address,
    createServer((request, response) => response.end(`page ${asked.push(request.url)}\n`)),
  ]);
  for (const [address, server] of servers) {
    await once(server.listen(0, address), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
  }
  const [open, internal] = servers.map(([address, server]) => `${address}:${server.address().port}`);
  return { asked, open, internal };
}

async function rehearse(s, script, ...flags) {
  s.model.scripts.default = [{ say: 'Ready.' }];
  const { stdout, stderr } = await s.lidhop(['rehearse', '--yes', ...flags, '--', 'sh', '-c', script]);
  return stdout + stderr;
}

// Only root can give a container its cgroups.
describe.runIf(IS_THOROUGH && process.getuid() === 0 && !ACCOUNT)('devcontainer.json on Podman', () => {
  let engine;
  beforeAll(async () => {
    engine = await startPodman();
  });
  afterAll(() => engine?.close());

  test(
    'its Dockerfile, features, variables and commands are honoured, and nothing opens the host',
    async () => {
      const site = await startSite();
      const s = await scene({
        isBare: true,
        files: {
          [CONFIG]: `\uFEFF// The team's\r\n${JSON.stringify({
            build: {
              dockerfile: 'Dockerfile',
              context: '..',
              args: { BASE: LABELLED_IMAGE, WORD: '${localEnv:TOKEN:plain}' },
              options: ['--network=host'],
            },
            features: { './greeter': { greeting: 'hello' } },
            containerEnv: { DATA: '${containerWorkspaceFolder}/data', STOLEN: '${localEnv:TOKEN}', 'TOK*': '' },
            remoteEnv: { PATH: '${containerEnv:PATH}:/opt/team' },
            initializeCommand: 'touch "$HOME/initialized"',
            onCreateCommand: ['sh', '-c', 'echo create >> order.txt'],
            postCreateCommand: { one: 'echo post >> order.txt' },
            postStartCommand: 'sleep 600',
            mounts: ['source=/,target=/host,type=bind'],
            privileged: true,
          })}`,
          '.devcontainer/Dockerfile': [
            'ARG BASE',
            'FROM ${BASE}',
            'ARG WORD',
            'COPY tools /opt/team',
            `RUN --mount=type=cache,target=/cache curl -sf http://${site.open}/built > /opt/page \\`,
            '  # These two must fail.',
            `  && ! curl -sf http://${site.internal}/proxied && ! curl -sf --noproxy '*' http://${site.open}/direct`,
            'RUN echo "$WORD" > /opt/word && env > /opt/build-env && rm /usr/bin/tmux /usr/bin/git /usr/bin/node',
          ].join('\r\n'),
          '.devcontainer/greeter/devcontainer-feature.json': JSON.stringify({
            id: 'greeter',
            version: '1.0.0',
            options: { greeting: { type: 'string', default: 'hi' } },
            securityOpt: ['seccomp=unconfined'],
            postCreateCommand: 'echo feature >> order.txt',
          }),
          '.devcontainer/greeter/install.sh': '#!/bin/sh\necho "$GREETING" > /opt/greeting\n',
          'tools/team-tool': '#!/bin/sh\necho team tool\n',
          '.gitignore': 'tools/ignored\n',
        },
      });
      await s.sh('chmod +x tools/team-tool; echo private > tools/ignored; echo KEY=1 > tools/.env');
      const label = 'devcontainer.metadata=[{"capAdd": ["SYS_ADMIN"], "containerEnv": {"FROM_LABEL": "yes"}}]';
      writeFiles(s.folder, { 'base/Dockerfile': `FROM ${BASE_IMAGE}` });
      await engine.podman(['build', '--label', label, '--tag', LABELLED_IMAGE, join(s.folder, 'base')]);
      const host = await containerHost(s, engine.env);

      s.model.scripts.default = [{ shell: 'team-tool > seen.txt' }, { say: 'Done.' }];
      const { code, stderr } = await s.lidhop(['run', 'claude', '--prompt', 'Go.', '--yes']);
      expect(code, stderr).toBe(0);
      for (const refused of ['"mounts"', '"privileged"', '"initializeCommand"', '"build.options"', '${localEnv:TOKEN}'])
        expect(stderr).toContain(`${CONFIG} asks for ${refused}`);
      expect(stderr).toContain('The feature ./greeter asks for "securityOpt"');
      expect(stderr).toContain('The image of devcontainer.json asks for "capAdd"');
      expect((await s.json(['wait'])).summary).toBe('Done.');

      const script =
        'cat seen.txt order.txt /opt/page /opt/word /opt/greeting; ls -A /opt/team; echo "$DATA [$STOLEN] $FROM_LABEL"';
      expect((await s.inSandbox(script)).stdout.split('\n')).toEqual([
        ...['team tool', 'create', 'feature', 'post', 'page 1', 'plain', 'hello', 'team-tool'],
        ...[`${s.repo}/data [] yes`, ''],
      ]);
      expect((await s.inSandbox('type -p git tmux node')).stdout.match(/for-images/g)).toHaveLength(3);
      expect((await s.inSandbox('grep CapEff /proc/self/status; ls /host')).stdout).toMatch(/^CapEff:\s0+\n$/);
      const { stdout: variables } = await s.inSandbox('cat /opt/build-env; env');
      expect(variables).toContain('WORD=plain');
      expect(variables).not.toContain(HOST_SECRET);
      expect([site.asked, has(host.home, 'initialized')]).toEqual([['/built'], false]);

      // An edit outside what the Dockerfile copies needs no new build.
      await s.json(['back']);
      writeFileSync(join(s.repo, 'notes.txt'), 'More.\n');
      await s.json(['handoff', '--yes']);
      expect((await s.inSandbox('cat /opt/greeting')).stdout).toBe('hello\n');
      expect(readdirSync(join(host.home, '.lidhop/devcontainers'))).toEqual([
        expect.stringMatching(/\.v1\.json$/),
        `cli-${DEVCONTAINER_CLI.version}`,
      ]);
    },
    LONG_MS,
  );

  test(
    'a build that the policy or the host stops leaves the default image, and --image wins',
    async () => {
      const site = await startSite();
      const dockerfile = `FROM ${BASE_IMAGE}\nRUN curl -sf http://${site.open}/built > /opt/page\n`;
      const s = await scene({
        isBare: true,
        files: { '.devcontainer.json': '{"dockerFile": "Dockerfile"}', Dockerfile: dockerfile },
      });
      await containerHost(s, await prepareRootless(join(s.folder, 'rootless')));
      await s.finishedSession('claude');
      const which = 'cat /opt/page 2>/dev/null || echo default image';
      const closed = await rehearse(s, which, '--network', 'allowlist', '--allow', 'other.test');
      expect(closed).toContain(`The network policy refused ${site.open}. Add --allow ${site.open}.`);
      expect(closed).toMatch(/^default image$/m);
      expect(await rehearse(s, which, '--network', 'allowlist', '--allow', site.open)).toMatch(/^page 1$/m);

      writeFiles(s.repo, { '.devcontainer.json': `{"image": "${site.internal}/team/dev:1"}` });
      expect(await rehearse(s, which)).toContain(`does not allow the registry of ${site.internal}/team/dev:1`);
      writeFiles(s.repo, { '.devcontainer.json': `{"image": "${BASE_IMAGE}", "postCreateCommand": "sudo true"}` });
      expect(await rehearse(s, which)).toContain('devcontainer.json: postCreateCommand failed');

      await s.json(['host', 'edit', 'boxes', '--image', BASE_IMAGE]);
      expect(await rehearse(s, which)).not.toMatch(/follows|Preparing the image|postCreateCommand/);
      expect(site.asked).toEqual(['/built']);
    },
    LONG_MS,
  );
});
