// The guard's real watcher and feed, joined to the keeper's real store and files, with no host or agent in between.
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { StandbySync } from '../../electron/guard/standby-sync';
import { RepoWatch } from '../../electron/guard/repo-watch';
import { selectFiles } from '../../electron/engine/handoff/selection';
import { fill } from '../../electron/remote/keeper/fill';
import { Wakeup } from '../../electron/system/async';
import { workshop } from './trip.mjs';

/** `failures` gets each error that would have disarmed the standby. */
export async function standbyOf(setup) {
  const t = workshop(setup);
  const { store, settings, base } = await t.handOff();
  vi.stubEnv('HOME', t.home);
  const cargo = {
    repo: t.place,
    store,
    settings,
    agent: 'claude',
    place: { home: join(t.home, '.claude'), repo: t.repo, cwd: t.repo, id: '' },
    selection: await selectFiles(t.repo, settings.terms, settings.untrackedFileBytes, t.lidhopHome),
    mainRepo: t.repo,
  };
  let previous = { checkpoint: base.id, cut: {} };
  const call = async (_method, { checkpoint, cut }, { input }) => {
    await t.keeper.arrivals.receive({ checkpoint, cut }, previous, input);
    await fill(t.keeper, { checkpoint, cut }, previous);
    previous = { checkpoint, cut };
  };
  const [bell, failures] = [new Wakeup(), []];
  const watch = await RepoWatch.start(cargo, [], () => bell.wake());
  const feed = new StandbySync(watch, { call, id: 'calm-otter', holds: base, cut: {} }, () => bell.wake());
  await feed.send();
  let loop;
  let isOver = false;
  onTestFinished(async () => {
    isOver = true;
    feed.close();
    bell.wake();
    await loop;
    vi.unstubAllEnvs();
  });
  const follow = async () => {
    await feed.setWorking(true, false);
    while (!isOver) {
      if (feed.isBehind) await feed.send().catch((error) => failures.push(error.message));
      await bell.wait(1000);
    }
  };
  return Object.assign(t, { watch, feed, failures, follow: () => void (loop = follow()) });
}
