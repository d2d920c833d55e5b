import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openStore, writeBlob } from '../../electron/checkpoint/store';
import { planDevcontainer } from '../../electron/engine/devcontainer/plan';
import { MODE } from '../../shared/model/tree';
import { parseDockerfile, renderDockerfile } from '../../shared/rules/devcontainer/dockerfile';
import { containerVariables, withLifecycle } from '../../shared/rules/devcontainer/settings';

const CONFIG = '.devcontainer/devcontainer.json';
const newFolder = () => realpathSync(mkdtempSync(join(tmpdir(), 'devcontainer-')));

/** Plans for a repo with these files. Those in `staying` are on the disk, but not in the checkpoint. */
async function planFor(files, { host = { isolation: 'container' }, staying = [], links = {} } = {}) {
  const root = newFolder();
  const store = await openStore(join(newFolder(), 'store.git'), 'sha1');
  const work = new Map();
  for (const [path, content] of Object.entries(files)) {
    const bytes = Buffer.from(
      typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), bytes);
    if (!staying.includes(path)) work.set(path, { mode: MODE.file, oid: await writeBlob(store, bytes) });
  }
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(root, path));
  return planDevcontainer(host, root, { store, checkpoint: { work } });
}

describe('the plan', () => {
  const build = (context, dockerfile = 'FROM debian\n') => ({
    [CONFIG]: { build: { dockerfile: 'Dockerfile', context } },
    '.devcontainer/Dockerfile': dockerfile,
  });

  test.each([[{ isolation: 'bubblewrap' }], [{ isolation: 'container', image: 'mine' }]])(
    '%j ignores the file',
    async (host) => {
      expect(await planFor({ [CONFIG]: { image: 'debian' } }, { host })).toEqual({ notes: [] });
    },
  );

  test('the file can opt out', async () => {
    expect(await planFor({ [CONFIG]: { image: 'debian', customizations: { lidhop: { enabled: false } } } })).toEqual({
      notes: [],
    });
  });

  test.each([
    ['mounts', ['source=/,target=/host,type=bind']],
    ['workspaceMount', 'source=/,target=/w,type=bind'],
    ['privileged', true],
    ['capAdd', ['SYS_ADMIN']],
    ['securityOpt', ['seccomp=unconfined']],
    ['runArgs', ['--pid=host']],
    ['initializeCommand', 'id'],
  ])('%s is named, and is not sent', async (name, value) => {
    const { devcontainer, notes } = await planFor({ [CONFIG]: { image: 'debian', [name]: value } });
    expect(notes[1]).toContain(`asks for "${name}"`);
    expect(devcontainer.texts).toEqual({ [CONFIG]: '{"image":"debian"}' });
  });

  test.each([
    [{ [CONFIG]: { dockerComposeFile: 'compose.yml' } }, 'Compose'],
    [{ [CONFIG]: '{"image": ' }, 'devcontainer.json:1:11'],
    [{ [CONFIG]: '' }, 'names no image'],
    [{ [CONFIG]: { image: 7 } }, '"image"'],
    [{ [CONFIG]: { image: 'oci-archive:/home/me/private.tar' } }, 'not the name of an image'],
    [{ [CONFIG]: { image: 'debian', features: { '../../feature': {} } } }, 'outside the repo'],
    [{ [CONFIG]: { build: { dockerfile: 'Gone' } } }, 'is missing'],
    [{ '.devcontainer/a/devcontainer.json': {}, '.devcontainer/b/devcontainer.json': {} }, 'several'],
    [build('../..'), 'outside the repo'],
    [build('/home'), 'outside the repo'],
    [build('${localEnv:HOME}'), 'outside the repo'],
    [build('.', 'FROM debian\nADD https://example.test/x /x'), 'ADD'],
  ])('%j falls back on the default image', async (files, reason) => {
    const { devcontainer, notes } = await planFor(files);
    expect([devcontainer, notes]).toEqual([undefined, [expect.stringContaining('gets the default image')]]);
    expect(notes[0]).toContain(reason);
  });

  test.skipIf(process.platform === 'win32')('a symlink is followed inside the repo, and not out of it', async () => {
    const inside = await planFor(
      {
        'dev/devcontainer.json': { dockerFile: 'Dockerfile' },
        'dev/Dockerfile': 'FROM debian\nCOPY a /a',
        'dev/a': '',
      },
      { links: { '.devcontainer': 'dev' } },
    );
    expect([...inside.devcontainer.tree.keys()]).toEqual(['.devcontainer/a']);
    expect((await planFor(build('../out'), { links: { out: tmpdir() } })).notes[0]).toContain('outside the repo');
  });

  test('only what the Dockerfile copies is sent, and decides the digest', async () => {
    const files = {
      ...build(
        '${localWorkspaceFolder}',
        'FROM debian\nCOPY --chown=1:1 ./tools/ package*.json /x/\nCOPY --from=other src /y',
      ),
      ...{ 'tools/a': 'a', 'tools/.env': 'secret', 'package.json': '{}', 'src/b': 'b', '.dockerignore': '' },
    };
    const digestWith = async (more) =>
      (await planFor({ ...files, ...more }, { staying: ['tools/.env'] })).devcontainer.digest;
    const { devcontainer } = await planFor(files, { staying: ['tools/.env'] });
    expect([...devcontainer.tree.keys()]).toEqual(['tools/a', 'package.json', '.dockerignore']);
    expect(await digestWith({ 'src/b': 'changed' })).toBe(devcontainer.digest);
    expect(await digestWith({ 'tools/a': 'changed' })).not.toBe(devcontainer.digest);
  });

  test.each([
    '\uFEFF// Ours\r\n{\r\n  "image": "debian", /* stable */\r\n}\r\n',
    Buffer.from('\uFEFF{"image": "debian"}', 'utf16le'),
  ])('a file is read however it was saved', async (text) => {
    expect((await planFor({ [CONFIG]: text })).devcontainer.texts[CONFIG]).toBe('{"image":"debian"}');
  });
});

describe('a Dockerfile', () => {
  const render = async (text, args = {}) =>
    renderDockerfile(parseDockerfile(text), new Map(Object.entries(args)), async (name) => `<${name}>`);

  test('is rewritten with one line for each instruction, and each image by its id', async () => {
    const text = [
      '# syntax=docker/dockerfile:1',
      'ARG VARIANT="3.11" OS',
      'from --platform=$BUILDPLATFORM python:${VARIANT}-${OS:-slim} as Base',
      'RUN --mount=type=cache,target=/c a \\ ',
      '',
      '# why',
      '  && echo $((1<<2))',
      'FROM base',
      'COPY --link --from=ghcr.io/a/uv:1 --chmod=755 /uv /bin/',
      'COPY --from=0 /a /a',
      'VOLUME /data',
    ].join('\r\n');
    expect((await render(text, { VARIANT: '3.12' })).split('\n')).toEqual([
      'ARG VARIANT="3.11" OS',
      'FROM <python:3.12-slim> AS base',
      'RUN a   && echo $((1<<2))',
      'FROM base AS stage-1',
      'COPY --from=<ghcr.io/a/uv:1> --chmod=755 /uv /bin/',
      'COPY --from=base /a /a',
      '',
    ]);
  });

  test.each([
    'RUN --network=host true',
    'RUN --security=insecure true',
    'RUN \\\n --mount=type=bind,source=/,target=/h true',
    'RUN --mount=type=ssh true',
    'RUN \u0085--network=host true',
    'RUN <<EOF\ntrue\nEOF',
    'A\\\nDD http://example.test/ /x',
    'ADD $URL /x',
    'ADD git@example.test/repo /x',
    'ONBUILD ADD a /a',
    'COPY --from=dir:/home a /a',
    'COPY --from="a b" a /a',
    'FROM docker-archive:/home/me/image.tar',
    'FROM docker://example.test/image',
    '# escape=`\nRUN true',
  ])('with %j is refused', async (line) => {
    await expect(render(`FROM debian\n${line}`)).rejects.toMatchObject({ code: 'bad_settings' });
  });
});

describe('the sandbox’s settings', () => {
  test('variables are filled in from the image, and never from the host', () => {
    const entries = [
      { containerEnv: { A: 'feature', 'AWS*': '', HOME: '/root', https_proxy: 'x' } },
      {
        containerEnv: { A: '${localWorkspaceFolderBasename}', B: '${localEnv:PATH}${localEnv:X:y}' },
        remoteEnv: { PATH: '${containerEnv:PATH}:${containerWorkspaceFolder}/bin', C: null },
      },
    ];
    expect(Object.fromEntries(containerVariables(entries, ['PATH=/bin', 'D=a=b'], '/w/shop'))).toEqual({
      ...{ PATH: '/bin:/w/shop/bin', D: 'a=b', A: 'shop', B: 'y' },
      LIDHOP_DEVCONTAINER_SETUP: '',
    });
  });

  describe.skipIf(process.platform === 'win32')('the set-up', () => {
    const envWith = (...entries) => Object.fromEntries(containerVariables(entries, ['PATH=/usr/bin:/bin'], '/w'));
    const args = ['-ec', withLifecycle('digest', 'echo usual')];

    test('runs each kind of command in order, and then the usual one', () => {
      const env = envWith(
        { postCreateCommand: 'echo ${NONE:-feature}' },
        { postCreateCommand: { a: ['echo', '$a; b'] }, onCreateCommand: 'echo first' },
      );
      expect(execFileSync('/bin/sh', args, { env, encoding: 'utf8' })).toBe('first\nfeature\n$a; b\nusual\n');
    });

    test('fails after a command has, and still runs the usual one', () => {
      const env = envWith({ onCreateCommand: 'false', postCreateCommand: 'echo later' });
      expect(spawnSync('/bin/sh', args, { env, encoding: 'utf8' })).toMatchObject({
        status: 1,
        stdout: 'usual\n',
        stderr: 'devcontainer.json: onCreateCommand failed\n',
      });
    });
  });
});
