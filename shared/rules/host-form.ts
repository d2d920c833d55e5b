import { providerSchema } from '../model/cloud-providers';
import { LidhopError } from '../model/errors';
import {
  type Host,
  hostFacts,
  hostNameSchema,
  hostSchema,
  keepsKeys,
  LOCAL,
  machineIsolationSchema,
  toolsOf,
} from '../model/host';
import { imageSchema } from '../model/spec';
import { parseChoice, TERM_PARSERS } from '../model/terms';
import { parseUsd } from '../text/quantities';

/** A host as the user typed it, in flags or in a form. */
export interface TypedHost {
  name: string;
  destination?: string;
  provider?: string;
  identity?: string;
  rate?: string;
  isolation?: string;
  image?: string;
  keepKeys?: boolean;
  auth?: string;
  /** Folders on the host. `none` alone stands for no folder. */
  tools?: string[];
}

const usage = (message: string, hint: string): Error => new LidhopError('usage', message, hint);

function parseImage(text: string | undefined): string | undefined {
  if (text === undefined || imageSchema.safeParse(text).success) return text;
  throw usage(`"${text}" is not an image.`, 'Write it like node:22 or registry.example.com/team/dev:1.');
}

function parseTools(typed: readonly string[] = []): string[] | undefined {
  const folders = typed.map((folder) => folder.trim().replace(/(?<=.)\/+$/, '')).filter(Boolean);
  if (folders.length === 0 || folders.join() === 'none') return undefined;
  const relative = folders.find((folder) => !/^(?:\/|~(?:\/|$))/.test(folder));
  if (relative !== undefined)
    throw usage(`"${relative}" is not a full path on the host.`, 'Write it like /opt/sdk or ~/tools.');
  return [...new Set(folders)];
}

/** A field that is left blank is one that was not given. `identity` is as it was typed. */
export function parseHost(typed: TypedHost): Host {
  const given = (field: Exclude<keyof TypedHost, 'keepKeys' | 'tools'>): string | undefined =>
    typed[field]?.trim() || undefined;
  const name = given('name') ?? '';
  const destination = given('destination');
  const provider = given('provider');
  if (!hostNameSchema.safeParse(name).success)
    throw usage(`"${name}" can’t be a host’s name.`, 'Use letters, digits, dots and hyphens.');
  const image = parseImage(given('image'));
  const tools = parseTools(typed.tools);
  const usesLogin = TERM_PARSERS.auth(given('auth') ?? 'key') === 'login';
  if (tools && (provider !== undefined || (given('isolation') ?? 'bubblewrap') !== 'bubblewrap'))
    throw usage('Only a bubblewrap sandbox takes its tools from folders of the host’s.', 'Leave --tools out.');

  if (provider !== undefined) {
    const misplaced = (['destination', 'identity', 'rate', 'isolation'] as const).find(given);
    if (misplaced)
      throw usage(`A cloud account has no ${misplaced}.`, 'Give only its name, --provider, and any --image.');
    if (typed.keepKeys) throw usage('A cloud account has no boot to resume at.', 'Leave --keep-keys out.');
    if (usesLogin) throw usage('A plan can be used only on a machine of your own.', 'Leave --auth out.');
    return hostSchema.parse({
      kind: 'cloud',
      name,
      image,
      provider: parseChoice(providerSchema.options, 'provider', provider),
    });
  }
  const isolation = parseChoice(
    machineIsolationSchema.options,
    'kind of isolation',
    given('isolation') ?? 'bubblewrap',
  );
  if (destination === undefined) {
    const hint = `Give a server, \`NAME ${LOCAL} --isolation container\` for this machine, or --provider for a cloud.`;
    throw usage('Say where the host is.', hint);
  }
  if (image && isolation !== 'container')
    throw usage('Only a container or a VM has an image.', 'Add --isolation container.');
  const usdPerHour = parseUsd(given('rate') ?? '0');
  const machine = {
    name,
    isolation,
    image,
    usdPerHour,
    ...(typed.keepKeys && { keepKeys: true }),
    ...(tools && { tools }),
    ...(usesLogin && { auth: 'login' as const }),
  };
  // With any other isolation, "local" is an SSH alias like the rest.
  if (destination === LOCAL && isolation === 'container') return { kind: 'local', ...machine };
  return { kind: 'ssh', ...machine, destination, identity: given('identity') ?? null };
}

/** A saved host with what the user typed in place of its own values. */
export function editedHost(host: Host, typed: Omit<TypedHost, 'name'>): Host {
  const { name, image } = host;
  const changes = Object.fromEntries(Object.entries<unknown>(typed).filter(([, value]) => value !== undefined));
  const { provider, address } = hostFacts(host);
  if ((typed.provider ?? provider) !== provider)
    throw usage('A host can’t change its provider.', 'Add another host instead.');
  if (provider !== null) return parseHost({ name, image, provider, ...changes });
  return parseHost({
    name,
    // These go with the isolation that they were for.
    ...((typed.isolation ?? host.isolation) === host.isolation && { image, tools: toolsOf(host) }),
    destination: address ?? LOCAL,
    identity: ('identity' in host && host.identity) || undefined,
    rate: host.usdPerHour.toFixed(6),
    isolation: host.isolation,
    keepKeys: keepsKeys(host),
    auth: hostFacts(host).auth,
    ...changes,
  });
}

/** "build" for `me@build.example.com`, and "server" for an IP address. A name that is `taken` gets a number. */
export function suggestedHostName(destination: string, taken: readonly string[]): string {
  const name = /^(?:ssh:\/\/)?(?:.*@)?([a-z][\w-]{0,50})[^@]*$/i.exec(destination.trim())?.[1] ?? 'server';
  let free = name;
  for (let number = 2; taken.includes(free); number++) free = `${name}-${number}`;
  return free;
}
