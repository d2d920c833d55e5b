// `npm run test:machines`: makes the guests' disks and the packages, and runs tests/machines in the lab. Arguments go to vitest.
import { cpSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { enterLab } from '../tests/lab/enter.mjs';
import { MACHINES, UPDATE_FEED } from '../tests/machines/support/places.mjs';
import {
  agentsFolder,
  fail,
  findElectron,
  installAgents,
  installAndBuild,
  installSystemPackages,
  NEEDS,
  root,
  runOrExit,
} from './setup.mjs';
import { makeDisk, makeMachineImages } from './test-machine-images.mjs';
import { importPackaging } from './test-packages.mjs';
import { installPrograms, installWindowsPrograms } from './test-programs.mjs';

/** This release's deb, and a feed that offers the same files as a later one. */
async function makeDebs(electron) {
  const [{ builderConfig }, { buildAppFolder, buildDeb }] = await importPackaging(electron);
  const [current, next] = ['current', 'feed'].map((name) => {
    rmSync(join(MACHINES, name), { recursive: true, force: true });
    return builderConfig({ output: join(MACHINES, name), feed: UPDATE_FEED });
  });
  next.extraMetadata = { version: '99.0.0' };
  renameSync(await buildDeb(current, await buildAppFolder(current)), join(MACHINES, 'lidhop.deb'));
  await buildDeb(next, await buildAppFolder(next));
}

/** What the laptop guest mounts: the deb, the agents, and the Node that Codex's npm package starts with. */
async function makeProgramsDisk() {
  const files = join(MACHINES, 'programs');
  rmSync(files, { recursive: true, force: true });
  mkdirSync(files);
  await runOrExit('cp', ['-a', join(agentsFolder, 'node_modules'), join(MACHINES, 'lidhop.deb'), files]);
  cpSync(process.execPath, join(files, 'node_modules/.bin/node'));
  await makeDisk(files, `${files}.img`, '2G');
  rmSync(files, { recursive: true });
}

if (process.platform !== 'linux' || process.arch !== 'x64' || process.getuid() !== 0)
  fail('These tests need root on x64 Debian, to make the guests’ disks.');
await installSystemPackages({ ...NEEDS.lab, ...NEEDS.electron, ...NEEDS.machines });
await Promise.all([installAndBuild(), installAgents(), installPrograms(), makeMachineImages()]);
await Promise.all([
  installWindowsPrograms(),
  makeDebs(findElectron() ?? fail('No Electron can be had. Set ELECTRON_OVERRIDE_DIST_PATH.')).then(makeProgramsDisk),
]);

const vitest = [join(root, 'node_modules/vitest/vitest.mjs'), 'run', '--config', 'tests/machines/vitest.config.mjs'];
process.exitCode = await enterLab([...vitest, ...process.argv.slice(2)]);
