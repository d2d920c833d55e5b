// The devcontainer CLI's own tarball, for the lab's npm registry. Hosts check it against the pinned checksum.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, runOrExit } from './setup.mjs';

export const DEVCONTAINER_CLI = JSON.parse(
  readFileSync(join(root, 'electron/remote/gate/devcontainer/cli-pin.json'), 'utf8'),
);

export function fetchDevcontainerCli(folder) {
  const { name, version } = DEVCONTAINER_CLI;
  mkdirSync(folder);
  return runOrExit('npm', ['pack', '--silent', `${name}@${version}`], { cwd: folder });
}
