import * as z from 'zod';
import type { AgentName } from './agents';

/** A credential as it is stored and sent. Only electron/models/ and the key store read inside it. */
export const modelKeySchema = z.object({
  key: z.string(),
  baseUrl: z.string().nullable(),
  /** What a gateway or a workspace needs in addition to the key, by lower-case name. As secret as the key. */
  headers: z.record(z.string(), z.string()).optional(),
});
export type ModelKey = z.infer<typeof modelKeySchema>;

export type AgentKeys = Partial<Record<AgentName, ModelKey>>;

/** The keys as a call to a warden carries them. `key` is for the agent of the sandbox's first session. */
export interface SentKeys {
  key: ModelKey | null;
  otherKeys?: AgentKeys;
}

export const keysByAgent = (firstAgent: AgentName, { key, otherKeys }: SentKeys): AgentKeys => ({
  ...otherKeys,
  ...(key && { [firstAgent]: key }),
});
