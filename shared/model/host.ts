import * as z from 'zod';
import { PROVIDERS, providerSchema } from './cloud-providers';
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
  /** It has a working agent's key on disk, and resumes that agent at boot. */
  keepKeys: z.boolean().optional(),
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
export type SshHost = Extract<Host, { kind: 'ssh' }>;
export type CloudHost = Extract<Host, { kind: 'cloud' }>;

export const rateOf = (host: Host, size: SizeName): number =>
  host.kind === 'cloud' ? PROVIDERS[host.provider].rate(size) : host.usdPerHour;

export const keepsKeys = (host: Host): boolean => host.kind !== 'cloud' && host.keepKeys === true;

/** Docker's sign-in is `sbx`'s own. */
export const needsAccountKey = (host: Host): host is CloudHost & { provider: 'e2b' } =>
  host.kind === 'cloud' && host.provider === 'e2b';

export function describePlace(host: Host): string {
  if (host.kind === 'cloud') return PROVIDERS[host.provider].title;
  return host.kind === 'ssh' ? host.destination : 'this machine; does not outlive sleep';
}

export const LOCAL_CAVEAT =
  'The host "local" is this machine: the agent outlives the terminal, but not sleep or a closed lid.';
