import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { asGitSpellsIt } from '../../electron/guard/repo-watch';
import { snapshot } from '../helpers/index.mjs';
import { standbyOf } from '../helpers/standby.mjs';
import { START } from '../helpers/two-repos.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const SETUP = `${START} mkdir -p src/in out; echo 1 > src/in/f; echo 2 > out/f; echo out/ > .gitignore; git add -A; git commit -qm More`;

/** Checks that the standby has every file that git doesn't ignore, and no other. */
function expectInSync(t) {
  const listed = new Set(t.here('git ls-files -co --exclude-standard').split('\n'));
  expect(snapshot(t.sandboxRepo)).toEqual(
    Object.fromEntries(Object.entries(snapshot(t.repo)).filter(([path]) => listed.has(path))),
  );
  expect(t.there('git rev-parse HEAD; git ls-files -s')).toBe(t.here('git rev-parse HEAD; git ls-files -s'));
}

test('the watcher alone sends edits from new folders, moved ones, and ones that are no longer ignored', async () => {
  const t = await standbyOf(SETUP);
  t.follow();
  const untilInSync = () => vi.waitFor(() => expectInSync(t), { timeout: 60_000, interval: 200 });
  t.here('mkdir -p a/b/c; echo draft > a/b/c/f; git mv src lib; : > .gitignore');
  await untilInSync();
  t.here('for folder in a/b/c lib/in out; do echo changed > $folder/f; echo new > $folder/g; done');
  await untilInSync();
  expect(t.failures).toEqual([]);
});

const folder = fc.constantFrom('src', 'src/in', 'out', 'a', 'a/b/c', 'lib');
const file = fc.tuple(folder, fc.constantFrom('f', 'g', 'x.log')).map((parts) => parts.join('/'));
const rules = fc.subarray(['out/', '*.log', 'a/', 'lib/g']).map((lines) => `printf '${lines.join('\\n')}\\n'`);
const edit = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.tuple(file, fc.nat(9)).map(([path, text]) => `mkdir -p $(dirname ${path}); echo ${text} > ${path}`),
  },
  file.map((path) => `rm -f ${path}`),
  folder.map((path) => `rm -rf ${path}`),
  fc.tuple(fc.constantFrom('mv -T', 'git mv'), folder, folder).map((words) => `${words.join(' ')} 2>/dev/null || true`),
  fc
    .tuple(rules, fc.constantFrom('.gitignore', '.git/info/exclude', '~/.config/git/ignore'))
    .map(([print, path]) => `mkdir -p ~/.config/git; ${print} > ${path}`),
  fc.constantFrom('git add -A', 'git add -A; git commit -q --allow-empty -m Step'),
);

test('after random edits, renames and changes to what is ignored, one scan brings the standby up to date', async () => {
  const t = await standbyOf(SETUP);
  for (const edits of fc.sample(fc.array(edit, { minLength: 1, maxLength: 3 }), {
    seed: 20261227,
    numRuns: IS_THOROUGH ? 80 : 20,
  })) {
    t.here(edits.join('\n'));
    // Whatever the real watcher has reported by then is used too.
    await sleep(60);
    await t.watch.scan();
    await t.sync.send();
    expectInSync(t);
  }
});

test('a rebase with `git gc --prune=now` never fails a checkpoint', async () => {
  const t = await standbyOf(`${START} git checkout -qb side`);
  for (let round = 0; round < 3; round++) {
    t.here(`mkdir -p d; echo ${round} > d/f; git add -A; git commit -qm Step; git gc -q`);
    await t.watch.scan();
    await t.sync.send();
    t.here(
      `echo other${round} > d/f; git commit -qa --amend -m Amended; git rebase -qf main; git reflog expire --expire=now --all; rm -f .git/ORIG_HEAD; git gc -q --prune=now`,
    );
    await t.watch.scan();
    await t.sync.send();
    expectInSync(t);
  }
});

test('an event’s decomposed accents are composed where git composes them', () => {
  const spell = (value) => asGitSpellsIt('cafe\u0301/f', new Map([['core.precomposeunicode', value]]));
  expect([spell('true'), spell('false')]).toEqual(['caf\u00e9/f', 'cafe\u0301/f']);
});
