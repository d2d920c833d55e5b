import { createReadStream } from 'node:fs';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode, LidhopError } from '../../../shared/model/errors';
import type { SavedCheckpoint } from '../../../shared/rules/warden/sandbox-rules';
import { takesCheckpoints } from '../../../shared/rules/warden/status';
import { formatBytes, MEGABYTE } from '../../../shared/text/quantities';
import { limitBytes } from '../../system/byte-reader';
import { logIgnored } from '../../system/debug-log';
import { exists, listFolder, lstatIfExists } from '../../system/files';
import { isWiped } from '../saved-state';
import type { SandboxProcess } from './sandbox-process';
import { untilStuck } from './stuck-keeper';
import type { Warden } from './warden';

// Past either bound, the next checkpoint is packed against the base, and the ones before it are dropped.
const LONGEST_CHAIN = 25;
/** The later packs may also be as large as the first, so that a large first one is not written again and again. */
const MOST_LATER_BYTES = 16 * MEGABYTE;

const packFile = (warden: Warden, id: string): string => join(warden.paths.checkpoints, `${id}.pack`);

/** The pack is stored as it comes. Only the laptop opens it. */
async function storePack(warden: Warden, keeper: SandboxProcess['keeper'], id: string, since: string[]): Promise<void> {
  const { bytes } = warden.state.spec.limits;
  const tooLarge = (): Error =>
    new LidhopError(
      'too_large',
      `The sandbox’s work is over the limit of ${formatBytes(bytes)}.`,
      'Delete or ignore the large files with `lidhop exec`.',
    );
  const partial = join(warden.paths.checkpoints, 'partial');
  await mkdir(warden.paths.checkpoints, { recursive: true });
  const file = await open(partial, 'w', 0o600);
  try {
    const output = async (pack: AsyncIterable<Buffer>): Promise<void> => {
      for await (const chunk of limitBytes(pack, bytes, tooLarge)) await file.writeFile(chunk);
    };
    await keeper('pack', { checkpoint: id, cut: {}, since, have: [] }, { output });
    await file.sync();
    await rename(partial, packFile(warden, id));
  } finally {
    await file.close();
    await rm(partial, { force: true });
  }
}

async function isChainFull(warden: Warden, chain: readonly string[]): Promise<boolean> {
  const sizes = await Promise.all(chain.map(async (id) => (await lstatIfExists(packFile(warden, id)))?.size ?? 0));
  const [first = 0, ...later] = sizes;
  return (
    chain.length >= LONGEST_CHAIN || later.reduce((sum, size) => sum + size, 0) > Math.max(MOST_LATER_BYTES, first)
  );
}

async function extendChain(
  warden: Warden,
  keeper: SandboxProcess['keeper'],
  base: string,
  id: string,
  afresh: boolean,
): Promise<string[]> {
  const chain = warden.state.checkpoints;
  if (id === base) return [];
  if (!afresh && chain.includes(id)) return chain.slice(0, chain.indexOf(id) + 1);
  if (!afresh && chain.length > 0 && !(await isChainFull(warden, chain))) {
    try {
      await storePack(warden, keeper, id, [base, ...chain.slice(-1)]);
      return [...chain, id];
    } catch (error) {
      // The agent's `git gc` may have taken objects that the last checkpoint borrowed.
      if (!hasCode(error, 'git_failed', 'bad_checkpoint')) throw error;
      logIgnored('pack a checkpoint against the one before')(error);
    }
  }
  await storePack(warden, keeper, id, [base]);
  return [id];
}

async function removeOutdatedPacks(warden: Warden): Promise<void> {
  const names = await listFolder(warden.paths.checkpoints);
  const outdated = names.filter((name) => !warden.state.checkpoints.includes(name.replace('.pack', '')));
  await Promise.all(outdated.map((name) => rm(join(warden.paths.checkpoints, name), { force: true })));
}

/** Stores the sandbox's present state outside it. A failure, or getting stuck, is recorded in the state, not thrown. */
export function takeCheckpoint(warden: Warden, { afresh = false, mayBeQuick = false } = {}): Promise<void> {
  return warden.checkpointQueue.run(async () => {
    const { sandbox } = warden;
    const { base, cut, state } = warden.state;
    if (!sandbox || !base || !takesCheckpoints(warden.state) || state === 'paused') return;
    const startedAt = warden.clock.now();
    warden.apply({ type: 'checkpointStarted' });
    const { keeper, stopWatching } = untilStuck(sandbox, warden.clock);
    const save = async (salvage: boolean): Promise<SavedCheckpoint | undefined> => {
      const keep = warden.state.checkpoints.slice(-1);
      const { id, ...found } = await keeper('capture', { base, cut, keep, salvage, mayBeQuick });
      // A sandbox that is being wiped would otherwise be recorded as one whose agent deleted everything.
      if (await isWiped(warden.paths, warden.state)) return undefined;
      return { chain: await extendChain(warden, keeper, base, id, afresh), ...found };
    };
    try {
      // Damage to a repo's history may show only when it is packed.
      const saved = await save(false).catch((error: unknown) => {
        if (!hasCode(error, 'git_failed')) throw error;
        return save(true);
      });
      if (!saved) return;
      warden.apply({ type: 'checkpointSaved', ...saved, startedAt });
      await warden.store.save();
      await removeOutdatedPacks(warden);
    } catch (error) {
      warden.apply({ type: 'checkpointFailed', error });
    } finally {
      stopWatching();
    }
  });
}

export async function readStoredPack(warden: Warden, id: string): Promise<AsyncIterable<Buffer>> {
  if (!(await exists(packFile(warden, id))))
    throw new LidhopError('bad_checkpoint', 'The host no longer has that checkpoint.');
  return createReadStream(packFile(warden, id));
}
