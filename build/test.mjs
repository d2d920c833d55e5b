import { join } from 'node:path';
import { enterLab } from '../tests/lab/enter.mjs';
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

installSystemPackages({ ...NEEDS.lab, ...NEEDS.tests, ...NEEDS.electron });
installAndBuild();
installAgents();
installAgents(join(agentsFolder, 'older'));

const electron = findElectron();
const NO_ELECTRON = 'No Electron can be had. Set ELECTRON_OVERRIDE_DIST_PATH to a folder that holds one.';
if (!electron && process.env.CI) fail(NO_ELECTRON);

process.exitCode = await enterLab(
  [join(root, 'node_modules/vitest/vitest.mjs'), 'run', ...process.argv.slice(2)],
  electron,
);
if (!electron) console.error(`\n${'!'.repeat(100)}\nTHE APP'S TESTS WERE SKIPPED. ${NO_ELECTRON}\n${'!'.repeat(100)}`);
