import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { chmod, link, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { LidhopError } from '../../../shared/model/errors';
import { MISE_PROGRAM } from '../../../shared/protocol/downloads';
import { exists, listFolder } from '../../system/files';
import { removeFolder } from '../../system/remove-folder';
import { installPackage, withInstallLock } from '../npm-install';
import type { SandboxPaths } from '../paths';

export const MISE_VERSION = '2026.9.15';
/** The program's SHA-256. On another processor there is only npm's check against the registry's own checksum. */
const SHA256: Partial<Record<string, string>> = {
  x64: '09ea631d6f3e7031d63606a0892dc4c796f9fb57f493bc45937f9f7113c88216',
};
const PACKAGE = `@jdxcode/mise-linux-${process.arch}`;

const programIn = (folder: string): string => join(folder, 'node_modules', PACKAGE, 'bin', 'mise');

async function verify(folder: string): Promise<void> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(programIn(folder)), hash);
  const expected = SHA256[process.arch];
  if (expected !== undefined && hash.digest('hex') !== expected)
    throw new LidhopError('install_failed', `The host’s npm registry sent a mise that is not ${MISE_VERSION}.`);
  await chmod(programIn(folder), 0o555);
}

/**
 * Fetches mise once for the host, from its makers' npm package, and lets one sandbox run it. That is a hard link, so a
 * sandbox keeps its version when a later release replaces the host's.
 */
export async function provideMise(paths: SandboxPaths): Promise<void> {
  const versions = join(paths.hostFolder, 'mise');
  const folder = join(versions, MISE_VERSION);
  await withInstallLock(versions, async () => {
    if (!(await exists(programIn(folder)))) {
      for (const other of await listFolder(versions)) await removeFolder(join(versions, other));
      await installPackage(paths.hostFolder, `${PACKAGE}@${MISE_VERSION}`, folder, verify);
    }
    await rm(join(paths.link, MISE_PROGRAM), { force: true });
    await link(programIn(folder), join(paths.link, MISE_PROGRAM));
  });
}
