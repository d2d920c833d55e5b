import { mkdir, readlink, rename, rmdir, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isOnPlan } from '../../../shared/model/payment';
import { isSafePath, treePathOf } from '../../../shared/model/repo-path';
import type { Spec } from '../../../shared/model/spec';
import { exists, lstatIfExists, unlessMissing } from '../../system/files';
import { pathWithNode } from '../agent-programs';
import { loginFolder, ownProgram, type SandboxPaths } from '../paths';
import { keeperArguments, type Launcher, withOnlyEnv } from './launch';
import { agentFolderName, LAPTOP_FILES } from './layout';
import { sizeEnforcer } from './sizes';

/** The variables by which a provider points a VM's programs at its proxy, and at that proxy's certificate. */
const PROXY_VARIABLES =
  /^(?:(?:https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE)$/i;

/**
 * Moves the repo among the laptop's other files, so that `..` leads to the same files as there, and leaves a symlink in
 * its usual place. For a handoff of an earlier release, it stays where it is.
 */
async function placeRepo({ writable }: SandboxPaths, spec: Spec): Promise<string> {
  const usual = join(writable, 'repo');
  if ((await lstatIfExists(usual))?.isSymbolicLink()) return join(writable, await readlink(usual));
  const nested = `${LAPTOP_FILES}/${treePathOf(spec.repo)}`;
  if (spec.laptopHome === undefined || !isSafePath(nested)) return usual;
  await mkdir(dirname(join(writable, nested)), { recursive: true });
  // An earlier start may have ended between these two steps.
  await ((await exists(join(writable, nested))) ? unlessMissing(rmdir(usual)) : rename(usual, join(writable, nested)));
  await symlink(nested, usual);
  return join(writable, nested);
}

/**
 * Starts the keeper as a plain child process of its warden: without isolation, and in a VM that is itself the sandbox.
 */
export const launchUnisolated: Launcher = async (paths, spec, programs) => {
  const writablePath = (name: string): string => join(paths.writable, name);
  const isVm = spec.isolation === 'vm';
  const enforcer = isVm ? [] : await sizeEnforcer(spec.size);
  const proxyEnv = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => isVm && PROXY_VARIABLES.test(name)),
  );
  // The warden's model proxy is on the VM's loopback, which the provider's proxy can't reach.
  const direct = ['localhost', '127.0.0.1', proxyEnv.NO_PROXY ?? proxyEnv.no_proxy ?? []].flat().join();
  const env = { ...proxyEnv, ...(isVm && { NO_PROXY: direct, no_proxy: direct }) };
  return {
    layout: {
      repo: await placeRepo(paths, spec),
      home: writablePath('home'),
      agents: Object.fromEntries(
        Array.from(programs, ([agent, program]) => [
          agent,
          {
            home: writablePath(agentFolderName(spec, agent)),
            program,
            login: isOnPlan(spec) ? loginFolder(paths.hostFolder, agent) : undefined,
          },
        ]),
      ),
      keeper: writablePath('keeper'),
      link: paths.link,
      laptop: { folder: writablePath(LAPTOP_FILES), samePaths: [] },
      around: { folder: paths.writable, skipped: ['tmp', 'repo'].map(writablePath) },
    },
    sizeEnforced: enforcer !== null,
    command: [
      ...(enforcer ?? []),
      ...withOnlyEnv(
        { ...env, PATH: pathWithNode(), HOME: writablePath('home'), TMPDIR: writablePath('tmp') },
        process.execPath,
      ),
      ...keeperArguments(ownProgram()),
    ],
  };
};
