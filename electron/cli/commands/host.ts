import { AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { describePlace, keepsKeys, LOCAL_CAVEAT, needsAccountKey } from '../../../shared/model/host';
import { parseChoice } from '../../../shared/model/terms';
import { parseHost, type TypedHost } from '../../../shared/rules/host-form';
import { formatUsd } from '../../../shared/text/quantities';
import type { HostView } from '../../../shared/view/views';
import {
  addHost,
  editHost,
  listHosts,
  logIn,
  removeHost,
  setDefaultHost,
  setFallback,
  setUpHost,
} from '../../engine/setup/hosts';
import { findHost } from '../../store/hosts';
import type { Context } from '../context';
import { readKey } from '../secret-input';
import { showChecks } from '../show';
import { print, printTable, progress, tell, warn } from '../terminal';

const accountKey = async (): Promise<string> => process.env.E2B_API_KEY || readKey('API key for E2B');

export async function add(
  context: Context,
  name: string,
  destination: string | undefined,
  flags: Omit<TypedHost, 'name'>,
): Promise<void> {
  const host = parseHost({ ...flags, name, destination });
  const key = needsAccountKey(host) ? await accountKey() : undefined;
  const image = host.isolation === 'container' ? '. An image that is not there yet takes some minutes' : '';
  progress(`Checking ${host.kind === 'local' ? 'this machine' : describePlace(host)}${image}`);
  const added = await addHost(context.engine, host, (checks) => showChecks(checks, tell), key);
  if (added.warning) warn(added.warning);
  context.output(added, () => print(`Added ${added.name}${added.default ? ', as the default host' : ''}.`));
}

export async function edit(
  context: Context,
  name: string,
  destination: string | undefined,
  { identity, rate, isolation, image, provider, keepKeys }: Omit<TypedHost, 'name'>,
): Promise<void> {
  const typed = { destination, identity, rate, isolation, image, provider, keepKeys };
  if (Object.values(typed).every((value) => value === undefined))
    throw new LidhopError('usage', 'Say what to change.', 'See `lidhop host edit --help`.');
  const edited = await editHost(context.engine, name, typed, (checks) => showChecks(checks, tell));
  context.output(edited, () => print(`Changed ${name}, from its next handoff on.`));
}

export async function login(context: Context, name: string): Promise<void> {
  const host = await findHost(context.engine.home, name);
  if (!needsAccountKey(host)) {
    const hint = host.kind === 'cloud' ? 'Run `sbx login`.' : 'See `lidhop host ls`.';
    throw new LidhopError('usage', `Lidhop holds no key for ${name}.`, hint);
  }
  const warning = await logIn(context.engine, host, await accountKey());
  if (warning) warn(warning);
  context.output({ name, warning }, () => print(`Saved the key for ${name}.`));
}

export async function fallback(context: Context, names: string[], { none = false }: { none?: boolean }): Promise<void> {
  if (none && names.length > 0) throw new LidhopError('usage', 'Give hosts or --none, not both.');
  if (none || names.length > 0) await setFallback(context.engine, names);
  const hosts = (await listHosts(context.engine)).filter((host) => host.fallback !== null);
  const chosen = hosts.sort((a, b) => (a.fallback ?? 0) - (b.fallback ?? 0));
  for (const { name, usdPerHour } of chosen.filter((host) => names.length > 0 && host.usdPerHour > 0))
    warn(`${name} is a paid host, at ${formatUsd(usdPerHour)} an hour, and a handoff may now go there.`);
  context.output({ fallback: chosen.map(({ name }) => name) }, ({ fallback: order }) =>
    print(order.length > 0 ? order.join(', then ') : 'A handoff goes only to the default host.'),
  );
}

export async function ls(context: Context): Promise<void> {
  const row = (host: HostView): string[] => [
    `${host.name}${host.default ? ' (default)' : host.fallback === null ? '' : ` (fallback ${host.fallback})`}`,
    describePlace(host),
    host.image ? `${host.isolation}: ${host.image}` : host.isolation,
    `${formatUsd(host.usdPerHour)}/h`,
    keepsKeys(host) ? 'yes' : 'no',
  ];
  context.output(await listHosts(context.engine), (hosts) =>
    printTable([['NAME', 'WHERE', 'ISOLATION', 'RATE', 'KEEPS KEYS'], ...hosts.map(row)]),
  );
}

export async function rm(context: Context, name: string, { force = false }: { force?: boolean }): Promise<void> {
  await removeHost(context.engine, name, force);
  context.output({ name, removed: true }, () => print(`Removed ${name}.`));
}

export async function setDefault(context: Context, name?: string): Promise<void> {
  if (name !== undefined) await setDefaultHost(context.engine, name);
  const host = (await listHosts(context.engine)).find((each) => each.default);
  if (name !== undefined && host?.kind === 'local') warn(LOCAL_CAVEAT);
  const chosen = host?.name ?? null;
  context.output({ default: chosen }, () => print(chosen ?? 'There is no default host.'));
}

export async function setup(context: Context, name: string | undefined, { agent }: { agent?: string }): Promise<void> {
  const only = agent === undefined ? undefined : parseChoice(AGENTS, 'known agent', agent);
  context.output({ checks: await setUpHost(context.engine, name, only, progress) }, ({ checks }) => showChecks(checks));
}
