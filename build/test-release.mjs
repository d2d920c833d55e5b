// Builds the release that defined version 1 of the stored formats and the protocol, for tests/e2e/upgrade.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, runOrExit } from './setup.mjs';

const COMMIT = '609986b';
const FOLDER = join(root, '.cache', 'released', COMMIT);
const BUILT = join(FOLDER, 'built');

export const RELEASED_CLI = join(FOLDER, 'dist', 'lidhop.cjs');
export const hasRelease = () => existsSync(BUILT);

/** Does nothing in a checkout that lacks the commit. */
export async function makeRelease() {
  if (hasRelease()) return;
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER, { recursive: true });
  if (spawnSync('git', ['archive', '-o', join(FOLDER, 'source.tar'), COMMIT], { cwd: root }).status !== 0) return;
  await runOrExit('tar', ['-xf', 'source.tar'], { cwd: FOLDER });
  symlinkSync('../../../node_modules', join(FOLDER, 'node_modules'));
  // Only its command line and its host's program are tested, and its window needs a library that is no longer installed.
  writeFileSync(join(FOLDER, 'renderer', 'main.tsx'), '');
  await runOrExit(process.execPath, ['build/bundle.mjs'], { cwd: FOLDER });
  writeFileSync(BUILT, '');
}
