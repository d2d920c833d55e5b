import { hasCode } from '../../../shared/model/errors';
import { type Egress, isName, mayConnectByName, mayResolve } from '../../../shared/model/network-policy';
import { isRecordType, type LookupAnswer } from '../../../shared/protocol/network';
import type { HostNetwork } from './host-network';

/**
 * Answers a sandbox's DNS query. It is never told an address, only whether a name has one.
 *
 * A name that the policy can't allow is said to have one, without being looked up: the denial comes with the
 * connection, when its port is known.
 */
export async function answerLookup(
  network: HostNetwork,
  egress: Egress,
  type: string,
  name: string,
): Promise<LookupAnswer> {
  if (!isName(name)) return null;
  try {
    if (isRecordType(type)) return mayConnectByName(egress, name, null) ? await network.recordsOf(name, type) : [];
    if (mayResolve(egress, name, null) && !(await network.proxyFor(name, 443))) await network.addressesOf(name);
    return [];
  } catch (error) {
    if (hasCode(error, 'ENOTFOUND')) return null;
    if (hasCode(error, 'ENODATA')) return [];
    throw error;
  }
}
