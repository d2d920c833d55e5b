import * as z from 'zod';
import { SECOND } from '../text/quantities';
import { type ProviderName, PROVIDERS, providerSchema } from './cloud-providers';
import { LidhopError } from './errors';
import { type AuthMode, authSchema } from './payment';
import { imageSchema, type SizeName } from './spec';

export const LOCAL = 'local';

export const hostNameSchema = z.string().regex(/^\w[\w.-]{0,62}$/);

/** What can be chosen for a machine of the user's. A cloud's is always "vm". */
export const machineIsolationSchema = z.enum(['bubblewrap', 'container', 'none']);

const named = { name: hostNameSchema, image: imageSchema.optional() };
const machine = {
  ...named,
  isolation: machineIsolationSchema,
  usdPerHour: z.number().nonnegative(),
  /** The host keeps a working agent's key on disk, and resumes that agent at boot. */
  keepKeys: z.boolean().optional(),
  /** Folders of the host's that a bubblewrap sandbox gets besides those of the login shell. */
  tools: z.array(z.string()).optional(),
  /** Who pays unless a handoff says otherwise. */
  auth: authSchema.optional(),
};

export const hostSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('ssh'), ...machine, destination: z.string(), identity: z.string().nullable() }),
  z.object({ kind: z.literal('local'), ...machine }),
  z
    .object({ kind: z.literal('cloud'), ...named, provider: providerSchema })
    // The rate is the default size's, and always this release's.
    .transform((host) => ({ ...host, isolation: 'vm' as const, usdPerHour: PROVIDERS[host.provider].rate('small') })),
]);
export type Host = z.infer<typeof hostSchema>;
export type HostKind = Host['kind'];
export type HostOfKind<Kind extends HostKind> = Extract<Host, { kind: Kind }>;
export type SshHost = HostOfKind<'ssh'>;
export type CloudHost = HostOfKind<'cloud'>;

/** What a kind of host can do. */
export interface HostCapabilities {
  /** The host's sandboxes go on running while this computer sleeps. */
  outlivesSleep: boolean;
  /**
   * The host has a machine even when it has no sandbox. Agents are installed there once, a key can be tried from there
   * for free, and sandboxes can be resumed at its boot.
   */
  hasStandingMachine: boolean;
  /** A sandbox whose agent has finished is billed until this computer stops it, which listing the host does. */
  billsUntilStopped: boolean;
  /** A listing is given at least this long, however short the caller's own time limit. */
  minListTimeoutMs: number;
  /** A front that stays open lists the host no more often than this. */
  minListIntervalMs: number;
}

/** What follows from one host's settings. */
interface HostDetails {
  /** Where the host is, in words for the user. */
  place: string;
  /** The address of the user's own machine, which a bug report must not show. */
  address: string | null;
  /** The cloud provider that gives each sandbox a VM, and bills for it. */
  provider: ProviderName | null;
  /** US dollars an hour. */
  rate: (size: SizeName) => number;
  /** The host keeps a working agent's key on disk, and resumes that agent at boot. */
  keepsKeys: boolean;
  /** The folders that the user added with --tools. */
  tools?: string[];
  auth: AuthMode;
}

const STANDING_MACHINE = {
  hasStandingMachine: true,
  billsUntilStopped: false,
  minListTimeoutMs: 0,
  minListIntervalMs: 0,
};

function machineDetails({
  usdPerHour,
  keepKeys,
  tools,
  auth = 'key',
}: HostOfKind<'ssh' | 'local'>): Omit<HostDetails, 'place' | 'address'> {
  return { provider: null, rate: () => usdPerHour, keepsKeys: keepKeys === true, tools, auth };
}

/** Code outside electron/hosts asks for one of these facts, and never for a host's kind. */
const HOST_KINDS: {
  [Kind in HostKind]: { capabilities: HostCapabilities; details: (host: HostOfKind<Kind>) => HostDetails };
} = {
  ssh: {
    capabilities: { ...STANDING_MACHINE, outlivesSleep: true },
    details: (host) => ({ ...machineDetails(host), place: host.destination, address: host.destination }),
  },
  local: {
    capabilities: { ...STANDING_MACHINE, outlivesSleep: false },
    details: (host) => ({ ...machineDetails(host), place: 'this machine; does not outlive sleep', address: null }),
  },
  cloud: {
    capabilities: {
      outlivesSleep: true,
      hasStandingMachine: false,
      billsUntilStopped: true,
      // A listing takes a program's start and a round of sign-in, and it is what finds a VM that is billed unnoticed.
      minListTimeoutMs: 6 * SECOND,
      // Providers limit requests.
      minListIntervalMs: 20 * SECOND,
    },
    details: ({ provider }) => ({
      place: PROVIDERS[provider].title,
      address: null,
      provider,
      rate: (size) => PROVIDERS[provider].rate(size),
      keepsKeys: false,
      auth: 'key',
    }),
  },
};

export const capabilitiesOf = (kind: HostKind): HostCapabilities => HOST_KINDS[kind].capabilities;

const detailsOf = <Kind extends HostKind>(kind: Kind, host: HostOfKind<Kind>): HostDetails =>
  HOST_KINDS[kind].details(host);

export function hostFacts(host: Host): HostCapabilities & HostDetails {
  return { ...capabilitiesOf(host.kind), ...detailsOf(host.kind, host) };
}

export const rateOf = (host: Host, size: SizeName): number => hostFacts(host).rate(size);
export const keepsKeys = (host: Host): boolean => hostFacts(host).keepsKeys;
export const toolsOf = (host: Host): string[] | undefined => hostFacts(host).tools;
export const describePlace = (host: Host): string => hostFacts(host).place;

/** A machine of the user's own, other than this computer. */
export function isServer(host: Host): boolean {
  const { hasStandingMachine, outlivesSleep } = hostFacts(host);
  return hasStandingMachine && outlivesSleep;
}

/**
 * Whether Lidhop holds the key of the host's cloud account. Otherwise there is none, or the provider's own tool has it.
 */
export function needsAccountKey(host: Host): boolean {
  const { provider } = hostFacts(host);
  return provider !== null && PROVIDERS[provider].accountKeyVariable !== null;
}

/** A login belongs on a machine of the user's own. */
export function requireTakesLogins(host: Host): void {
  if (hostFacts(host).hasStandingMachine) return;
  const message = `${host.name} is a cloud account, and a plan can be used only on a machine of your own.`;
  throw new LidhopError('login_unavailable', message);
}

export const LOCAL_CAVEAT =
  'The host "local" is this machine: the agent outlives the terminal, but not sleep or a closed lid.';
