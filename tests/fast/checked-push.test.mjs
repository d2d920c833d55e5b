// Pushes as a sandbox could write them by hand, against git's own server programs in place of a forge's HTTP.
import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkedPush } from '../../electron/forges/checked-push';
import { readParents } from '../../electron/forges/pack-commits';
import { FLUSH, packet } from '../../electron/forges/pkt-line';
import { RemoteRepo } from '../../electron/forges/remote-repo';
import { collect } from '../../electron/system/byte-reader';
import { folderWith } from './support/folder.mjs';

const IDENTITY = ['-c', 'user.name=A', '-c', 'user.email=a@example.test'];
const run = (cwd, args, input) => execFileSync('git', [...IDENTITY, ...args], { cwd, input, stdio: 'pipe' });
/** Commits with much the same long message become deltas of each other. */
const MESSAGE = Array.from({ length: 60 }, (_, line) => `Line ${line} of a long message.`).join('\n');

function scene(format = 'sha1') {
  const [work, origin, spool] = [folderWith(), folderWith(), folderWith()];
  const git = (...args) => run(work, args).toString().trim();
  git('init', `--object-format=${format}`);
  run(origin, ['init', '--bare', `--object-format=${format}`]);
  const tree = run(work, ['mktree'], '').toString().trim();
  let commits = 0;
  const commit = (...parents) =>
    git('commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent]), '-m', `${MESSAGE}\n${commits++}`);

  const received = [];
  async function send({ url, body }) {
    const [, service] = /git-([a-z]+-pack)$/.exec(url);
    const input = body && (await collect(body));
    if (input && service === 'receive-pack') received.push(input);
    const output = run(origin, [service, '--stateless-rpc', ...(body ? [] : ['--advertise-refs']), '.'], input);
    const headers = { 'content-type': `application/x-git-${service}-${body ? 'result' : 'advertisement'}` };
    return { status: 200, headers, body: body ? [output] : [packet(`# service=git-${service}\n`), FLUSH, output] };
  }
  const repo = new RemoteRepo({ baseUrl: 'https://forge.test', send }, 'me/shop');
  const limits = { branches: ['agent/*'], format, mostBytes: 100_000, packFile: join(spool, 'push.pack') };

  const base = commit();
  const tip = commit(base);
  const publish = (oid, branch) => git('push', origin, `${oid}:refs/heads/${branch}`);
  publish(base, 'main');
  publish(tip, 'agent/fix');
  const none = '0'.repeat(base.length);
  const pack = (revisions, flags = ['--delta-base-offset']) =>
    run(work, ['pack-objects', '--stdout', '--revs', ...flags], `${revisions.join('\n')}\n`);
  const push = (lines, bytes = pack([]), more = '') => {
    const capabilities = `\0 report-status side-band-64k object-format=${format}${more}`;
    const first = lines.findIndex((line) => !line.startsWith('shallow'));
    const packets = lines.map((line, position) => packet(position === first ? line + capabilities : line));
    return checkedPush(repo, [...packets, FLUSH, bytes], limits);
  };
  const move = (to, bytes = pack([to, `^${tip}`])) => push([`${tip} ${to} refs/heads/agent/fix`], bytes);
  const onForge = () => run(origin, ['rev-parse', 'agent/fix']).toString().trim();
  return { work, git, tree, commit, base, tip, none, publish, pack, push, move, onForge, received, limits };
}

const refusedFor = (reason) => ({ pushed: [], refused: [{ reason: expect.stringContaining(reason) }] });

test.each([
  ['sha1', ['--delta-base-offset']],
  ['sha1', []],
  ['sha256', []],
])('commits on top of a branch are pushed, also as deltas (%s %j)', async (format, flags) => {
  const s = scene(format);
  const to = [1, 2, 3, 4, 5].reduce((parent) => s.commit(parent), s.commit(s.commit(s.base), s.tip));
  const pack = s.pack([to, `^${s.tip}`], flags);
  expect(pack.length).toBeLessThan(5 * deflateSync(MESSAGE).length + 1000);
  expect(await s.move(to, pack)).toMatchObject({ pushed: [{ branch: 'agent/fix', commit: to }], refused: [] });
  expect([s.onForge(), existsSync(s.limits.packFile)]).toEqual([to, false]);
});

test.each(['sha1', 'sha256'])('the forge is asked about history that it has already (%s)', async (format) => {
  const s = scene(format);
  const unrelated = s.commit(s.base);
  s.publish(unrelated, 'other');
  expect(await s.move(unrelated, s.pack([]))).toMatchObject(refusedFor('force'));
  const merged = s.commit(s.commit(s.base, s.tip));
  s.publish(merged, 'main');
  const to = s.commit(merged);
  expect((await s.move(to, s.pack([to, `^${merged}`]))).refused).toEqual([]);
  expect(s.onForge()).toBe(to);
});

test('force is refused however it is dressed up', async () => {
  const s = scene();
  const rewritten = s.commit(s.base);
  const handMade = (text) =>
    run(s.work, ['hash-object', '-t', 'commit', '-w', '--literally', '--stdin'], text).toString().trim();
  const people = 'author A <a@example.test> 1 +0000\ncommitter A <a@example.test> 1 +0000';
  const lateParent = handMade(`tree ${s.tree}\nparent ${s.base}\n${people}\nparent ${s.tip}\n\nparent ${s.tip}\n`);
  for (const [to, pack] of [
    [rewritten],
    [s.base],
    [s.commit()],
    [lateParent],
    // The old tip and a commit on top of it come along, and are not in the new history.
    [rewritten, s.pack([rewritten, s.commit(s.tip)])],
    [rewritten, Buffer.from('not a pack')],
  ])
    expect(await s.move(to, pack)).toMatchObject(refusedFor('force is not allowed'));
  for (const claimed of [s.none, s.base])
    expect(await s.push([`${claimed} ${rewritten} refs/heads/agent/fix`], s.pack([rewritten]))).toMatchObject(
      refusedFor('has changed on the forge'),
    );
  expect(s.received).toEqual([]);
});

test('one ref that is not allowed keeps the whole push from the forge', async () => {
  const s = scene();
  const allowed = `${s.none} ${s.tip} refs/heads/agent/new`;
  for (const ref of [
    'refs/heads/main',
    'refs/heads/agent',
    'refs/heads/agent/../main',
    'refs/heads/x/agent/y',
    'refs/tags/agent/v1',
    'refs/for/main',
    'agent/short',
    'HEAD',
  ]) {
    const result = await s.push([allowed, `${s.none} ${s.tip} ${ref}`]);
    expect(result).toMatchObject(refusedFor('only branches that match agent/*'));
    expect(result.answer.toString()).toContain('ng refs/heads/agent/new Lidhop: another ref');
  }
  expect(await s.push([allowed, `${s.tip} ${s.none} refs/heads/agent/fix`])).toMatchObject(refusedFor('deleted'));
  expect(await s.push([allowed], undefined, ' push-options')).toMatchObject(refusedFor('push options'));
  expect(await s.push([allowed], Buffer.alloc(100_001))).toMatchObject(refusedFor('at most'));
  for (const line of ['push-cert', `${allowed}\n${s.none} ${s.tip} refs/heads/main`])
    await expect(s.push([line])).rejects.toThrow('Only a plain push');
  expect(s.received).toEqual([]);
});

test('a capability on a later line does not reach the forge', async () => {
  const s = scene();
  const create = (name) => `${s.none} ${s.tip} refs/heads/agent/${name}`;
  expect((await s.push([create('a'), `${create('b')}\0 push-options`])).pushed).toHaveLength(2);
  expect(s.received.join()).not.toContain('push-options');
});

test('a shallow sandbox pushes on top of what the forge has, and is told when history is missing', async () => {
  const s = scene();
  const missing = s.commit(s.commit(s.tip));
  const fromShallow = (boundary, to) => [`shallow ${boundary}`, `${s.none} ${to} refs/heads/agent/${to}`];
  const gap = await s.push(fromShallow(missing, missing), s.pack([missing, `^${missing}~`]));
  expect(gap).toMatchObject(refusedFor('the forge said: shallow update not allowed'));
  const to = s.commit(s.tip);
  expect((await s.push(fromShallow(s.tip, to), s.pack([to, `^${s.tip}`]))).pushed).toHaveLength(1);
});

test('a damaged pack yields only commits that are real', async () => {
  const s = scene();
  const pack = s.pack([s.commit(s.commit(s.tip))]);
  const read = (bytes) => {
    writeFileSync(s.limits.packFile, bytes);
    return readParents(s.limits.packFile, 'sha1');
  };
  const real = await read(pack);
  expect(real.size).toBe(4);
  const damage = fc.asyncProperty(fc.nat(pack.length - 1), fc.nat(255), async (position, byte) => {
    const parents = await read(Buffer.from(pack).fill(byte, position, position + 1));
    for (const [oid, found] of parents) if (real.has(oid)) expect(found).toEqual(real.get(oid));
  });
  await fc.assert(damage, { numRuns: 100, seed: 1 });
});
