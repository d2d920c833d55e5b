import { rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { MINUTE } from '../../../shared/text/quantities';
import { mapLimited } from '../../system/async';
import { listFolder, lstatIfExists, readText } from '../../system/files';
import { listPids, readProcFile } from '../../system/processes';
import { outputOf } from '../../system/run';
import { codeCacheOf } from '../code-cache';
import { bootScript, hostCommand } from '../paths';

/** Matches an uploaded bundle, its code cache, and the temporary file of an upload that was interrupted. */
const BUNDLE = /^keeper-[0-9a-f]+\.cjs(?:\.\d+|\.v.+\.cache)?$/;
/** A newer bundle stays: another computer may have just uploaded it, and be about to start it. */
const FRESH_MS = 10 * MINUTE;

async function commandLines(): Promise<string[] | undefined> {
  if (process.platform !== 'linux') return (await outputOf('ps', ['-Aww', '-o', 'args=']))?.split('\n');
  return mapLimited(await listPids(), async (pid) => (await readProcFile(pid, 'cmdline')) ?? '');
}

/** Removes the other releases' copies of this program, except those that are running or that a script starts. */
export async function removeOldBundles(hostFolder: string, ownBundle: string): Promise<void> {
  const folder = dirname(ownBundle);
  const own = [ownBundle, codeCacheOf(ownBundle)].map((path) => basename(path));
  const others = (await listFolder(folder)).filter((name) => BUNDLE.test(name) && !own.includes(name));
  if (others.length === 0) return;
  const running = await commandLines();
  if (!running) return;
  const scripts = await Promise.all([bootScript(hostFolder), hostCommand(hostFolder)].map(readText));
  const users = [...running, ...scripts.map((text) => text ?? '')];
  for (const name of others.filter((other) => !users.some((text) => text.includes(other)))) {
    const uploadedAt = (await lstatIfExists(join(folder, name)))?.mtimeMs ?? Date.now();
    if (Date.now() - uploadedAt > FRESH_MS) await rm(join(folder, name), { force: true });
  }
}
