import { join } from 'node:path';
import { enterLab } from '../tests/lab/enter.mjs';
import { IS_THOROUGH } from '../tests/lab/places.mjs';
import {
  agentsFolder,
  fail,
  findElectron,
  installAgents,
  installAndBuild,
  installSystemPackages,
  NEEDS,
  root,
} from './setup.mjs';
import { makePackages } from './test-packages.mjs';

await Promise.all([
  installSystemPackages({ ...NEEDS.lab, ...NEEDS.tests, ...NEEDS.electron }),
  installAndBuild(),
  installAgents(),
  installAgents(join(agentsFolder, 'older')),
]);

const electron = findElectron();
const NO_ELECTRON = 'No Electron can be had. Set ELECTRON_OVERRIDE_DIST_PATH to a folder that holds one.';
if (!electron && process.env.CI) fail(NO_ELECTRON);

const filters = process.argv.slice(2);
if (filters.length === 0 || filters.some((filter) => filter.includes('packages')))
  await makePackages(electron, IS_THOROUGH);

process.exitCode = await enterLab([join(root, 'node_modules/vitest/vitest.mjs'), 'run', ...filters], electron);
if (!electron) console.error(`\n${'!'.repeat(100)}\nTHE APP'S TESTS WERE SKIPPED. ${NO_ELECTRON}\n${'!'.repeat(100)}`);
