// Fetches the programs and packages that tests need and Debian lacks, since the lab has no network.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { IS_THOROUGH } from '../tests/lab/places.mjs';
import { fillCondaMirror, PINNED_FILES } from './test-conda-mirror.mjs';
import { DEVCONTAINER_CLI, fetchDevcontainerCli } from './test-devcontainer-cli.mjs';
import { installFromCondaForge, root } from './setup.mjs';
import { fillToolMirrors, MIRRORED } from './test-tool-mirrors.mjs';

const PROGRAMS = join(root, '.cache', 'programs');

/** Has `fill` make the folder `name`, unless it was last made for the same `version`. */
async function fetchOnce(name, version, fill) {
  const folder = join(PROGRAMS, name);
  const stamp = `${folder}.version`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === version) return;
  mkdirSync(PROGRAMS, { recursive: true });
  for (const path of [stamp, folder]) rmSync(path, { recursive: true, force: true });
  await fill(folder);
  writeFileSync(stamp, version);
}

function fromCondaForge(name, packages) {
  return fetchOnce(name, packages.join(' '), (folder) => installFromCondaForge(folder, ...packages));
}

export async function installPrograms() {
  await fetchOnce('conda-mirror', PINNED_FILES.join(' '), fillCondaMirror);
  await fetchOnce('devcontainer-cli', DEVCONTAINER_CLI.version, fetchDevcontainerCli);
  await fetchOnce('tool-mirrors', JSON.stringify(MIRRORED), fillToolMirrors);
  await fromCondaForge('gitea', ['gitea=1.25.5']);
  if (IS_THOROUGH) await fromCondaForge('oldest-node', ['nodejs=18.15']);
}
