import { closeSync, fsyncSync, openSync, renameSync, writeSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { type Claim, mayAct } from '../../shared/rules/claim';
import { type Clock, systemClock } from '../system/clock';
import { exists, listFolder, readText, writePrivateFile } from '../system/files';
import { sandboxesFolder, sandboxFile } from './sandbox-folder';

// What the fence's shell script reads: one-line files in a sandbox's folder. Each has one writer, so none needs a lock.
// SESSIONS is one or more session ids, joined by commas.

export const FENCE_FILES = {
  /**
   * Written by the guard: `SESSIONS EPOCH free`, `SESSIONS EPOCH held`, or `SESSIONS EPOCH BOOT UNTIL` (1/100 s since
   * that boot).
   */
  claim: 'claim.v1',
  /** `SESSIONS`, for as long as the sandbox owns them. */
  moved: 'moved.v1',
  /** Empty. `lidhop keep` has overridden the other two files, and the host has not been told yet. */
  kept: 'kept.v1',
};

/**
 * How long the hook waits for ownership to be settled before it denies, in fifths of a second. A tool call waits out a
 * short loss of the network. Someone who has typed a prompt is told sooner.
 */
export const FENCE_WAITS = { tool: 1500, prompt: 75 };

const fileOf = (home: string, id: string, kind: keyof typeof FENCE_FILES): string =>
  sandboxFile(home, id, FENCE_FILES[kind]);

export interface SessionClaim extends Claim {
  /** Never empty. */
  sessionIds: readonly string[];
}

/** Synchronous, because the system may be about to sleep. Fails if the sandbox's folder has been removed. */
export function saveClaim(
  home: string,
  id: string,
  { sessionIds, epoch, fence }: SessionClaim,
  isDurable: boolean,
): void {
  const path = fileOf(home, id, 'claim');
  const file = openSync(`${path}.new`, 'w', 0o600);
  try {
    writeSync(
      file,
      `${sessionIds.join(',')} ${epoch} ${typeof fence === 'string' ? fence : `${fence.boot} ${Math.floor(fence.ms / 10)}`}\n`,
    );
    if (isDurable) fsyncSync(file);
  } finally {
    closeSync(file);
  }
  renameSync(`${path}.new`, path);
}

export async function readClaim(home: string, id: string): Promise<SessionClaim | undefined> {
  const [, sessions, epoch, boot = '', until] =
    /^(\S+) (\d+) (\S+)(?: (\d+))?\n/.exec((await readText(fileOf(home, id, 'claim'))) ?? '') ?? [];
  if (!sessions) return undefined;
  const fixed = boot === 'free' ? 'free' : 'held';
  const fence = until ? { boot, ms: Number(until) * 10 } : fixed;
  return { sessionIds: sessions.split(','), epoch: Number(epoch), fence };
}

export async function markMoved(home: string, id: string, sessionIds: readonly string[]): Promise<void> {
  if (sessionIds.length > 0) await writePrivateFile(fileOf(home, id, 'moved'), `${sessionIds.join(',')}\n`);
}

export const markKept = (home: string, id: string): Promise<void> => writePrivateFile(fileOf(home, id, 'kept'), '');
export const isKept = (home: string, id: string): Promise<boolean> => exists(fileOf(home, id, 'kept'));

/** The sandbox because of which the fence would stop a session now, by the same rules as its shell script. */
export async function sandboxHolding(
  home: string,
  sessionId: string,
  clock: Clock = systemClock,
): Promise<{ id: string; state: 'moved' | 'held' } | undefined> {
  for (const id of await listFolder(sandboxesFolder(home))) {
    if (await isKept(home, id)) continue;
    const moved = await readText(fileOf(home, id, 'moved'));
    if (moved?.trimEnd().split(',').includes(sessionId)) return { id, state: 'moved' };
    const claim = await readClaim(home, id);
    if (claim?.sessionIds.includes(sessionId) && !mayAct(claim, clock.sinceBoot())) return { id, state: 'held' };
  }
  return undefined;
}

export const dropClaim = (home: string, id: string): Promise<void> => rm(fileOf(home, id, 'claim'), { force: true });

/** Lets the local agent work again. Called once the warden has said that the session is the laptop's. */
export async function liftFence(home: string, id: string): Promise<void> {
  for (const kind of ['claim', 'moved', 'kept'] as const) await rm(fileOf(home, id, kind), { force: true });
}
