import * as z from 'zod';
import { isolationSchema } from './spec';

export const LOCAL = 'local';

export const hostNameSchema = z.string().regex(/^\w[\w.-]{0,62}$/);

export const sshHostSchema = z.object({
  kind: z.literal('ssh'),
  name: hostNameSchema,
  destination: z.string(),
  identity: z.string().nullable(),
  isolation: isolationSchema,
  usdPerHour: z.number().nonnegative(),
});
export type SshHost = z.infer<typeof sshHostSchema>;

export type Host = SshHost | { kind: 'local'; name: typeof LOCAL; isolation: SshHost['isolation']; usdPerHour: 0 };

export const LOCAL_CAVEAT =
  'The host "local" is this machine: the agent outlives the terminal, but not sleep or a closed lid.';
