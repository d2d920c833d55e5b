// On Linux, Codex's own sandbox makes these empty folders in the working folder for as long as a command runs. If the
// command is cut off, as by a handoff, they would stay for good.
import { rmdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { hasCode } from '../../../shared/model/errors';
import { pollUntil } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { listFolder, readText } from '../../system/files';
import { processInfo } from '../../system/processes';

const NAMES = ['.git', '.agents', '.codex', '.aws'];
/** A command ends a moment after its session does. One that runs on is another session's, which tidies up itself. */
const COMMAND_ENDS_MS = 500;

function fnv1a(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(16).padStart(16, '0');
}

/** Codex notes each process that uses the folder, and whether it made the folder or found it there. */
async function removeIfLeftByCodex(folder: string): Promise<void> {
  const notes = join(tmpdir(), `codex-bwrap-synthetic-mount-targets-${process.getuid?.() ?? 0}`, fnv1a(folder));
  const pids = await listFolder(notes);
  const origins = await Promise.all(pids.map((pid) => readText(join(notes, pid))));
  if (pids.length === 0 || origins.some((origin) => origin?.trim() !== 'synthetic')) return;
  const haveEnded = async (): Promise<boolean> =>
    (await Promise.all(pids.map((pid) => processInfo(Number(pid))))).every((info) => !info);
  if (await pollUntil(haveEnded, COMMAND_ENDS_MS)) await rmdir(folder);
}

/** Removes only empty folders that Codex's own notes say it made. */
export async function removePlaceholders(cwd: string): Promise<void> {
  await Promise.all(
    NAMES.map((name) =>
      removeIfLeftByCodex(join(cwd, name)).catch((error: unknown) => {
        if (!hasCode(error, 'ENOENT', 'ENOTEMPTY')) logIgnored(`remove Codex’s empty ${name}`)(error);
      }),
    ),
  );
}
