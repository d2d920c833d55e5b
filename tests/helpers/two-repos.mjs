// A handoff and a return through the real git code of both ends, with no host or agent in between.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { sideFilesUnder } from '../../electron/agents/side-folders';
import { capture } from '../../electron/checkpoint/capture';
import { findRepo } from '../../electron/checkpoint/git/queries';
import { ownCheckpoint, packCheckpoint, receiveCheckpoint } from '../../electron/checkpoint/pack';
import { withShallowBoundary } from '../../electron/checkpoint/shallow-boundary';
import { openStore } from '../../electron/checkpoint/store';
import { folderToCapture } from '../../electron/engine/extra-folders/choose';
import { repoPlace } from '../../electron/engine/handoff/contents';
import { selectFiles } from '../../electron/engine/handoff/selection';
import { applyEntry, beginEntry } from '../../electron/engine/return/apply-entry';
import { entryFor, keepOnBranch, saveRefsAndWithheldFiles, workCommit } from '../../electron/engine/return/apply-work';
import { assess } from '../../electron/engine/return/assess';
import { historyOf } from '../../electron/engine/return/history';
import { withSignedCommits } from '../../electron/engine/return/sign-commits';
import { undoReturn } from '../../electron/engine/return/undo';
import { Checkpointer } from '../../electron/remote/keeper/checkpoints';
import { fill } from '../../electron/remote/keeper/fill';
import { noteWorkBegins } from '../../electron/remote/keeper/leftovers';
import { ReceivedCheckpoints } from '../../electron/remote/keeper/received-checkpoints';
import { storeOf } from '../../electron/store/repos';
import { readSettings } from '../../electron/store/settings';
import { systemClock as clock } from '../../electron/system/clock';
import { describeChange } from '../../shared/model/tree';
import { removeBusyFolder } from '../lab/files.mjs';
import { writeFiles } from '../lab/laptop.mjs';
import { LAB } from '../lab/places.mjs';

const GITCONFIG =
  '[user]\nname = Lab User\nemail = user@example.test\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n[advice]\ndetachedHead = false\n';

/**
 * A laptop's repo, which the shell script `setup` makes, and a sandbox's. `here` runs a script in the first, and
 * `there` in the second. Each has a scratch home of its own.
 */
export function twoRepos(setup) {
  const folder = mkdtempSync(join(LAB, 'g-'));
  onTestFinished(() => removeBusyFolder(folder));
  const [home, repo, sandboxRepo] = ['home', 'home/repo', 'sandbox/repo'].map((name) => join(folder, name));
  writeFiles(home, { '.gitconfig': GITCONFIG });
  for (const path of [repo, sandboxRepo]) mkdirSync(path, { recursive: true });
  const shell = (cwd, HOME) => (script) =>
    execFileSync('bash', ['-ec', script], {
      cwd,
      env: { HOME, PATH: process.env.PATH, LANG: 'C.UTF-8', GIT_CONFIG_NOSYSTEM: '1' },
      encoding: 'latin1',
      stdio: 'pipe',
    });
  const withHome = (HOME, work) => {
    vi.stubEnv('HOME', HOME);
    return work().finally(() => vi.unstubAllEnvs());
  };
  const sandboxHome = join(folder, 'sandbox/home');
  const lidhopHome = join(folder, 'lidhop');
  const engine = { home: lidhopHome, clock };
  const t = {
    engine,
    folder,
    home,
    lidhopHome,
    repo,
    sandboxRepo,
    sandboxHome,
    /** What a handoff takes besides the repo. */
    extraFolders: [],
    fileRoots: {},
    here: shell(repo, home),
    there: shell(sandboxRepo, sandboxHome),
  };
  t.here(setup);

  let sides, place, keeper;
  return Object.assign(t, {
    /** Called again, it sends only what has changed. After `reuse`, it is a new handoff to the same sandbox. */
    async handOff(terms = {}, boundaryOf = () => ({})) {
      const previous = sides && { checkpoint: sides.base.id, cut: t.boundary };
      const since = sides ? [withShallowBoundary(sides.base, t.boundary)] : [];
      await withHome(home, async () => {
        place = await repoPlace(await findRepo(repo));
        t.place = place;
        const store = await storeOf(lidhopHome, place);
        const settings = await readSettings(lidhopHome);
        const { selection } = await selectFiles(repo, store, { ...settings.terms, ...terms }, settings, lidhopHome);
        const { leave, alsoTake } = selection;
        const extraFolders = t.extraFolders.map((path) => folderToCapture(path, leave));
        const sideFiles = await sideFilesUnder(t.fileRoots);
        t.capture = await capture({
          root: repo,
          store,
          limits: settings.limits,
          leave,
          alsoTake,
          extraFolders,
          sideFiles,
        });
        await ownCheckpoint(t.capture.store, t.capture.checkpoint);
        sides = {
          root: repo,
          store,
          settings,
          base: t.capture.checkpoint,
          isForeign: false,
          earlier: [],
          sentFolders: t.extraFolders,
          asideFolder: join(lidhopHome, 'set-aside'),
        };
      });
      const layout = {
        repo: sandboxRepo,
        home: sandboxHome,
        agents: { claude: { home: join(folder, 'sandbox/agent') } },
        keeper: join(folder, 'sandbox/keeper'),
        around: { folder: join(folder, 'sandbox'), skipped: [] },
        laptop: { folder: join(folder, 'sandbox/laptop'), samePaths: [] },
      };
      const spec = {
        repo,
        laptopHome: home,
        agent: 'claude',
        agentHome: join(home, '.claude'),
        sessionId: null,
        folder: '',
        limits: sides.settings.limits,
      };
      const store = await openStore(join(layout.keeper, 'store.git'), place.format);
      keeper ??= { layout, spec, store, received: new ReceivedCheckpoints(store, spec.limits) };
      t.keeper = keeper;
      t.boundary = boundaryOf(sides.base);
      const next = { checkpoint: sides.base.id, cut: t.boundary };
      await withHome(sandboxHome, async () => {
        await keeper.received.receive(
          next,
          previous,
          packCheckpoint(sides.store, withShallowBoundary(sides.base, t.boundary), since),
        );
        await fill(keeper, next, previous);
        await noteWorkBegins(keeper);
      });
      return sides;
    },

    reuse() {
      sides = undefined;
    },

    async fetch({ salvage = false } = {}) {
      const checkpoints = new Checkpointer(keeper);
      const request = { base: sides.base.id, cut: t.boundary, keep: [], salvage };
      const { id, leftovers } = await withHome(sandboxHome, () => checkpoints.capture(request));
      t.leftovers = leftovers;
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
      withHome(home, async () => {
        const assessment = await withSignedCommits(await assess(sides, [], strategy, commits));
        await ownCheckpoint(assessment.local.store, assessment.local.checkpoint);
        const work = workCommit('calm-otter', 0, sides, assessment.local);
        const kept = await saveRefsAndWithheldFiles(work, sides, assessment);
        if (!assessment.plan.apply)
          return { applied: false, branch: await keepOnBranch(assessment.local, work), ...kept };
        const entry = await entryFor({ id: 'calm-otter', handoffAt: 0, at: clock.now() }, place, sides, assessment);
        const { local, stayedBehind } = assessment;
        const destination = { ...engine, repo: place, store: local.store, stayedBehind };
        await beginEntry(destination, entry);
        meanwhile?.();
        return {
          applied: true,
          conflicts: (await applyEntry(destination, entry)).conflicts,
          warnings: assessment.warnings.map(({ text }) => text),
          files: assessment.changes.map(describeChange),
          refs: kept.refs,
          notices: [...assessment.notices, ...kept.notices],
        };
      }),

    back: (options) => t.fetch(options).then(() => t.apply(options)),
    undo: (to) => withHome(home, () => undoReturn(engine, { cwd: repo, to, confirm: async () => undefined })),
    history: () => withHome(home, () => historyOf(engine, repo)),
  });
}

export const START = 'git init -q; echo one > a.txt; echo two > b.txt; git add -A; git commit -qm Start;';
/** What a person would look at to tell whether two repos are in the same state. */
export const GIT_VIEW =
  'git --no-optional-locks status --porcelain=v2 --branch -uall; git ls-files -s -v; git log --format="%H %s" -20';
