import { join } from 'node:path';
import { pathWithNode } from '../agent-programs';
import { ownProgram } from '../paths';
import { keeperArguments, type Launcher, withOnlyEnv } from './launch';
import { agentFolderName } from './layout';
import { sizeEnforcer } from './sizes';

/** The variables by which a provider points a VM's programs at its proxy, and at that proxy's certificate. */
const PROXY_VARIABLES =
  /^(?:(?:https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE)$/i;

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
      repo: writablePath('repo'),
      home: writablePath('home'),
      agents: Object.fromEntries(
        Array.from(programs, ([agent, program]) => [
          agent,
          { home: writablePath(agentFolderName(spec, agent)), program },
        ]),
      ),
      keeper: writablePath('keeper'),
      link: paths.link,
      around: { folder: paths.writable, skipped: [writablePath('tmp')] },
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
