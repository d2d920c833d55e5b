import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { type Host, hostFacts, keepsKeys, toolsOf } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import { awaitingSetup, isFixedBySetup, SET_UP_HOST } from '../../../shared/rules/host-setup';
import { NoNodeError } from '../../hosts';
import type { Engine } from '../engine';

export async function checkHost(engine: Engine, host: Host, fetchesImage = false): Promise<Check[]> {
  const checks = await engine.hosts
    .to(host)('check', { isolation: host.isolation, image: host.image, tools: toolsOf(host), fetchesImage })
    .catch((error: unknown): Check[] => {
      if (!(error instanceof NoNodeError)) throw error;
      return [{ name: 'node', status: 'fail', detail: 'Node 18.15 or later is not installed', fix: SET_UP_HOST }];
    });
  return checks.map((check) => (check.fix === SET_UP_HOST ? { ...check, fix: `${SET_UP_HOST} ${host.name}` } : check));
}

/** Without Node, nothing more can be asked of a host. */
export const lacksNode = (checks: Check[]): boolean => awaitingSetup(checks).some(({ name }) => name === 'node');

/** Checks a host with an account key that is not saved yet. A host with no account gets the usual check. */
export async function checkWithAccountKey(engine: Engine, host: Host, key: string): Promise<Check[]> {
  const driver = await engine.hosts.driver(host);
  if (!driver.checkAccountKey) return checkHost(engine, host, true);
  return driver.checkAccountKey(key).catch((error: unknown) => {
    if (!hasCode(error, 'not_signed_in')) throw error;
    throw new LidhopError(
      'not_signed_in',
      messageOf(error),
      'Nothing was saved. Take a key from the provider’s dashboard.',
    );
  });
}

/** Checks that a host which keeps keys will resume at boot. This also renews its boot entry, which names a release. */
export async function checkBoot(engine: Engine, host: Host): Promise<Check[]> {
  return keepsKeys(host) ? engine.hosts.to(host)('keepKeys', { isOn: true }) : [];
}

/** Whatever `host setup` installs may be missing still, since only a saved host can be set up. */
export function requirePassed(host: Host, checks: Check[]): void {
  const failed = checks.filter((check) => check.status === 'fail' && !isFixedBySetup(check));
  if (failed.length === 0) return;
  const code = failed.every((check) => check.name === 'sandbox') ? 'isolation_unavailable' : 'host_missing_tool';
  const fixes = failed.map((check) => check.fix).join('\n');
  // With no machine to check, the checks were of the provider's tools on this computer.
  const { hasStandingMachine } = hostFacts(host);
  throw new LidhopError(
    code,
    `${hasStandingMachine ? `On ${host.name}` : 'On this computer'}, ${failed.map((check) => check.detail).join('; ')}.`,
    `Once, ${hasStandingMachine ? 'on the host' : 'here'}, and then try again:\n${fixes}`,
  );
}
