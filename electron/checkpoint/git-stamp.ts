import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../shared/model/errors';
import { logIgnored } from '../system/debug-log';
import { lstatSyncIfExists } from '../system/files';
import { OPERATION_FILES } from './operation';
import type { RepoReading } from './read-repo';

const OWN_FILES = ['index', 'HEAD', 'info/sparse-checkout', ...OPERATION_FILES];
const COMMON_FILES = ['packed-refs', 'config', 'shallow', 'info/exclude', 'info/attributes', 'refs/stash'];
const REF_FOLDERS = ['refs/heads', 'refs/tags', 'reftable'];

function filesUnder(folder: string): string[] {
  try {
    if (!lstatSyncIfExists(folder)) return [];
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? filesUnder(join(folder, entry.name)) : join(folder, entry.name),
    );
  } catch (error) {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR')) logIgnored(`list ${folder}`)(error);
    return [];
  }
}

function gitStateFiles({ gitFolder, commonFolder, place, state }: RepoReading): string[] {
  // A plain folder has no git state until somebody runs `git init` in it.
  if (state.isPlainFolder) return [join(place.cwd, '.git', 'HEAD')];
  return [
    ...OWN_FILES.map((name) => `${gitFolder}/${name}`),
    ...COMMON_FILES.map((name) => `${commonFolder}/${name}`),
    ...REF_FOLDERS.flatMap((name) => filesUnder(`${commonFolder}/${name}`)),
  ];
}

function signatureOf(file: string): string {
  try {
    const info = lstatSyncIfExists(file);
    return info ? `${file} ${info.size} ${info.mtimeMs} ${info.ctimeMs} ${info.ino}` : '';
  } catch (error) {
    // The capture that follows reports it.
    return String(error);
  }
}

/** Changes whenever git's own state does, since git replaces these files whole. It starts no process. */
export const gitStampOf = (repos: readonly RepoReading[]): string =>
  repos.flatMap(gitStateFiles).map(signatureOf).join();
