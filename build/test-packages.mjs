// Makes what tests/packages runs. Installing needs the registry, which is out of the lab's reach.
import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root, runOrExit } from './setup.mjs';

const PACKAGES = join(root, '.cache', 'packages');

/** Without `electron`, the app is not packaged. Installing from git builds everything again, which takes a minute, so it is done only on request. */
export async function makePackages(electron, fromGit) {
  rmSync(PACKAGES, { recursive: true, force: true });
  mkdirSync(PACKAGES, { recursive: true });
  const npm = (cwd, ...args) =>
    runOrExit('npm', [...args, '--loglevel=error'], { cwd, stdio: ['ignore', 'ignore', 'inherit'] });
  const install = (name, source) =>
    npm(PACKAGES, 'install', '--prefix', join(PACKAGES, name), '--no-audit', '--prefer-offline', source);
  await npm(root, 'pack', '--ignore-scripts', '--pack-destination', PACKAGES);
  await install('tarball', join(PACKAGES, readdirSync(PACKAGES)[0]));
  if (fromGit) await install('git', `git+${pathToFileURL(root)}`);
  if (!electron) return;
  const [{ builderConfig }, { buildAppFolder }] = await importPackaging(electron);
  await buildAppFolder(builderConfig({ output: join(PACKAGES, 'app') }));
}

/** These modules need the project's own packages, which a fresh clone has only now. */
export function importPackaging(electron) {
  process.env.ELECTRON_OVERRIDE_DIST_PATH = dirname(electron);
  return Promise.all([import('./electron-builder.mjs'), import('./package-linux.mjs')]);
}
