// The laptop's sending, the host's cache and the keeper's store, with no connection in between.
import { mkdtempSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { capture } from '../../electron/checkpoint/capture';
import { boundaryAtHeads } from '../../electron/checkpoint/shallow-boundary';
import { openStore } from '../../electron/checkpoint/store';
import { sendHistoryOf } from '../../electron/engine/handoff/history';
import { sendThroughCache } from '../../electron/engine/handoff/send-pack';
import { ReceivedCheckpoints } from '../../electron/remote/keeper/received-checkpoints';
import { cachePack, listCachedPacks, removeCachedPack, removeUnusedPacks } from '../../electron/remote/pack-cache';
import { addCachedPacks } from '../../electron/remote/warden/cached-packs';
import { systemClock as clock } from '../../electron/system/clock';
import { LidhopError } from '../../shared/model/errors';
import { DAY } from '../../shared/text/quantities';
import { twoRepos } from '../helpers/two-repos.mjs';

const LIMITS = { bytes: 2 ** 30, files: 1000 };
const KB = 1024;
/** A tree of 300 KB, and a history of twice that besides, none of which compresses. */
const HISTORY = `git init -q; head -c 300K /dev/urandom > kept.bin
  for n in $(seq 30); do head -c 20K /dev/urandom > changing.bin; git add -A; git commit -qm "Commit $n"; done`;

function hostOf(t) {
  const hostFolder = join(t.folder, 'host');
  const host = { folder: hostFolder, cutAfter: Infinity, sent: 0 };
  async function* overLink(bytes) {
    for await (const chunk of bytes) {
      host.sent += chunk.length;
      if (host.sent > host.cutAfter) throw new LidhopError('host_unreachable', 'The link was cut.');
      yield chunk;
    }
  }
  /** A new sandbox, which is sent the tree of the repo at `root`. Each step gives the bytes that it sent. */
  host.sandboxFor = async (root) => {
    const folder = mkdtempSync(join(t.folder, 'box-'));
    const own = await openStore(join(folder, 'laptop.git'), 'sha1');
    const { store, checkpoint } = await capture({ root, store: own, limits: LIMITS });
    const cut = boundaryAtHeads(checkpoint);
    const received = new ReceivedCheckpoints(await openStore(join(folder, 'keeper.git'), 'sha1'), LIMITS);
    const receive = async (boundary, previous, packs, { input, signal = new AbortController().signal }) => {
      const keeper = (_, { kind }, options) => received.addPack(kind, options.input);
      await addCachedPacks({ paths: { hostFolder }, clock }, { keeper }, packs, signal);
      await received.receive({ checkpoint: checkpoint.id, cut: boundary }, previous, overLink(input));
    };
    const calls = {
      cachedPacks: ({ kind }) => listCachedPacks(hostFolder, kind),
      async cachePack({ pack, offset, replaces }, { input, output }) {
        if (replaces) await removeCachedPack(hostFolder, replaces);
        await cachePack(hostFolder, pack, offset, overLink(input), () => output([Buffer.from('\n')]));
      },
      history: ({ packs }, options) => receive({}, { checkpoint: checkpoint.id, cut }, packs, options),
    };
    const call = (method, ...rest) => calls[method](...rest);
    const counting = (send) => async () => {
      host.sent = 0;
      await send();
      return host.sent;
    };
    const target = { call, id: 'calm-otter', store, counted: (bytes) => bytes };
    return {
      sendTree: counting(() =>
        sendThroughCache(target, checkpoint, { cut, since: [] }, ({ packs, ...options }) =>
          receive(cut, null, packs, options),
        ),
      ),
      sendHistory: counting(() => sendHistoryOf(call, 'calm-otter', store, checkpoint, cut, {})),
      objects: () => t.here(`git --git-dir=${folder}/keeper.git cat-file --batch-all-objects --batch-check`),
    };
  };
  host.sendAll = async (root) => {
    const sandbox = await host.sandboxFor(root);
    return { ...sandbox, tree: await sandbox.sendTree(), history: await sandbox.sendHistory() };
  };
  return host;
}

test('another worktree or clone sends only what differs, and an unrelated repo is given nothing', async () => {
  const t = twoRepos(HISTORY);
  const host = hostOf(t);
  const first = await host.sendAll(t.repo);
  expect([first.tree > 300 * KB, first.history > 600 * KB]).toEqual([true, true]);

  t.here(`git worktree add -q ../other; git clone -q . ../clone; cd ../clone; echo new > new.txt; git add -A;
    git commit -qm New; git tag -am Mark mark; git branch side HEAD~5; echo dirty > dirty.txt`);
  for (const name of ['other', 'clone']) {
    const { tree, history } = await host.sendAll(join(t.home, name));
    expect(tree + history, name).toBeLessThan(5 * KB);
  }

  t.here('git init -q ../unrelated; cd ../unrelated; echo own > own.txt; git add -A; git commit -qm Own');
  const unrelated = await host.sendAll(join(t.home, 'unrelated'));
  expect(unrelated.objects()).not.toContain(t.here('git rev-parse HEAD:kept.bin').trim());
});

test('a sandbox is given no commit that the user has dropped, and no uncommitted work of another', async () => {
  const t = twoRepos(`${HISTORY}; echo secret > secret.txt; git add -A; git commit -qm Oops; echo draft > draft.txt`);
  const host = hostOf(t);
  const oids = t.here('git hash-object secret.txt draft.txt').trim().split('\n');
  const heldBy = (sandbox) => oids.filter((oid) => sandbox.objects().includes(oid));
  expect(heldBy(await host.sendAll(t.repo))).toEqual(oids);

  t.here('rm draft.txt; git reset -q --hard HEAD~');
  const later = await host.sendAll(t.repo);
  expect(heldBy(later)).toEqual([]);
  // The history before the last 20 commits is still not sent again.
  expect(later.history).toBeLessThan(450 * KB);
});

test.each([
  ['goes on where it stopped', '', (whole) => whole - 200 * KB],
  ['starts again if git now packs it otherwise', 'git -c core.compression=0 repack -qadF', (whole) => whole + 10 * KB],
])('a history that was cut off %s', async (_, meanwhile, mostOf) => {
  const t = twoRepos(HISTORY);
  const whole = (await hostOf({ ...t, folder: mkdtempSync(join(t.folder, 'uncut-')) }).sendAll(t.repo)).history;
  const host = hostOf(t);
  const sandbox = await host.sandboxFor(t.repo);
  await sandbox.sendTree();
  host.cutAfter = 400 * KB;
  await expect(sandbox.sendHistory()).rejects.toMatchObject({ code: 'host_unreachable' });
  host.cutAfter = Infinity;
  t.here(meanwhile);
  expect(await sandbox.sendHistory()).toBeLessThan(mostOf(whole));
  expect(sandbox.objects()).toContain(t.here('git rev-parse HEAD~29:changing.bin').trim());
  expect(readdirSync(join(host.folder, 'packs')).filter((name) => name.endsWith('.partial'))).toEqual([]);
});

test('a tree that is cut off fails its handoff, and does not leave the sandbox waiting', async () => {
  const t = twoRepos(HISTORY);
  const host = hostOf(t);
  const sandbox = await host.sandboxFor(t.repo);
  host.cutAfter = 200 * KB;
  await expect(sandbox.sendTree()).rejects.toMatchObject({ code: 'host_unreachable' });
  host.cutAfter = Infinity;
  expect(await sandbox.sendTree()).toBeLessThan(250 * KB);
});

test('damaged packs are sent again and removed, and unused ones go after two weeks', async () => {
  const t = twoRepos(HISTORY);
  const host = hostOf(t);
  await host.sendAll(t.repo);
  const folder = join(host.folder, 'packs');
  const packs = () => readdirSync(folder).filter((name) => name.endsWith('.pack'));
  const damaged = packs();
  for (const name of damaged) writeFileSync(join(folder, name), Buffer.alloc(100, 0xff), { flag: 'r+' });
  expect((await host.sendAll(t.repo)).objects()).toContain(t.here('git rev-parse HEAD~29').trim());
  await host.sendAll(t.repo);
  const { tree, history } = await host.sendAll(t.repo);
  expect(tree + history).toBeLessThan(5 * KB);

  const longAgo = new Date(Date.now() - 15 * DAY);
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), longAgo, longAgo);
  await host.sendAll(t.repo);
  await removeUnusedPacks(host.folder, Date.now());
  expect([packs().length, packs().filter((name) => damaged.includes(name))]).toEqual([3, []]);
  await removeUnusedPacks(host.folder, Date.now() + 15 * DAY);
  expect(readdirSync(folder)).toEqual([]);
});
