import { join } from 'node:path';
import { findElectron, installAndBuild, installSystemPackages, NEEDS, root, runOrExit } from './setup.mjs';

async function inBrowser(why, ...flags) {
  console.error(`${why}, so Lidhop opens in a browser instead (\`lidhop ui\`).`);
  // Ctrl-C reaches the child too, which has standbys to disarm before this ends.
  process.on('SIGINT', () => undefined);
  await runOrExit(process.execPath, [join(root, 'dist', 'lidhop.cjs'), 'ui', ...flags]);
  process.exit();
}

await installAndBuild();
if (process.platform === 'linux' && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY)
  await inBrowser('There is no display', '--no-open');
const electron = findElectron() ?? (await inBrowser('Electron could not be downloaded'));
await installSystemPackages(NEEDS.electron);
// Chromium refuses to start its own sandbox as root.
await runOrExit(electron, [...(process.getuid?.() === 0 ? ['--no-sandbox'] : []), root, ...process.argv.slice(2)]);
