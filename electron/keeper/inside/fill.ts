import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { LidhopError } from '../../../shared/errors';
import { listSome } from '../../../shared/quantities';
import { diffTrees, sameEntry, type Tree } from '../../../shared/tree';
import { AGENT_HOME_PREFIX, HOME_PREFIX } from '../../agents/adapter';
import { HEADLESS_AGENTS } from '../../agents/headless';
import { applyChanges } from '../../git/apply';
import { capture } from '../../git/capture';
import { type Checkpoint, readCheckpoint } from '../../git/checkpoint';
import { receiveCheckpoint } from '../../git/pack';
import { restoreRepos } from '../../git/restore';
import { sameSideFile, writeSideFile } from '../../git/side-files';
import { ignore } from '../../system/async';
import { exists, listFolder, readText, writePrivateFile } from '../../system/files';
import type { Bytes } from '../../system/run';
import { removeFolder } from '../remove-folder';
import { agentFolder, type Keeper, sessionPlace } from './keeper';

const lastFillFile = ({ layout }: Keeper): string => join(layout.keeper, 'last-fill');

async function locate(keeper: Keeper, name: string): Promise<string | null> {
  if (name.startsWith(HOME_PREFIX)) return join(keeper.layout.home, name.slice(HOME_PREFIX.length));
  if (name.startsWith(AGENT_HOME_PREFIX)) return join(keeper.layout.agentHome, name.slice(AGENT_HOME_PREFIX.length));
  return HEADLESS_AGENTS[keeper.spec.agent].locate(sessionPlace(keeper), name);
}

async function onDiskNow({ layout, store, spec }: Keeper, ...known: (Checkpoint | undefined)[]): Promise<Checkpoint> {
  const alsoTake = known.flatMap((checkpoint) => [...(checkpoint?.work.keys() ?? [])]);
  return (await capture({ root: layout.repo, store, limits: spec.limits, alsoTake })).checkpoint;
}

async function emptyFolder(folder: string): Promise<void> {
  for (const name of await listFolder(folder)) await removeFolder(join(folder, name));
}

/**
 * Clears what an earlier handoff left, and returns the files that remain. Ignored ones, such as installed packages,
 * stay: they are why a sandbox is worth reusing.
 */
async function clearForReuse(keeper: Keeper, next: Checkpoint): Promise<Tree> {
  const { layout, store } = keeper;
  await emptyFolder(layout.agentHome);
  const earlierId = await readText(lastFillFile(keeper));
  const earlier = earlierId ? await readCheckpoint(store, earlierId).catch(ignore) : undefined;
  if (!earlier) await emptyFolder(layout.home);
  for (const name of Object.keys(earlier?.manifest.files ?? {}).filter((name) => name.startsWith(HOME_PREFIX))) {
    await rm(join(layout.home, name.slice(HOME_PREFIX.length)), { force: true });
  }
  const found =
    earlier && (await exists(join(layout.repo, '.git')))
      ? await onDiskNow(keeper, earlier, next).catch(ignore)
      : undefined;
  if (!found) await emptyFolder(layout.repo);
  for (const { path } of found?.manifest.repos ?? []) await removeFolder(join(layout.repo, path, '.git'));
  return found?.work ?? new Map();
}

function requireAll(missed: readonly string[]): void {
  if (missed.length === 0) return;
  const hint =
    'Names that differ only in case or accents can’t both exist on some disks. Rename one, or use another host.';
  throw new LidhopError(
    'bad_checkpoint',
    `These did not arrive exactly as they are on the laptop: ${listSome(missed)}.`,
    hint,
  );
}

async function writeSideFiles(keeper: Keeper, checkpoint: Checkpoint, previous: Checkpoint | undefined): Promise<void> {
  for (const name of Object.keys(checkpoint.manifest.files)) {
    const path = await locate(keeper, name);
    // The same name leads to another file once the standby is for another session.
    if (path && !(sameSideFile(previous, checkpoint, name) && (await exists(path))))
      await writeSideFile(keeper.store, checkpoint, { name, path });
  }
}

async function arrived({ store, arrived }: Keeper, id: string): Promise<Checkpoint> {
  return arrived.find((checkpoint) => checkpoint.id === id) ?? readCheckpoint(store, id);
}

export async function receive(keeper: Keeper, id: string, previousId: string | null, pack: Bytes): Promise<void> {
  const since = previousId ? [await arrived(keeper, previousId)] : [];
  const checkpoint = await receiveCheckpoint(keeper.store, {
    id,
    pack,
    since,
    limits: keeper.spec.limits,
    hostile: false,
  });
  keeper.arrived = [...since, checkpoint];
}

/** Makes the sandbox hold a checkpoint that it has received, and reads it back to be sure. */
export async function fill(keeper: Keeper, id: string, previousId: string | null): Promise<void> {
  const { store, layout } = keeper;
  const previous = previousId ? await arrived(keeper, previousId) : undefined;
  const checkpoint = await arrived(keeper, id);

  // After the first, only what the laptop changed is touched: the set-up command has made files of its own by then.
  const before = previous?.work ?? (await clearForReuse(keeper, checkpoint));
  const wanted = diffTrees(before, checkpoint.work);
  const actual = previous && wanted.length > 0 ? (await onDiskNow(keeper, previous, checkpoint)).work : before;
  requireAll(
    await applyChanges(
      store,
      layout.repo,
      wanted.map((change) => ({ ...change, from: actual.get(change.path) })),
    ),
  );
  await restoreRepos(store, layout.repo, checkpoint, previous);
  await mkdir(agentFolder(keeper), { recursive: true });
  await writeSideFiles(keeper, checkpoint, previous);

  if (!previous || wanted.length > 0) {
    const { work } = await onDiskNow(keeper, checkpoint);
    const paths = previous ? wanted.map((change) => change.path) : [...checkpoint.work.keys()];
    requireAll(paths.filter((path) => !sameEntry(work.get(path), checkpoint.work.get(path))));
  }
  await writePrivateFile(lastFillFile(keeper), id);
}
