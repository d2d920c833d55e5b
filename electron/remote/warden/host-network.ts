import { lookup, resolveSrv, resolveTxt } from 'node:dns/promises';
import type { RecordType } from '../../../shared/protocol/network';
import { proxyFor } from '../../system/proxy';

const MOST_LOOKUPS = 128;

/** The host's DNS and its HTTP proxy, as a sandbox's proxy uses them. */
export interface HostNetwork {
  addressesOf(name: string): Promise<string[]>;
  recordsOf(name: string, type: RecordType): Promise<unknown[]>;
  proxyFor: typeof proxyFor;
}

/** A lookup can't be cancelled, so those for one name are shared, and only so many may be under way. */
export function hostNetwork(): HostNetwork {
  const pending = new Map<string, Promise<string[]>>();
  return {
    proxyFor,
    recordsOf: (name, type) => (type === 'SRV' ? resolveSrv(name) : resolveTxt(name)),
    addressesOf(name) {
      const earlier = pending.get(name);
      if (earlier) return earlier;
      if (pending.size >= MOST_LOOKUPS) return Promise.reject(new Error('too many names are being looked up.'));
      const addresses = lookup(name, { all: true })
        .then((found) => found.sort((a, b) => a.family - b.family).map(({ address }) => address))
        .finally(() => pending.delete(name));
      pending.set(name, addresses);
      return addresses;
    },
  };
}
