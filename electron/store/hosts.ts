import { join } from 'node:path';
import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { type Host, hostSchema, LOCAL } from '../../shared/model/host';
import { withLock } from '../system/lock';
import { StoredFormat } from './stored-file';
import { readUserFile } from './user-file';

const hostsSchema = z.object({
  default: z.string().nullable().default(null),
  hosts: z.array(hostSchema).default([]),
  /** Where a handoff goes, in this order, when the default host is out of reach or full. */
  fallback: z.array(z.string()).default([]),
});
const format = new StoredFormat(hostsSchema);
export type HostList = z.infer<typeof hostsSchema>;

const hostsFile = (home: string): string => join(home, 'hosts.json');

/**
 * The host that always exists. bubblewrap is only on Linux; where it is missing or blocked, the handoff says how to fix
 * that.
 */
export const localHost: Host = {
  kind: 'local',
  name: LOCAL,
  isolation: process.platform === 'linux' ? 'bubblewrap' : 'none',
  usdPerHour: 0,
};

/** Nothing could rebuild this list, so a damaged one is reported with its place instead of set aside. */
export const readHosts = (home: string): Promise<HostList> =>
  readUserFile(hostsFile(home), hostsSchema, format.version);

export function changeHosts(home: string, change: (list: HostList) => HostList): Promise<void> {
  return withLock(hostsFile(home), 'The hosts are being changed.', async () =>
    format.write(hostsFile(home), change(await readHosts(home))),
  );
}

/** The named host, or the default one. */
export async function findHost(home: string, name: string | undefined): Promise<Host> {
  const list = await readHosts(home);
  const wanted = name ?? list.default;
  if (wanted === null && list.hosts.length > 0)
    throw new LidhopError('no_host', 'No host is the default.', 'Choose one with `lidhop host default NAME`.');
  if (wanted === null) throw new LidhopError('no_host', 'No host has been added yet.');
  const host = [...list.hosts, localHost].find((candidate) => candidate.name === wanted);
  if (!host) throw new LidhopError('unknown_host', `There is no host called "${wanted}".`);
  return host;
}
