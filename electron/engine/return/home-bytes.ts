import { createHash } from 'node:crypto';
import { LOCAL_AGENTS } from '../../agents/local';
import { readSideFile } from '../../checkpoint/side-files';
import { ByteReader } from '../../system/byte-reader';
import { firstOf, rowsIn } from '../../system/json-rows';
import type { Bytes } from '../../system/run';
import type { SessionSides } from './session';

// What the sandbox's key had encrypted would make every later call of the laptop's own account fail.

/** It is the same account only if the API read something that the laptop had encrypted. */
export async function mayBeOtherAccount(sides: SessionSides, transcript: string): Promise<boolean> {
  const { store, spec, base, hasForeignItems } = sides;
  const { accountBound } = LOCAL_AGENTS[spec.agent];
  if (!accountBound) return false;
  if (hasForeignItems || !(transcript in base.manifest.files)) return true;
  return (await firstOf(rowsIn(readSideFile(store, base, transcript), [accountBound.mark]))) === undefined;
}

/** One of the session's files from the sandbox, without what was encrypted there. What was handed off is untouched. */
export async function* readableHere({ store, spec, base, remote }: SessionSides, name: string): AsyncGenerator<Buffer> {
  const reader = new ByteReader(readSideFile(store, remote, name));
  yield* reader.take(Math.min(base.manifest.files[name] ?? 0, remote.manifest.files[name] ?? 0));
  yield* LOCAL_AGENTS[spec.agent].accountBound?.removeFrom(reader.rest()) ?? reader.rest();
}

async function digestOf(bytes: Bytes): Promise<{ digest: string; length: number }> {
  const hash = createHash('sha256');
  let length = 0;
  for await (const chunk of bytes) length += (hash.update(chunk), chunk.length);
  return { digest: hash.digest('hex'), length };
}

/** Whether a return that was cut short has put the rewritten transcript in place already. */
export async function hasReadableCopy(sides: SessionSides, name: string): Promise<boolean> {
  const { store, local } = sides;
  const wanted = await digestOf(readableHere(sides, name));
  if (wanted.length > (local.manifest.files[name] ?? 0)) return false;
  const reader = new ByteReader(readSideFile(store, local, name));
  return (await digestOf(reader.take(wanted.length)).finally(() => reader.close())).digest === wanted.digest;
}
