import { join } from 'node:path';
import { pathWithNode } from '../agent-programs';
import { ownProgram } from '../paths';
import { keeperArguments, type Launcher, withOnly } from './launch';
import { sizeEnforcer } from './sizes';

/** How a provider points a VM's programs at its proxy, and at that proxy's certificate. */
const WAY_OUT = /^(?:(?:https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE)$/i;

/** The keeper as a plain process beside its warden: without isolation, and in a VM that is itself the sandbox. */
export const launchUnisolated: Launcher = async (paths, spec, agentProgram) => {
  const inBox = (name: string): string => join(paths.box, name);
  const isVm = spec.isolation === 'vm';
  const enforcer = isVm ? [] : await sizeEnforcer(spec.size);
  const wayOut = Object.fromEntries(Object.entries(process.env).filter(([name]) => isVm && WAY_OUT.test(name)));
  // The warden's model proxy is on the VM's loopback, which the provider's proxy can't reach.
  const direct = ['localhost', '127.0.0.1', wayOut.NO_PROXY ?? wayOut.no_proxy ?? []].flat().join();
  const env = { ...wayOut, ...(isVm && { NO_PROXY: direct, no_proxy: direct }) };
  return {
    layout: {
      repo: inBox('repo'),
      home: inBox('home'),
      agentHome: inBox('agent'),
      keeper: inBox('keeper'),
      link: paths.link,
      agentProgram,
      around: { folder: paths.box, skipped: [inBox('tmp')] },
    },
    sizeEnforced: enforcer !== null,
    command: [
      ...(enforcer ?? []),
      ...withOnly({ ...env, PATH: pathWithNode(), HOME: inBox('home'), TMPDIR: inBox('tmp') }, process.execPath),
      ...keeperArguments(ownProgram()),
    ],
  };
};
