// Runs one script, such as the demo, inside the lab.
import { join } from 'node:path';
import { enterLab } from '../tests/lab/enter.mjs';
import { installAgents, installAndBuild, installSystemPackages, NEEDS, root } from './setup.mjs';

installSystemPackages(NEEDS.lab);
installAndBuild();
installAgents();
process.exitCode = await enterLab([join(root, process.argv[2])]);
