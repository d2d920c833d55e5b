import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type SandboxRecord, sandboxRecordSchema } from '../../shared/model/sandbox-record';
import { type RecordEvent, transition } from '../../shared/rules/sandbox-record';
import { listFolder } from '../system/files';
import { liftFence } from './fence';
import { sandboxesFolder, sandboxFile } from './sandbox-folder';
import { StoredFormat } from './stored-file';

const format = new StoredFormat(sandboxRecordSchema);
const fileOf = (home: string, id: string): string => sandboxFile(home, id, 'record.json');

export const readRecord = (home: string, id: string): Promise<SandboxRecord | undefined> =>
  format.read(fileOf(home, id));

export async function allRecords(home: string): Promise<SandboxRecord[]> {
  const records = await Promise.all((await listFolder(sandboxesFolder(home))).map((id) => readRecord(home, id)));
  return records.filter((record) => record !== undefined);
}

/**
 * The only writer of a sandbox's record: applies an event to what is stored. The caller holds the repo's lock, if the
 * sandbox has a repo here. `sandbox` is the caller's copy of the record, or only the id if there may be no record yet.
 * The copy is used if the file has gone meanwhile, as a damaged one does, so that a move under way is still recorded.
 */
export async function recordEvent(
  home: string,
  sandbox: SandboxRecord | string,
  event: RecordEvent,
): Promise<SandboxRecord> {
  const id = typeof sandbox === 'string' ? sandbox : sandbox.id;
  const stored = await readRecord(home, id);
  const next = transition(typeof sandbox === 'string' ? stored : (stored ?? sandbox), event);
  if (next === stored) return next;
  await format.write(fileOf(home, id), next);
  if (next.phase === 'fetched' || next.phase === 'home') await liftFence(home, id);
  return next;
}

/** Removes the record, and every other file that this computer keeps about the sandbox. */
export const forgetRecord = (home: string, id: string): Promise<void> =>
  rm(join(sandboxesFolder(home), id), { recursive: true, force: true });
