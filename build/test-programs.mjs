// Fetches the programs and packages that tests need and Debian lacks, since the lab has no network.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fillCondaMirror, PINNED_FILES } from './test-conda-mirror.mjs';
import { DEVCONTAINER_CLI, fetchDevcontainerCli } from './test-devcontainer-cli.mjs';
import { agentsFolder, installFromCondaForge, root, runOrExit } from './setup.mjs';
import { fillToolMirrors, MIRRORED } from './test-tool-mirrors.mjs';

const PROGRAMS = join(root, '.cache', 'programs');
const HOOK_MANAGERS = { pypi: 'pre-commit==4.6.2', npm: ['lefthook@2.3.3', '@j178/prek@0.5.3'] };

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
  await fromCondaForge('ntfy', ['ntfy=2.21.0']);
}

async function fetchHookManagers(folder) {
  const pip = ['-m', 'pip', 'download', '--quiet', '--retries', '0'];
  await runOrExit('/usr/bin/python3', [...pip, '--dest', join(folder, 'wheels'), HOOK_MANAGERS.pypi]);
  await runOrExit('npm', ['install', '--silent', '--ignore-scripts', '--prefix', folder, ...HOOK_MANAGERS.npm]);
}

export async function installThoroughPrograms() {
  await fromCondaForge('oldest-node', ['nodejs=18.15']);
  await fetchOnce('hook-managers', JSON.stringify(HOOK_MANAGERS), fetchHookManagers);
}

/** Installs a manifest's packages as they are on Windows. */
function fromNpmForWindows(name, source) {
  const files = ['package.json', 'package-lock.json'];
  return fetchOnce(name, readFileSync(join(source, files[1]), 'utf8'), (folder) => {
    for (const file of files) cpSync(join(source, file), join(folder, file));
    const flags = ['--os=win32', '--cpu=x64', '--ignore-scripts', '--include=dev', '--loglevel=error'];
    return runOrExit('npm', ['ci', ...flags], { cwd: folder });
  });
}

/** What tests/machines/windows.test.mjs runs. */
export async function installWindowsPrograms() {
  await fromCondaForge('windows', ['--platform=win-64', 'nodejs=22']);
  await fromCondaForge('powershell', ['powershell=7']);
  await fromNpmForWindows('windows-agents', agentsFolder);
  await fromNpmForWindows('windows-project', root);
}
