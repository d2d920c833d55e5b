import { readFile, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { MINUTE } from '../../../shared/text/quantities';
import { ignore, mapLimited } from '../../system/async';
import { listFolder, lstatIfExists, readText } from '../../system/files';
import { outputOf } from '../../system/run';
import { bootScript } from '../paths';

/** A finished upload, or one that was cut off. */
const BUNDLE = /^keeper-[0-9a-f]+\.cjs(?:\.\d+)?$/;
/** Another computer may have just uploaded it, and be about to start it. */
const FRESH_MS = 10 * MINUTE;

async function commandLines(): Promise<string[] | undefined> {
  if (process.platform !== 'linux') return (await outputOf('ps', ['-Aww', '-o', 'args=']))?.split('\n');
  const pids = (await listFolder('/proc')).filter((name) => /^\d+$/.test(name));
  return mapLimited(pids, async (pid) => (await readFile(`/proc/${pid}/cmdline`, 'utf8').catch(ignore)) ?? '');
}

/** Removes the other releases' copies of this program, except those that are running or that start at boot. */
export async function removeOldBundles(hostFolder: string, ownBundle: string): Promise<void> {
  const folder = dirname(ownBundle);
  const others = (await listFolder(folder)).filter((name) => BUNDLE.test(name) && name !== basename(ownBundle));
  const running = others.length > 0 && (await commandLines());
  if (!running) return;
  const users = [...running, (await readText(bootScript(hostFolder))) ?? ''];
  for (const name of others.filter((other) => !users.some((text) => text.includes(other)))) {
    const uploadedAt = (await lstatIfExists(join(folder, name)))?.mtimeMs ?? Date.now();
    if (Date.now() - uploadedAt > FRESH_MS) await rm(join(folder, name), { force: true });
  }
}
