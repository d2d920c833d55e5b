import { fail, findElectron, installAndBuild, installSystemPackages, NEEDS, root, runOrExit } from './setup.mjs';

const INSTEAD = 'The command line works without it: node dist/lidhop.cjs --help';

installAndBuild();
if (process.platform === 'linux' && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY)
  fail(`There is no display to open the app on. ${INSTEAD}`);
installSystemPackages(NEEDS.electron);
const electron = findElectron() ?? fail(`Electron could not be downloaded. ${INSTEAD}`);
// Chromium refuses to start its own sandbox as root.
runOrExit(electron, [...(process.getuid?.() === 0 ? ['--no-sandbox'] : []), root, ...process.argv.slice(2)]);
