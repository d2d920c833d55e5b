import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bringSessionHome, planSession } from '../../electron/engine/return/session';
import { snapshot } from '../helpers/index.mjs';
import { START, twoRepos } from '../helpers/two-repos.mjs';

const SESSION = '11111111-1111-7111-8111-111111111111';
const OTHER = '22222222-2222-7222-8222-222222222222';

/** A sandbox that writes its checkpoint's objects itself. A tree is { name: text | [mode, text] | tree }. */
async function forger(setup = START) {
  const t = twoRepos(setup);
  const sides = await t.handOff();
  const git = (args, input) =>
    execFileSync('git', args, {
      cwd: t.sandboxRepo,
      input,
      env: { PATH: process.env.PATH, HOME: t.home },
      maxBuffer: 2 ** 28,
    });
  const object = (type, bytes) =>
    git(['hash-object', '-w', '--literally', '-t', type, '--stdin'], bytes).toString().trim();
  const known = new Map();
  const write = (node) => {
    if (typeof node === 'string') return ['100644', object('blob', node)];
    if (Array.isArray(node)) return [node[0], node[2] ?? object('blob', node[1])];
    if (known.has(node)) return known.get(node);
    const entries = Object.entries(node).map(([name, child]) => [name.replace(/#\d$/, ''), ...write(child)]);
    const order = ([name, mode]) => (mode === '40000' ? `${name}/` : name);
    entries.sort((a, b) => Buffer.compare(Buffer.from(order(a)), Buffer.from(order(b))));
    const bytes = Buffer.concat(
      entries.flatMap(([name, mode, oid]) => [Buffer.from(`${mode} ${name}\0`), Buffer.from(oid, 'hex')]),
    );
    return known.set(node, ['40000', object('tree', bytes)]).get(node);
  };
  const send = (parts, { manifest = {}, damage = (pack) => pack } = {}) => {
    const [, tree] = write({ 'manifest.json': JSON.stringify({ ...sides.base.manifest, ...manifest }), ...parts });
    const id = git(['commit-tree', tree, '-m', 'x']).toString().trim();
    const objects = git(['cat-file', '--batch-all-objects', '--batch-check=%(objectname)']);
    return t.receive(id, [damage(git(['pack-objects', '--stdout', '-q'], objects))]);
  };
  return { ...t, sides, send };
}

test.each([
  ['a path that leaves the tree', { '..': { escaped: 'x' } }],
  ['a slash in a name', { '../escaped': 'x' }],
  ['a backslash path that leaves the tree', { '..\\escaped': 'x' }],
  ...['.git', '.GIT', '.git.', '.git ', 'GIT~1', '.g\u200cit', '.git::$INDEX_ALLOCATION', 'x\\.git'].map((name) => [
    `the folder ${JSON.stringify(name)}`,
    { sub: { [name]: { config: 'x' } } },
  ]),
  ['a symlink and a folder of one name', { 'out#1': ['120000', '..'], 'out#2': { escaped: 'x' } }],
  ['a submodule among its files', { sub: ['160000', '', '1'.repeat(40)] }],
  ['contents that it never sent', { ghost: ['100644', '', '2'.repeat(40)] }],
])('a checkpoint with %s is refused', async (_name, work) => {
  const t = await forger();
  await expect(t.send({ work })).rejects.toMatchObject({ code: 'bad_checkpoint' });
});

test('a damaged pack, a forged manifest and a newer format are refused', async () => {
  const t = await forger();
  const work = { 'a.txt': 'fine' };
  const [repo] = t.sides.base.manifest.repos;
  const refused = (options) =>
    t.send({ work }, options).then(
      () => 'accepted',
      (error) => error.code,
    );
  expect(await refused({ damage: (pack) => pack.subarray(0, -30) })).toBe('bad_checkpoint');
  expect(await refused({ damage: (pack) => pack.fill(7, 40, 44) })).toBe('bad_checkpoint');
  expect(await refused({ manifest: { repos: [repo, { ...repo, path: '../elsewhere' }] } })).toBe('bad_checkpoint');
  expect(
    await refused({ manifest: { repos: [{ ...repo, refs: { 'refs/heads/x\ndelete refs/heads/main': repo.head } }] } }),
  ).toBe('bad_checkpoint');
  expect(await refused({ manifest: { files: { 'session/../../x': 1 } } })).toBe('bad_checkpoint');
  expect(await refused({ manifest: { version: 4 } })).toBe('newer_format');
  expect(await refused({})).toBe('accepted');
});

test('sizes are limited: the pack, what it expands to, and a tree that names a billion files', async () => {
  const t = await forger();
  t.sides.settings.limits = { bytes: 100_000, files: 1000 };
  let bomb = 'x';
  for (let depth = 0; depth < 9; depth++)
    bomb = Object.fromEntries(Array.from({ length: 10 }, (_, n) => [`d${n}`, bomb]));
  await expect(t.send({ work: bomb })).rejects.toMatchObject({ code: 'too_large' });
  await t.send({ work: { zeros: '0'.repeat(200_000) } });
  await expect(t.apply({ strategy: 'theirs' })).rejects.toMatchObject({ code: 'too_large' });
  await expect(t.send({ work: { noise: randomBytes(200_000).toString('hex') } })).rejects.toMatchObject({
    code: 'too_large',
  });
});

test('nothing is written through a symlink, whether it is the user’s, ignored, or the sandbox’s own', async () => {
  const t = await forger(
    `${START} mkdir ../outside; echo safe > ../outside/x; ln -s ../outside ignored; ln -s ../outside/x pointer; echo ignored > .git/info/exclude`,
  );
  const outside = snapshot(`${t.home}/outside`);
  const [repo] = t.sides.base.manifest.repos;
  await t.send(
    { work: { ignored: { x: 'evil' }, pointer: 'evil', planted: ['120000', '../outside'] } },
    { manifest: { repos: [repo, { ...repo, path: 'planted/inner' }, { ...repo, path: 'planted' }] } },
  );
  expect((await t.apply({ strategy: 'theirs' })).conflicts).toEqual(['ignored/x']);
  expect([snapshot(`${t.home}/outside`), readdirSync(`${t.home}/outside`)]).toEqual([outside, ['x']]);
});

test.each([
  ['claude', 'transcript.jsonl', [`projects/-r/${SESSION}.jsonl`, `projects/-r/${SESSION}/ok.txt`]],
  [
    'codex',
    `rollout-2026-01-02T03-04-05-${SESSION}.jsonl`,
    [`sessions/2026/01/02/rollout-2026-01-02T03-04-05-${SESSION}.jsonl`],
  ],
])('%s: only that one session’s files are written', async (agent, transcript, written) => {
  const t = await forger();
  const file = (id) => ({ '000000': `${JSON.stringify({ payload: { id } })}\n` });
  const foreign = `rollout-2026-01-02T03-04-06-${OTHER}.jsonl`;
  const files = {
    session: {
      [transcript]: file(SESSION),
      [foreign]: file(OTHER),
      'settings.json': file(),
      side: { 'ok.txt': file() },
    },
    agent: { 'settings.json': file() },
    memory: { 'MEMORY.md': file() },
    home: { '.bashrc': file() },
  };
  const names = [transcript, foreign, 'settings.json', 'side/ok.txt']
    .map((name) => `session/${name}`)
    .concat('agent/settings.json', 'memory/MEMORY.md', 'home/.bashrc');
  await t.send({ files }, { manifest: { files: Object.fromEntries(names.map((name) => [name, 1])) } });

  const { store, base, remote } = t.sides;
  const place = { home: `${t.folder}/agent-home`, repo: '/r', cwd: '/r', id: SESSION };
  const sides = { store, agent, permissions: {}, worktrees: [], notice: 'Home.', place, base, local: base, remote };
  await bringSessionHome(sides, await planSession(sides));
  expect(Object.keys(snapshot(place.home)).sort()).toEqual(written);
});

test('a name or a link that the disk can’t take is named, and the rest still arrives', async () => {
  const t = await forger();
  const long = 'x'.repeat(300);
  await t.send({
    work: { 'a.txt': 'new', 'b.txt': 'two\n', [long]: 'x', empty: ['120000', ''], nul: ['120000', 'a\0b'] },
  });
  expect((await t.apply()).conflicts).toEqual(['empty', 'nul', long]);
  expect(t.here('cat a.txt')).toBe('new');
});
