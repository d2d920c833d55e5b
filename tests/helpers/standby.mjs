// The guard's real watcher and sync, joined to the keeper's real store and files, with no host or agent in between.
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { systemFileWatchers } from '../../electron/engine/file-watchers';
import { StandbySync } from '../../electron/guard/standby-sync';
import { RepoWatch } from '../../electron/guard/repo-watch';
import { selectFiles } from '../../electron/engine/handoff/selection';
import { fill } from '../../electron/remote/keeper/fill';
import { Wakeup } from '../../electron/system/async';
import { systemClock as clock } from '../../electron/system/clock';
import { twoRepos } from './two-repos.mjs';

/** `failures` gets each error that would have disarmed the standby. */
export async function standbyOf(setup) {
  const t = twoRepos(setup);
  const { store, settings, base } = await t.handOff();
  vi.stubEnv('HOME', t.home);
  const contents = {
    repo: t.place,
    store,
    settings,
    sessions: [{ agent: 'claude', place: { home: join(t.home, '.claude'), repo: t.repo, cwd: t.repo, id: '' } }],
    selection: (await selectFiles(t.repo, store, settings.terms, settings, t.lidhopHome)).selection,
    mainRepo: t.repo,
  };
  let previous = { checkpoint: base.id, cut: {} };
  const refresh = async ({ checkpoint, cut }, input) => {
    await t.keeper.received.receive({ checkpoint, cut }, previous, input);
    await fill(t.keeper, { checkpoint, cut }, previous);
    previous = { checkpoint, cut };
  };
  const wakeup = new Wakeup();
  const failures = [];
  const onChange = () => wakeup.wake();
  const watch = await RepoWatch.start(contents, {
    approvedSecrets: [],
    clock,
    fileWatchers: systemFileWatchers,
    onChange,
  });
  const sync = new StandbySync(
    watch,
    { calls: { refresh }, id: 'calm-otter', held: { checkpoint: base, cut: {} }, boundary: {} },
    clock,
    onChange,
  );
  await sync.send();
  let loop;
  let isOver = false;
  onTestFinished(async () => {
    isOver = true;
    sync.close();
    wakeup.wake();
    await loop;
    vi.unstubAllEnvs();
  });
  const follow = async () => {
    await sync.setWorking(true, false);
    while (!isOver) {
      if (sync.isBehind) await sync.send().catch((error) => failures.push(error.message));
      await wakeup.wait(1000);
    }
  };
  return Object.assign(t, {
    watch,
    sync,
    failures,
    follow: () => {
      loop = follow();
    },
  });
}
