import { closeSync, fsyncSync, openSync, renameSync, writeSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Claim } from '../../shared/rules/claim';
import { exists, readText, writePrivateFile } from '../system/files';

// What the fence's shell script reads: one-line files in a sandbox's folder. Each has one writer, so none needs a lock.

export const FENCE_FILES = {
  /** The guard's: `SESSION EPOCH free`, `SESSION EPOCH held`, or `SESSION EPOCH BOOT UNTIL` in 1/100 s since that boot. */
  claim: 'claim.v1',
  /** `SESSION`, while the sandbox has it. */
  moved: 'moved.v1',
  /** `lidhop keep` has lifted both, and the host has yet to hear of it. */
  kept: 'kept.v1',
};

const fileOf = (home: string, id: string, kind: keyof typeof FENCE_FILES): string =>
  join(home, 'sandboxes', id, FENCE_FILES[kind]);

export interface SessionClaim extends Claim {
  sessionId: string;
}

/** Synchronous, since at sleep nothing else is waited for. It fails once the sandbox has been forgotten. */
export function saveClaim(
  home: string,
  id: string,
  { sessionId, epoch, fence }: SessionClaim,
  isDurable: boolean,
): void {
  const path = fileOf(home, id, 'claim');
  const file = openSync(`${path}.new`, 'w', 0o600);
  try {
    writeSync(
      file,
      `${sessionId} ${epoch} ${typeof fence === 'string' ? fence : `${fence.boot} ${Math.floor(fence.ms / 10)}`}\n`,
    );
    if (isDurable) fsyncSync(file);
  } finally {
    closeSync(file);
  }
  renameSync(`${path}.new`, path);
}

export async function readClaim(home: string, id: string): Promise<SessionClaim | undefined> {
  const [, sessionId, epoch, boot = '', until] =
    /^(\S+) (\d+) (\S+)(?: (\d+))?\n/.exec((await readText(fileOf(home, id, 'claim'))) ?? '') ?? [];
  if (!sessionId) return undefined;
  const fence = until ? { boot, ms: Number(until) * 10 } : boot === 'free' ? 'free' : 'held';
  return { sessionId, epoch: Number(epoch), fence };
}

export const markMoved = (home: string, id: string, sessionId: string): Promise<void> =>
  writePrivateFile(fileOf(home, id, 'moved'), `${sessionId}\n`);

export const markKept = (home: string, id: string): Promise<void> => writePrivateFile(fileOf(home, id, 'kept'), '');
export const isKept = (home: string, id: string): Promise<boolean> => exists(fileOf(home, id, 'kept'));

export const dropClaim = (home: string, id: string): Promise<void> => rm(fileOf(home, id, 'claim'), { force: true });

/** For when the warden has said that the session is the laptop's. */
export async function liftFence(home: string, id: string): Promise<void> {
  for (const kind of ['claim', 'moved', 'kept'] as const) await rm(fileOf(home, id, kind), { force: true });
}
