// The root file system of the lab's container image. Making it needs Debian's mirror, which is out of the lab's reach.
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root, runOrExit } from './setup.mjs';

/** Node, and all that build/Containerfile installs, so that the real recipe builds on it with no network. */
const PACKAGES = ['curl', 'git', 'less', 'nodejs', 'procps', 'ripgrep', 'tmux'];

export const IMAGE_FILES = join(root, '.cache', 'image', `${PACKAGES.join('-')}.tar`);

export async function makeImageFiles() {
  if (existsSync(IMAGE_FILES)) return;
  mkdirSync(dirname(IMAGE_FILES), { recursive: true });
  await runOrExit('mmdebstrap', [
    ...['--quiet', '--variant=apt', '--format=tar', '--skip=output/dev', `--include=${PACKAGES.join()}`],
    ...['doc', 'locale', 'man'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
    '--customize-hook=rm -f "$1"/etc/apt/sources.list',
    ...['bookworm', `${IMAGE_FILES}.partial`, 'http://deb.debian.org/debian'],
  ]);
  renameSync(`${IMAGE_FILES}.partial`, IMAGE_FILES);
}
