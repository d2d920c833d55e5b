import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { type Host, hostFacts, keepsKeys } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import type { Engine } from '../engine';

export function checkHost(engine: Engine, host: Host, fetchesImage = false): Promise<Check[]> {
  return engine.hosts.to(host)('check', { isolation: host.isolation, image: host.image, fetchesImage });
}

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

export function requirePassed(host: Host, checks: Check[]): void {
  const failed = checks.filter((check) => check.status === 'fail');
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
