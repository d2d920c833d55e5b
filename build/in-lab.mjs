// Runs one script, such as the demo, inside the lab.
import { join, resolve } from 'node:path';
import { enterLab } from '../tests/lab/enter.mjs';
import {
  findElectron,
  installAgents,
  installAndBuild,
  installSystemPackages,
  NEEDS,
  requireLinux,
  root,
} from './setup.mjs';

const [script, ...args] = process.argv.slice(2);
const isDemo = script.endsWith('demo.mjs');
requireLinux(`npm run ${isDemo ? 'demo' : process.env.npm_lifecycle_event}`);
await Promise.all([
  installSystemPackages(isDemo ? NEEDS.lab : { ...NEEDS.lab, ...NEEDS.tests, ...NEEDS.electron, ...NEEDS.figures }),
  installAndBuild(),
  installAgents(),
]);
// npm runs this from the project's folder, and the user named the repo from their own.
const repoAt = args.indexOf('--repo') + 1;
if (repoAt > 0) args[repoAt] = resolve(process.env.INIT_CWD ?? '.', args[repoAt] ?? '');
process.exitCode = await enterLab(
  [join(root, script), ...args],
  isDemo ? undefined : findElectron(),
  repoAt > 0 ? args[repoAt] : undefined,
);
