import { rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { SET_UP_HINT, withoutUrlCredentials } from '../../shared/rules/host-setup';
import { MINUTE } from '../../shared/text/quantities';
import { makePrivateFolder } from '../system/files';
import { withHeartbeatLock } from '../system/heartbeat-lock';
import { removeFolder } from '../system/remove-folder';
import { searchPath } from '../system/program-path';
import { findProgram, run } from '../system/run';
import { pathWithNode } from './agent-programs';
import { downloadVariables } from './download-variables';

const INSTALL_MS = 20 * MINUTE;

/** One installation at a time in `folder`. The others wait for it. */
export const withInstallLock = <T>(folder: string, work: () => Promise<T>): Promise<T> =>
  withHeartbeatLock(folder, 'Another set-up of this host is still running.', work, INSTALL_MS);

/** Runs a step of an installation, with the host's proxy and registry, and returns its output. */
export async function runInstallStep(
  hostFolder: string,
  program: string,
  args: string[],
  cwd: string,
): Promise<string> {
  const env = { ...process.env, ...(await downloadVariables(hostFolder)), PATH: pathWithNode() };
  const { code, stdout, stderr } = await run(program, args, { cwd, env, timeoutMs: INSTALL_MS });
  if (code === 0) return stdout.toString();
  const message = `Installing on the host failed: ${withoutUrlCredentials(stderr).trim().slice(-1500)}`;
  throw new LidhopError(stderr.includes('ENOSPC') ? 'disk_full' : 'install_failed', message);
}

export async function runNpm(hostFolder: string, args: string[], cwd: string): Promise<string> {
  const npm = await findProgram('npm', [dirname(process.execPath), ...searchPath()]);
  if (!npm) throw new LidhopError('host_missing_tool', 'npm is not installed on the host.', SET_UP_HINT);
  return runInstallStep(hostFolder, npm, [...args, '--no-update-notifier'], cwd);
}

/**
 * Makes `folder`, with `packageSpec` in its node_modules, whole or not at all. npm verifies what it downloads against the
 * registry's checksums, and runs no install script. The caller holds the install lock of the folder above.
 */
export async function installPackage(
  hostFolder: string,
  packageSpec: string,
  folder: string,
  finish: (unfinished: string) => Promise<void>,
): Promise<void> {
  const unfinished = `${folder}.unfinished`;
  await removeFolder(unfinished);
  await makePrivateFolder(unfinished);
  try {
    const flags = ['--prefix', unfinished, '--no-audit', '--no-fund', '--ignore-scripts', '--save-exact'];
    await runNpm(hostFolder, ['install', ...flags, packageSpec], unfinished);
    await finish(unfinished);
    await removeFolder(folder);
    await rename(unfinished, folder);
  } finally {
    await removeFolder(unfinished);
  }
}
