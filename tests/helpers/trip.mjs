// A handoff and a return through the real git code of both ends, with no host or agent in between.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { selectFiles } from '../../electron/engine/handoff/selection';
import {
  applyPoint,
  keepOnBranch,
  keepTheRest,
  undoPointFor,
  workCommit,
} from '../../electron/engine/return/apply-work';
import { assess } from '../../electron/engine/return/assess';
import { undoReturn } from '../../electron/engine/return/undo';
import { repoPlace } from '../../electron/engine/handoff/cargo';
import { storeOf } from '../../electron/engine/store/records';
import { readSettings } from '../../electron/engine/store/settings';
import { capture } from '../../electron/git/capture';
import { withCut } from '../../electron/git/history-cut';
import { ownCheckpoint, packCheckpoint, receiveCheckpoint } from '../../electron/git/pack';
import { findRepo } from '../../electron/git/queries';
import { openStore } from '../../electron/git/store';
import { Arrivals } from '../../electron/keeper/inside/arrivals';
import { Checkpointer } from '../../electron/keeper/inside/checkpoints';
import { fill } from '../../electron/keeper/inside/fill';
import { LAB } from '../lab/places.mjs';
import { writeFiles } from '../lab/laptop.mjs';

const GITCONFIG =
  '[user]\nname = Lab User\nemail = user@example.test\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n[advice]\ndetachedHead = false\n';

/** A scratch laptop home in which `setup` has made the repo `repo/`. */
export function workshop(setup) {
  const folder = mkdtempSync(join(LAB, 'g-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const [home, repo, box] = ['home', 'home/repo', 'box/repo'].map((name) => join(folder, name));
  writeFiles(home, { '.gitconfig': GITCONFIG });
  for (const path of [repo, box]) mkdirSync(path, { recursive: true });
  const shell = (cwd, HOME) => (script) =>
    execFileSync('bash', ['-ec', script], {
      cwd,
      env: { HOME, PATH: process.env.PATH, LANG: 'C.UTF-8', GIT_CONFIG_NOSYSTEM: '1' },
      encoding: 'latin1',
      stdio: 'pipe',
    });
  const as = (HOME, work) => {
    vi.stubEnv('HOME', HOME);
    return work().finally(() => vi.unstubAllEnvs());
  };
  const boxHome = join(folder, 'box/home');
  const lidhopHome = join(folder, 'lidhop');
  const t = { folder, home, repo, box, here: shell(repo, home), there: shell(box, boxHome) };
  t.here(setup);

  let sides, place, keeper;
  return Object.assign(t, {
    /** Called again, it sends only what has changed. */
    async handOff(terms = {}, cutOf = () => ({})) {
      const previous = sides && { checkpoint: sides.base.id, cut: t.cut };
      const since = sides ? [withCut(sides.base, t.cut)] : [];
      await as(home, async () => {
        place = await repoPlace(await findRepo(repo));
        const [store, settings] = [await storeOf(lidhopHome, place), await readSettings(lidhopHome)];
        const { leave, alsoTake } = await selectFiles(
          repo,
          { ...settings.terms, ...terms },
          settings.untrackedFileBytes,
          lidhopHome,
        );
        t.capture = await capture({ root: repo, store, limits: settings.limits, leave, alsoTake });
        await ownCheckpoint(t.capture.store, t.capture.checkpoint);
        sides = { root: repo, store, settings, base: t.capture.checkpoint, isForeign: false };
      });
      const layout = {
        repo: box,
        home: boxHome,
        agentHome: join(folder, 'box/agent'),
        keeper: join(folder, 'box/keeper'),
      };
      const spec = { agent: 'claude', sessionId: null, folder: '', limits: sides.settings.limits };
      const store = await openStore(join(layout.keeper, 'store.git'), place.format);
      t.keeper = keeper ??= { layout, spec, store, arrivals: new Arrivals(store, spec.limits) };
      t.cut = cutOf(sides.base);
      const next = { checkpoint: sides.base.id, cut: t.cut };
      await as(boxHome, async () => {
        await keeper.arrivals.receive(next, previous, packCheckpoint(sides.store, withCut(sides.base, t.cut), since));
        await fill(keeper, next, previous);
      });
      return sides;
    },

    async fetch() {
      const checkpoints = new Checkpointer(keeper);
      const id = await as(boxHome, () => checkpoints.capture(sides.base.id, [], t.cut));
      return t.receive(id, checkpoints.pack(id, [sides.base.id], []));
    },

    async receive(id, pack) {
      sides.remote = await receiveCheckpoint(sides.store, {
        id,
        pack,
        since: [sides.base],
        limits: sides.settings.limits,
        hostile: true,
      });
    },

    /** `meanwhile` runs between the planning and the applying. */
    apply: ({ strategy = 'plain', commits = false, meanwhile } = {}) =>
      as(home, async () => {
        const assessment = await assess(sides, [], strategy, commits);
        await ownCheckpoint(assessment.local.store, assessment.local.checkpoint);
        const work = workCommit('calm-otter', 0, sides, assessment.local);
        const kept = await keepTheRest(work, sides, assessment);
        if (!assessment.plan.apply)
          return { applied: false, branch: await keepOnBranch(assessment.local, work), ...kept };
        const point = await undoPointFor('calm-otter', place, sides, assessment);
        meanwhile?.();
        return {
          applied: true,
          conflicts: await applyPoint(lidhopHome, sides, point, assessment),
          warnings: assessment.warnings,
          ...kept,
        };
      }),

    back: (options) => t.fetch().then(() => t.apply(options)),
    undo: () => as(home, () => undoReturn({ home: lidhopHome }, repo, async () => undefined)),
  });
}

export const START = 'git init -q; echo one > a.txt; echo two > b.txt; git add -A; git commit -qm Start;';
/** What a person would look at to tell whether two repos are in the same state. */
export const GIT_VIEW =
  'git --no-optional-locks status --porcelain=v2 --branch -uall; git ls-files -s -v; git log --format="%H %s" -20';
