import { hasCode } from '../../../shared/model/errors';
import { readCachedPack, removeCachedPack } from '../pack-cache';
import type { SandboxProcess } from './sandbox-process';
import type { Warden } from './warden';

/** Copies packs from the host's cache into the sandbox. One that turns out damaged is removed, and the laptop sends it again. */
export async function addCachedPacks(
  { paths, clock }: Warden,
  { keeper }: SandboxProcess,
  names: readonly string[] | undefined,
  signal: AbortSignal,
): Promise<void> {
  for (const name of names ?? []) {
    const { kind, bytes } = await readCachedPack(paths.hostFolder, name, clock, signal);
    await keeper('addPack', { kind }, { input: bytes, signal }).catch(async (error: unknown) => {
      if (hasCode(error, 'bad_checkpoint')) await removeCachedPack(paths.hostFolder, name);
      throw error;
    });
  }
}
