import type { Option } from 'commander';
import { AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { Host } from '../../../shared/model/host';
import type { Check } from '../../../shared/protocol/calls';
import type { TypedHost } from '../../../shared/rules/host-form';
import { awaitingSetup } from '../../../shared/rules/host-setup';
import { formatUsd } from '../../../shared/text/quantities';
import type { HostView } from '../../../shared/view/views';
import type { CommandDefinition } from '../command';
import { flag } from '../flags';
import { showChecks } from '../show/lists';
import { print, printNote, printTable, progress, warn } from '../terminal';
import { toolsFlag } from '../tools-flag';

type HostFlags = Omit<TypedHost, 'name'>;

const hostFlags = (): Option[] => [
  flag('--identity <file>', 'the SSH key to log in with'),
  flag('--accept-host-key', 'trust an unknown host key without asking'),
  flag('--rate <usd>', 'what an hour of a running sandbox costs (default 0)'),
  flag('--isolation <kind>', 'bubblewrap (default), container or none; with container, "local" is this machine'),
  flag('--image <ref>', 'what a container or a VM starts from'),
  toolsFlag(),
  flag('--auth <who>', 'who pays unless a handoff says: key (default), or login for your plan'),
  flag('--provider <name>', 'docker-cloud or e2b, in place of a destination; neither has been run live'),
  flag('--keep-keys', 'keep a working agent’s key on the host, so that it resumes at boot with the laptop off'),
];

const noteChecks = (checks: Check[]): void => showChecks(checks, printNote);

function nextStep(checks: Check[]): string {
  const [lack] = awaitingSetup(checks);
  return lack ? ` It can’t run a sandbox yet: \`${lack.fix}\` installs what it lacks, without root.` : '';
}

/** From the provider's variable if that is set, and otherwise as `key set` reads a key. */
async function readAccountKey(host: Host): Promise<string> {
  const { PROVIDERS } = await import('../../../shared/model/cloud-providers');
  const { hostFacts } = await import('../../../shared/model/host');
  const { readKey } = await import('../secret-input');
  const { provider, place } = hostFacts(host);
  const variable = provider && PROVIDERS[provider].accountKeyVariable;
  return (variable && process.env[variable]) || readKey(`API key for ${place}`);
}

const add: CommandDefinition = {
  syntax: 'add <name> [destination]',
  description: 'check a server, a container engine or a cloud account, and save it',
  flags: hostFlags(),
  async run(context, name: string, destination: string | undefined, flags: HostFlags) {
    const { hostFacts, needsAccountKey } = await import('../../../shared/model/host');
    const { parseHost } = await import('../../../shared/rules/host-form');
    const { addHost } = await import('../../engine');
    const host = parseHost({ ...flags, name, destination });
    const key = needsAccountKey(host) ? await readAccountKey(host) : undefined;
    const imageNote = host.isolation === 'container' ? '. An image that is not there yet takes some minutes' : '';
    const { outlivesSleep, place } = hostFacts(host);
    progress(`Checking ${outlivesSleep ? place : 'this machine'}${imageNote}`);
    const added = await addHost(context.engine, host, noteChecks, key);
    if (added.warning) warn(added.warning);
    context.output(added, () =>
      print(`Added ${added.name}${added.default ? ', as the default host' : ''}.${nextStep(added.checks)}`),
    );
  },
};

const edit: CommandDefinition = {
  syntax: 'edit <name> [destination]',
  description: 'change what is given, and keep the rest',
  flags: [...hostFlags(), flag('--no-keep-keys', 'stop that, and delete the keys that it has kept')],
  async run(context, name: string, destination: string | undefined, flags: HostFlags) {
    const { editHost } = await import('../../engine');
    const { identity, rate, isolation, image, provider, keepKeys, tools, auth } = flags;
    const changes = { destination, identity, rate, isolation, image, provider, keepKeys, tools, auth };
    if (Object.values(changes).every((value) => value === undefined))
      throw new LidhopError('usage', 'Say what to change.', 'See `lidhop host edit --help`.');
    const edited = await editHost(context.engine, name, changes, noteChecks);
    context.output(edited, () => print(`Changed ${name}, from its next handoff on.${nextStep(edited.checks)}`));
  },
};

const login: CommandDefinition = {
  syntax: 'login <name>',
  description: 'replace an E2B host’s key, read as for `key set`',
  async run(context, name: string) {
    const { replaceAccountKey } = await import('../../engine');
    const warning = await replaceAccountKey(context.engine, name, readAccountKey);
    if (warning) warn(warning);
    context.output({ name, warning }, () => print(`Saved the key for ${name}.`));
  },
};

const fallback: CommandDefinition = {
  syntax: 'fallback [names...]',
  description: 'show or choose where a handoff goes when the default host is unreachable or full',
  flags: [flag('--none', 'nowhere')],
  async run(context, names: string[], { none = false }: { none?: boolean }) {
    const { listHosts, setFallback, unknownFallbackWarnings } = await import('../../engine');
    if (none && names.length > 0) throw new LidhopError('usage', 'Give hosts or --none, not both.');
    if (none || names.length > 0) await setFallback(context.engine, names);
    const hosts = (await listHosts(context.engine)).filter((host) => host.fallback !== null);
    for (const warning of await unknownFallbackWarnings(context.engine.home)) warn(warning);
    hosts.sort((a, b) => (a.fallback ?? 0) - (b.fallback ?? 0));
    for (const { name, usdPerHour } of hosts.filter((host) => names.length > 0 && host.usdPerHour > 0))
      warn(`${name} is a paid host, at ${formatUsd(usdPerHour)} an hour, and a handoff may now go there.`);
    context.output({ fallback: hosts.map(({ name }) => name) }, ({ fallback: order }) =>
      print(order.length > 0 ? order.join(', then ') : 'A handoff goes only to the default host.'),
    );
  },
};

function nameWithRole(host: HostView): string {
  if (host.default) return `${host.name} (default)`;
  return host.fallback === null ? host.name : `${host.name} (fallback ${host.fallback})`;
}

const ls: CommandDefinition = {
  syntax: 'ls',
  description: 'list hosts',
  async run(context) {
    const { describePlace, hostFacts, keepsKeys } = await import('../../../shared/model/host');
    const { listHosts } = await import('../../engine');
    const row = (host: HostView): string[] => [
      nameWithRole(host),
      describePlace(host),
      host.image ? `${host.isolation}: ${host.image}` : host.isolation,
      `${formatUsd(host.usdPerHour)}/h`,
      keepsKeys(host) ? 'yes' : 'no',
      hostFacts(host).auth,
      host.logins?.join(', ') || '-',
    ];
    context.output(await listHosts(context.engine), (hosts) =>
      printTable([['NAME', 'WHERE', 'ISOLATION', 'RATE', 'KEEPS KEYS', 'AUTH', 'SIGNED IN'], ...hosts.map(row)]),
    );
  },
};

const rm: CommandDefinition = {
  syntax: 'rm <name>',
  description: 'forget a host',
  flags: [flag('--force', 'even if work there has not come home')],
  async run(context, name: string, { force = false }: { force?: boolean }) {
    const { removeHost } = await import('../../engine');
    const warnings = await removeHost(context.engine, name, force);
    for (const warning of warnings) warn(warning);
    context.output({ name, removed: true, warnings }, () => print(`Removed ${name}.`));
  },
};

const chooseDefault: CommandDefinition = {
  syntax: 'default [name]',
  description: 'show or choose the default host',
  async run(context, name?: string) {
    const { hostFacts, LOCAL_CAVEAT } = await import('../../../shared/model/host');
    const { listHosts, setDefaultHost } = await import('../../engine');
    if (name !== undefined) await setDefaultHost(context.engine, name);
    const host = (await listHosts(context.engine)).find((each) => each.default);
    if (name !== undefined && host && !hostFacts(host).outlivesSleep) warn(LOCAL_CAVEAT);
    context.output({ default: host?.name ?? null }, () => print(host?.name ?? 'There is no default host.'));
  },
};

const setup: CommandDefinition = {
  syntax: 'setup [name]',
  description: 'install what a host lacks (Node, git, tmux, bubblewrap, the agents) without root, and fetch its image',
  flags: [flag('--agent <name>', AGENTS.map((agent) => `only ${agent}`).join(', or '))],
  async run(context, name: string | undefined, { agent }: { agent?: string }) {
    const { parseChoice } = await import('../../../shared/model/terms');
    const { setUpHost } = await import('../../engine');
    const onlyAgent = agent === undefined ? undefined : parseChoice(AGENTS, 'known agent', agent);
    const checks = await setUpHost(context.engine, name, onlyAgent, progress);
    context.output({ checks }, () => showChecks(checks));
  },
};

export const host: CommandDefinition = {
  syntax: 'host',
  description: 'the places where sandboxes run',
  subcommands: [add, edit, login, fallback, ls, rm, chooseDefault, setup],
  examples: [
    'host add box me@server --rate 0.14',
    'host add boxes me@server --isolation container',
    'host add cloud --provider e2b',
    'host edit box --keep-keys',
    'host fallback boxes cloud',
    'host setup box',
  ],
};
