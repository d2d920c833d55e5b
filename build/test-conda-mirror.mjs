// The pinned files of conda-forge that `lidhop host setup` installs, for the lab's mirror.
import { mkdirSync, readFileSync } from 'node:fs';
import { machine } from 'node:os';
import { dirname, join } from 'node:path';
import { root, runOrExit } from './setup.mjs';

const { processors } = JSON.parse(readFileSync(join(root, 'electron/hosts/runtime/pins.json'), 'utf8'));
const { installer, packages } = processors[machine()];

export const PINNED_FILES = [installer, ...packages].map(({ file }) => file);

export function fillCondaMirror(folder) {
  const downloads = PINNED_FILES.flatMap((file) => {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    return ['--output', join(folder, file), `https://conda.anaconda.org/conda-forge/${file}`];
  });
  return runOrExit('curl', ['--fail', '--silent', '--show-error', '--location', '--fail-early', ...downloads]);
}
