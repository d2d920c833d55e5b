import { chmodSync, lstatSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { capture } from '../../electron/checkpoint/capture';
import { Recapturer } from '../../electron/checkpoint/recapture';
import { snapshot } from '../helpers/index.mjs';
import { GIT_VIEW, START, twoRepos } from '../helpers/two-repos.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const path = fc.array(fc.constantFrom('a.txt', 'b.txt', 'd', '-é x\n'), { minLength: 1, maxLength: 3 });
const edit = fc.record({
  path,
  kind: fc.constantFrom('write', 'write', 'exec', 'link', 'remove', 'stage'),
  bytes: fc.uint8Array({ maxLength: 40 }),
});
const edits = fc.array(edit, { minLength: 1, maxLength: 7 });

function perform(root, shell, list) {
  for (const { path: names, kind, bytes } of list) {
    if (kind === 'stage') {
      shell('git add -A');
      continue;
    }
    const file = join(root, ...names);
    for (let depth = 1; depth < names.length; depth++) {
      const folder = join(root, ...names.slice(0, depth));
      if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) continue;
      rmSync(folder, { force: true });
      mkdirSync(folder);
    }
    rmSync(file, { recursive: true, force: true });
    if (kind === 'link') symlinkSync(`../${bytes.length}`, file);
    else if (kind !== 'remove') writeFileSync(file, bytes);
    if (kind === 'exec') chmodSync(file, 0o755);
  }
}

test('random edits on both sides keep their bytes, modes and index', async () => {
  const property = fc.asyncProperty(
    edits,
    edits,
    edits,
    fc.option(edits, { freq: 2 }),
    async (first, late, theirs, mine) => {
      const t = twoRepos(START);
      for (const list of [first, late]) {
        perform(t.repo, t.here, list);
        await t.handOff();
        expect([snapshot(t.sandboxRepo), t.there(GIT_VIEW)]).toEqual([snapshot(t.repo), t.here(GIT_VIEW)]);
      }
      const base = snapshot(t.repo);
      perform(t.sandboxRepo, t.there, theirs);
      perform(t.repo, t.here, mine ?? []);
      const local = snapshot(t.repo);
      const remote = snapshot(t.sandboxRepo);
      const index = t.here('git ls-files -s');

      const { conflicts } = await t.back({ strategy: 'merge' });
      const merged = snapshot(t.repo);
      if (!mine) expect([merged, conflicts]).toEqual([remote, []]);
      for (const name of Object.keys({ ...base, ...local, ...remote, ...merged })) {
        const isNamed = conflicts.includes(Buffer.from(name, 'latin1').toString());
        if (remote[name] === base[name]) expect(merged[name], name).toBe(local[name]);
        else if (local[name] === base[name] && !isNamed) expect(merged[name], name).toBe(remote[name]);
      }
      expect(t.here('git ls-files -s')).toBe(index);
      await t.undo();
      expect(snapshot(t.repo)).toEqual(local);
    },
  );
  await fc.assert(property, { seed: 20261225, numRuns: IS_THOROUGH ? 24 : 6, endOnFailure: true });
});

test('a checkpoint taken from the changed paths alone is the one that a whole capture takes', async () => {
  const names = fc.constantFrom(['a.txt'], ['b.txt'], ['new.txt'], ['x.log'], ['d', 'c.txt'], ['d', '-é x\n'], ['d']);
  const step = fc.record({
    path: names,
    kind: fc.constantFrom('write', 'write', 'exec', 'link', 'remove'),
    bytes: fc.uint8Array({ maxLength: 40 }),
  });
  const t = twoRepos(`${START} mkdir d; echo c > d/c.txt; echo '*.log' > .gitignore`);
  const { store, settings } = await t.handOff();
  const options = { root: t.repo, store, limits: settings.limits };
  let recapturer = await Recapturer.after(await capture(options));
  let shortcuts = 0;
  for (const list of fc.sample(fc.array(step, { minLength: 1, maxLength: 2 }), { seed: 20261225, numRuns: 40 })) {
    perform(t.repo, t.here, list);
    const changed = new Set(list.flatMap(({ path }) => [path[0], path.join('/')]));
    if (list.every(({ path }) => path.join() !== 'd') && recapturer.editor.hasFolder('work/d')) changed.delete('d');
    const quick = await recapturer.capture(options, { paths: [...changed] });
    const whole = await capture(options);
    if (quick) {
      expect(quick.checkpoint.id, JSON.stringify(list)).toBe(whole.checkpoint.id);
      shortcuts++;
    } else recapturer = await Recapturer.after(whole);
  }
  expect(shortcuts).toBeGreaterThan(15);
});

test('so is one taken after git commands', async () => {
  const commands = [
    'git add -A',
    'git add -A; git commit -q --allow-empty -m More',
    'git reset -q',
    'git reset -q --hard',
    'git add -f x.log || true',
    'git rm -q --cached x.log a.txt --ignore-unmatch -f',
    'git add -N .',
    'git stash -q || true',
    'git stash pop -q || true',
    'git checkout -q -B side',
    'git checkout -q --detach',
    'git tag -f mark',
    'git update-index --assume-unchanged b.txt || true',
    'git update-index --no-assume-unchanged b.txt || true',
    'git merge -q --no-commit other || true',
    'git merge --abort || true',
    'echo more >> .env; git commit -qm Env .env || true',
    'echo new.txt >> .git/info/exclude',
    'echo 1 >> a.txt; echo 1 >> x.log',
    'echo 1 >> new.txt; echo 1 >> d/c.txt',
  ];
  const t = twoRepos(
    `${START} mkdir d; echo c > d/c.txt; echo '*.log' > .gitignore; echo A=1 > .env; git add -A; git commit -qm Two;
    git checkout -qb other; echo other > a.txt; git commit -qam Other; git checkout -q main`,
  );
  const { store, settings } = await t.handOff();
  const options = {
    root: t.repo,
    store,
    limits: settings.limits,
    leave: ({ path }) => (path === '.env' ? 'env' : null),
  };
  let recapturer = await Recapturer.after(await capture(options));
  const shortcuts = new Set();
  for (const command of fc.sample(fc.constantFrom(...commands), { seed: 20261231, numRuns: IS_THOROUGH ? 120 : 50 })) {
    const before = snapshot(t.repo);
    t.here(`(${command}) || true`);
    const after = snapshot(t.repo);
    const paths = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
    const quick = await recapturer.capture(options, { paths, hasGitChanged: true });
    const whole = await capture(options);
    if (quick) {
      expect(quick.checkpoint, command).toEqual(whole.checkpoint);
      shortcuts.add(command);
    } else recapturer = await Recapturer.after(whole);
  }
  expect([...shortcuts]).toEqual(expect.arrayContaining(commands.slice(0, 2)));
});
