import { join } from 'node:path';
import { findElectron, installAndBuild, installSystemPackages, NEEDS, root, runOrExit } from './setup.mjs';

function inBrowser(why, ...flags) {
  console.error(`${why}, so Lidhop opens in a browser instead (\`lidhop ui\`).`);
  // Ctrl-C reaches the child too, which has standbys to disarm before this ends.
  process.on('SIGINT', () => undefined);
  runOrExit(process.execPath, [join(root, 'dist', 'lidhop.cjs'), 'ui', ...flags]);
  process.exit();
}

installAndBuild();
if (process.platform === 'linux' && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY)
  inBrowser('There is no display', '--no-open');
const electron = findElectron() ?? inBrowser('Electron could not be downloaded');
installSystemPackages(NEEDS.electron);
// Chromium refuses to start its own sandbox as root.
runOrExit(electron, [...(process.getuid?.() === 0 ? ['--no-sandbox'] : []), root, ...process.argv.slice(2)]);
