// `npm test`: installs what is missing, builds, and runs the fast tier and then the lab. Arguments go to vitest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { enterLab } from '../tests/lab/enter.mjs';
import { ACCOUNT, IS_THOROUGH } from '../tests/lab/places.mjs';
import {
  agentsFolder,
  fail,
  findElectron,
  installAgents,
  installAndBuild,
  installSystemPackages,
  NEEDS,
  requireLinux,
  root,
} from './setup.mjs';
import { makeImageFiles } from './test-image.mjs';
import { makePackages } from './test-packages.mjs';
import { installPrograms, installThoroughPrograms } from './test-programs.mjs';
import { hasRelease, makeRelease } from './test-release.mjs';

const VITEST = join(root, 'node_modules/vitest/vitest.mjs');

// With a real account the lab has a network, so nothing else may run in it.
const args = ACCOUNT ? [`tests/conformance/${ACCOUNT.provider}.test.mjs`] : process.argv.slice(2);
const isTitlePattern = (position) => ['-t', '--testNamePattern'].includes(args[position - 1]);
const filters = args.filter((arg, position) => !arg.startsWith('-') && !isTitlePattern(position));
const isRun = (file) => filters.length === 0 || filters.some((filter) => file.includes(filter));
const isRoot = process.getuid?.() === 0;

const chosenFiles = readdirSync(join(root, 'tests'), { recursive: true })
  .map((path) => `tests/${path.replaceAll('\\', '/')}`)
  .filter((file) => file.endsWith('.test.mjs') && !/\/node_modules\/|^tests\/machines\//.test(file) && isRun(file));
const isFast = (file) => file.startsWith('tests/fast/');
if (chosenFiles.length === 0) fail(`No test file's path has ${filters.join(' or ')} in it.`);

/** Returns vitest's exit code. */
async function runFastTier() {
  if (!chosenFiles.some(isFast)) return 0;
  const config = ['--config', 'tests/fast/vitest.config.mjs'];
  const env = { ...(IS_THOROUGH && { VITEST_SCHEDULES: '200' }), ...process.env };
  const vitest = spawn(process.execPath, [VITEST, 'run', ...config, ...args], { cwd: root, env, stdio: 'inherit' });
  const [code] = await once(vitest, 'exit');
  return code ?? 1;
}

async function prepareSystem() {
  await installSystemPackages({
    ...NEEDS.lab,
    ...NEEDS.tests,
    ...NEEDS.electron,
    ...(isRoot && NEEDS.containers),
    ...(IS_THOROUGH && NEEDS.thorough),
  });
  if (isRoot && isRun('tests/conformance/container.test.mjs')) await makeImageFiles();
  if (IS_THOROUGH) await installThoroughPrograms();
}

if (chosenFiles.every(isFast)) {
  await installAndBuild();
  process.exit(await runFastTier());
}

requireLinux('npm test');
const system = Promise.all([prepareSystem(), installPrograms()]);
await Promise.all([installAndBuild(), installAgents(), installAgents(join(agentsFolder, 'older'))]);

const electron = findElectron();
const NO_ELECTRON = 'No Electron can be had. Set ELECTRON_OVERRIDE_DIST_PATH to a folder that holds one.';
if (!electron && process.env.CI) fail(NO_ELECTRON);

// Packaging the app is slow, so the usual run installs only the npm tarball.
const packagesApp = IS_THOROUGH || filters.length > 0;
const triesUpgrade = isRun('tests/e2e/upgrade.test.mjs');
const [fastCode] = await Promise.all([
  runFastTier(),
  isRun('tests/packages/installed.test.mjs') && makePackages(packagesApp ? electron : undefined, IS_THOROUGH),
  triesUpgrade && makeRelease(),
  system,
]);

const labCode = await enterLab([VITEST, 'run', ...args], electron);
process.exitCode = labCode || fastCode;
if (fastCode !== 0) console.error('\nTHE FAST TIER FAILED. Its report is above the lab’s.');
if (!isRoot) console.error('\nTHE CONTAINER TESTS WERE SKIPPED. Only root can run them.');
if (triesUpgrade && !hasRelease()) console.error('\nTHE UPGRADE TESTS WERE SKIPPED. They need the whole git history.');
if (!electron) console.error(`\n${'!'.repeat(100)}\nTHE APP'S TESTS WERE SKIPPED. ${NO_ELECTRON}\n${'!'.repeat(100)}`);
