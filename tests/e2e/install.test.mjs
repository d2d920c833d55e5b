import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CLI, gate, has, read, SAVED_KEYS, scene, until, writeFiles } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

test.runIf(IS_THOROUGH)(
  'a newer Lidhop in another place takes over, and uninstalls itself only once the work is home',
  async () => {
    const s = await scene();
    const { laptop, host } = s;
    const old = join(s.folder, 'old');
    cpSync(dirname(CLI), old, { recursive: true });
    const keeper = gunzipSync(readFileSync(join(old, 'keeper.cjs.gz')));
    writeFileSync(join(old, 'keeper.cjs.gz'), gzipSync(`${keeper}\n// older`));
    writeFiles(laptop.home, { '.claude/settings.json': '{ "model": "sonnet" }\n' });
    const next = gate();
    s.model.scripts.default = [{ shell: 'echo far > far.txt', hold: next.promise }, { say: 'Done.' }];
    await s.sh(`l="node ${old}/lidhop.cjs"; $l mcp install; $l auto on --yes; $l run claude --prompt Go --yes`);
    await until('the agent is at work', () => s.remoteRequests().length > 0);
    rmSync(old, { recursive: true });

    expect(await s.error(['uninstall', '--yes'])).toMatchObject({ code: 'work_not_home' });
    expect(await s.sh('claude mcp list')).toMatch(/lidhop: .*Connected/);
    next.open();
    expect((await s.json(['wait'])).agentState).toBe('done');
    expect(s.remoteRequests().map(({ index }) => index)).toEqual([0, 1]);
    const [id] = host.sandboxIds();
    await s.json(['back', '--yes']);

    expect((await s.json(['uninstall', '--yes'])).sandboxes).toEqual([id]);
    const settings = ['.claude/settings.json', '.claude.json', '.codex/config.toml', '.codex/hooks.json'];
    expect(settings.map((path) => read(laptop.home, path)).join()).not.toMatch(/lidhop/);
    expect(JSON.parse(read(laptop.home, settings[0]))).toMatchObject({ model: 'sonnet' });
    expect([await s.json(['key', 'ls']), has(host.sandboxFolder(id), '../..'), read(s.repo, 'far.txt')]).toEqual([
      [],
      false,
      'far\n',
    ]);
  },
);

test('a report has the log and the checks, and no key, address or home folder', async () => {
  const s = await scene();
  await s.error(['status', SAVED_KEYS.codex]);
  const { stdout } = await s.lidhop(['doctor', '--report']);
  expect(JSON.parse(stdout)).toMatchObject({
    hosts: [{ name: 'box' }, { name: 'local' }],
    log: [expect.stringContaining('status: [no_sandbox]')],
  });
  for (const secret of [...Object.values(SAVED_KEYS), s.laptop.home, s.host.destination])
    expect(stdout).not.toContain(secret);
});

test('bash completes commands, flags and values', async () => {
  const s = await scene();
  const script = `lidhop() { node ${CLI} "$@"; }; eval "$(lidhop completion bash)"; set +e
    try() { COMP_WORDS=(lidhop "$@"); COMP_CWORD=$#; _lidhop; echo "\${COMPREPLY[*]}"; }
    try h; try auto on --ta; try handoff --host ''; try key set c`;
  expect((await s.sh(script)).trim().split('\n')).toEqual([
    'handoff history host help',
    '--takeover',
    'box local',
    'claude codex',
  ]);
});
