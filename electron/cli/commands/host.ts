import { LOCAL, LOCAL_CAVEAT } from '../../../shared/host';
import { formatUsd } from '../../../shared/quantities';
import { AGENTS } from '../../../shared/spec';
import { parseChoice } from '../../../shared/terms';
import type { HostView } from '../../../shared/views';
import { addHost, describeHost, listHosts, removeHost, setDefaultHost, setUpHost } from '../../engine/hosts';
import type { Context } from '../context';
import { showChecks } from '../show';
import { print, printTable, progress, tell, warn } from '../terminal';

export async function add(
  context: Context,
  name: string,
  destination: string,
  flags: { identity?: string; rate?: string; isolation?: string },
): Promise<void> {
  const host = describeHost(name, destination, flags);
  progress(`Checking ${host.destination}`);
  const added = await addHost(context.engine, host, (checks) => showChecks(checks, tell));
  context.output(added, () => print(`Added ${name}${added.default ? ', as the default host' : ''}.`));
}

export async function ls(context: Context): Promise<void> {
  const row = (host: HostView): string[] => [
    `${host.name}${host.default ? ' (default)' : ''}`,
    host.kind === 'ssh' ? host.destination : 'this machine; does not outlive sleep',
    host.isolation,
    `${formatUsd(host.usdPerHour)}/h`,
  ];
  context.output(await listHosts(context.engine), (hosts) =>
    printTable([['NAME', 'WHERE', 'ISOLATION', 'RATE'], ...hosts.map(row)]),
  );
}

export async function rm(context: Context, name: string, { force = false }: { force?: boolean }): Promise<void> {
  await removeHost(context.engine, name, force);
  context.output({ name, removed: true }, () => print(`Removed ${name}.`));
}

export async function setDefault(context: Context, name?: string): Promise<void> {
  if (name !== undefined) await setDefaultHost(context.engine, name);
  if (name === LOCAL) warn(LOCAL_CAVEAT);
  const chosen = (await listHosts(context.engine)).find((host) => host.default)?.name ?? null;
  context.output({ default: chosen }, () => print(chosen ?? 'There is no default host.'));
}

export async function setup(context: Context, name: string | undefined, { agent }: { agent?: string }): Promise<void> {
  const only = agent === undefined ? undefined : parseChoice(AGENTS, 'known agent', agent);
  context.output({ checks: await setUpHost(context.engine, name, only, progress) }, ({ checks }) => showChecks(checks));
}
