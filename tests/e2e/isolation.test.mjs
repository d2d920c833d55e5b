import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { postgresFolder } from '../../build/setup.mjs';
import { has, read, SAVED_KEYS, scene, snapshot, until, writeFiles } from '../helpers/index.mjs';
import { asHost, hostUserFolder } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { runOk, start } from '../lab/processes.mjs';

async function testServer(address) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.headers);
    response.end('reached');
  });
  await once(server.listen(0, address), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { port: server.address().port, requests };
}

test('a sandbox sees nothing of the API key, the host’s home, other sandboxes, or its own limits', async () => {
  const s = await scene();
  const secrets = [
    '.ssh/id_ed25519',
    '.cargo/credentials.toml',
    '.config/gh/hosts.yml',
    '.local/share/mail',
    'notes.txt',
  ];
  const tools = [
    '.cargo/bin/from-cargo',
    '.nvm/versions/node/v1.0.0/bin/from-nvm',
    '.local/share/uv/tools/a/bin/from-uv',
  ];
  writeFiles(s.host.home, {
    ...Object.fromEntries(secrets.map((path) => [path, 'host-secret'])),
    ...Object.fromEntries(tools.map((path) => [path, '#!/bin/sh\nbasename "$0"\n'])),
    '.nvm/versions/node/v1.0.0/etc/npmrc': '//registry.example.test/:_authToken=host-secret',
    '.local/bin/.env': 'host-secret',
    '.profile':
      'export TOKEN=host-secret PATH=~:.:~/self:~/.ssh:~/.cargo/bin:~/.local/bin:~/.nvm/versions/node/v1.0.0/bin:$PATH',
  });
  await s.laptop.sh(
    s.host.home,
    `chmod +x ${tools.join(' ')}; ln -s . self; ln -s ../share/uv/tools/a/bin/from-uv ../../.ssh/id_ed25519 .local/bin`,
  );
  const other = await s.laptop.makeRepo('other');
  s.model.scripts.default = [{ shell: 'env > env.txt; touch /tmp/other ~/other; sleep 2999' }];
  const neighbour = await s.laptop.json(other, ['run', 'codex', '--prompt', 'Go.', '--yes']);
  await until('the neighbour is at work', () => has(s.host.sandboxFolder(neighbour.id), 'box/home/other'));
  const { id } = await s.run([{ shell: 'env > env.txt; sleep 300' }]);
  await until('the agent has written its environment', () => has(s.host.sandboxFolder(id), 'box/repo/env.txt'));

  const invisible = [
    ...[...secrets, '.profile', '.lidhop', 'self'].map((path) => join(s.host.home, path)),
    s.host.sandboxFolder(id),
    other,
    '/tmp/other',
    '/home/agent/other',
    '/etc/ssh',
    '/etc/shadow',
    '/lidhop/link/../state.json',
  ];
  const { stdout } = await s.inSandbox(`for p in ${invisible.join(' ')}; do [ -e $p ] && echo "sees $p"; done
    for p in /usr/x /lidhop/link/x /lidhop/keeper.cjs /etc/hosts ${s.host.home}/.cargo/bin/x; do touch $p 2>/dev/null && echo "writes $p"; done
    grep -als 'sleep.299[9]\\|lidhop-warde[n]' /proc/[0-9]*/cmdline; ls /lidhop/link; tail -n +3 /proc/net/dev | cut -d: -f1 | xargs; id -un`);
  expect(stdout).toBe('downloads.sock\negress.sock\nmodel.sock\ntool-links.json\nlo\nagent\n');
  const withTools = await s.inSandbox(
    `from-cargo; from-nvm; from-uv; grep -Ras 'host-secre[t]' ${s.host.home} /lidhop/host ~ /proc/[0-9]*/environ -D skip`,
  );
  expect(withTools.stdout).toBe('from-cargo\nfrom-nvm\nfrom-uv\n');
  expect(await s.json(['status'])).toMatchObject({ size: 'small', sizeEnforced: false });

  for (const [agent, sandbox] of Object.entries({ claude: id, codex: neighbour.id })) {
    const search = `{ cat /proc/[0-9]*/environ; grep -rah '' . ~ /tmp /etc/passwd /lidhop/keeper /lidhop/link ${s.laptop.home} -D skip; } 2>/dev/null`;
    // The brackets keep each pattern from matching the command line that holds it.
    const count = (text) => `${search} | grep -ac '${text.replace(/.$/, '[$&]')}'`;
    const counts = await s.lidhop([
      'exec',
      sandbox,
      '--',
      'bash',
      '-c',
      `${count('lidhop-placeholder')}; ${count(SAVED_KEYS[agent])}`,
    ]);
    expect(counts.stdout, agent).toMatch(/^[1-9]\d*\n0\n$/);
    expect((await s.laptop.start('grep', ['-r', '-D', 'skip', SAVED_KEYS[agent], s.host.home]).done).code).toBe(1);
  }
  // On a slow machine Codex stops waiting for its command, and calls the model again.
  expect([...new Set(s.model.requests.map(({ key }) => key))]).toEqual([SAVED_KEYS.codex, SAVED_KEYS.claude]);

  await s.json(['rm', '--force']);
  expect(s.host.sandboxIds()).toEqual([neighbour.id]);
  await until('the warden has gone', () => !s.host.wardenOf(id));
});

test('each network policy admits and denies as documented, also when the proxy is ignored', async () => {
  const s = await scene();
  // The last counts as public, and the lab routes it to its own loopback.
  const [internal, other, outside] = await Promise.all(['127.0.0.2', '127.0.0.2', '192.88.100.1'].map(testServer));
  await s.run([{ say: 'Done.' }]);
  const targets = {
    public: `http://public.example.test:${outside.port}`,
    internal: `http://db.internal.test:${internal.port}`,
    otherPort: `http://db.internal.test:${other.port}`,
    rebound: `http://rebind.example.test:${other.port}`,
    loopback: `http://127.0.0.2:${other.port}`,
  };
  const tryTargets = (curlFlags) =>
    Object.entries(targets)
      .map(([name, url]) => `curl -sf -m 20 ${curlFlags} ${url} >/dev/null && printf '${name} '`)
      .join('\n');
  const expectPolicy = async (...names) => {
    const script = ['', '--proxytunnel', "--noproxy '*'"].map((curlFlags) => `${tryTargets(curlFlags)}; echo .`);
    const lines = (await s.inSandbox(script.join('\n'))).stdout.trim().split('\n');
    expect(lines).toEqual(script.map(() => [...names, '.'].join(' ')));
  };

  await expectPolicy('public');
  await s.json(['network', '--network', 'allowlist']);
  await expectPolicy();
  await s.json(['network', '--allow', '*.example.test', '--allow', `db.internal.test:${internal.port}`]);
  await expectPolicy('public', 'internal');
  await s.json(['network', '--network', 'none']);
  await expectPolicy();

  expect(other.requests).toEqual([]);
  expect(JSON.stringify([internal.requests, outside.requests])).not.toContain(SAVED_KEYS.claude);
  expect((await s.json(['status'])).denied).toContainEqual({
    host: 'rebind.example.test',
    port: other.port,
    count: 12,
    at: expect.any(String),
  });
  expect((await s.lidhop(['status'])).stdout).toContain(`rebind.example.test:${other.port} (12×)`);
  await s.json(['send', '--prompt', 'The model is still reachable.']);
  expect((await s.json(['wait'])).agentState).toBe('done');
});

test.runIf(IS_THOROUGH)('--allow HOST:PORT carries plain TCP to a real Postgres on the host', async () => {
  const s = await scene();
  const bin = postgresFolder();
  const data = hostUserFolder(join(s.host.home, 'postgres'));
  const options = asHost({ env: {}, cwd: data });
  await runOk(join(bin, 'initdb'), ['-D', data, '-U', 'shop', '-A', 'trust', '--no-sync'], options);
  const postgres = start(join(bin, 'postgres'), ['-D', data, '-h', '127.0.0.1', '-p', '15432', '-k', ''], options);
  onTestFinished(() => postgres.child.kill('SIGINT'));
  await until('Postgres is ready', () => postgres.output().stderr.includes('ready to accept'));

  await s.run([{ say: 'Done.' }], ['--network', 'allowlist', '--allow', 'localhost:15432']);
  const query = () => s.inSandbox(`${bin}/psql -h localhost -p 15432 -U shop postgres -Atc 'select 6 * 7'`);
  expect((await query()).stdout).toBe('42\n');
  await s.json(['network', '--remove', 'localhost:15432']);
  expect((await query()).code).toBe(2);
});

test.runIf(IS_THOROUGH)(
  'exec passes on input, both outputs and the exit code, and cp moves files and folders both ways',
  async () => {
    const s = await scene();
    const { id } = await s.run([{ say: 'Done.' }]);
    const bytes = Buffer.from(Array.from({ length: 3_000_000 }, (_, i) => (i * 7919) % 256));
    const echoed = await s.lidhop(
      ['exec', id, '--', 'sh', '-c', 'cat; printf "%s|" "$PWD" "$@" >&2; exit 7', 'sh', 'a b', '--json', '$x'],
      { input: bytes },
    );
    expect([echoed.code, echoed.bytes.equals(bytes), echoed.stderr]).toEqual([7, true, `${s.repo}|a b|--json|$x|`]);
    expect((await s.lidhop(['exec', '--', 'no-such-program'])).code).toBe(127);

    await s.json(['stop']);
    const [source, copy] = ['my data', 'copy'].map((name) => join(s.laptop.home, name));
    writeFiles(source, { 'a.bin': bytes, 'deep/é ✓.txt': 'x', 'run.sh': '#!/bin/sh\n', empty: '' });
    await s.laptop.sh(source, 'chmod +x run.sh; ln -s a.bin link; ln a.bin hard.bin');
    await s.json(['cp', source, `${id}:data`]);
    await s.json(['cp', `${id}:data`, copy]);
    expect(Object.keys(snapshot(copy))).toEqual(Object.keys(snapshot(source)));
    await s.laptop.sh(source, `diff -rq --no-dereference . ${copy}; test -x ${copy}/run.sh`);

    await s.json(['cp', `${id}:README.md`, join(copy, 'run.sh')]);
    const { notices } = await s.json(['cp', ':.', join(s.laptop.home, 'whole')]);
    expect([notices, has(s.laptop.home, 'whole/.git'), has(s.laptop.home, 'whole/data/a.bin')]).toEqual([
      ['Left out: .git'],
      false,
      true,
    ]);
    expect([read(copy, 'run.sh'), Object.values(snapshot(join(s.laptop.dataFolder, 'replaced')))]).toEqual([
      '# Shop\n',
      ['exec #!/bin/sh\n'],
    ]);
    expect((await s.error(['cp', `${id}:missing`, copy])).code).toBe('no_such_file');
    expect((await s.json(['status'])).state).toBe('stopped');
    expect((await s.json(['back'])).files).toHaveLength(6);
  },
);
