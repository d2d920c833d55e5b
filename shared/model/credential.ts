import * as z from 'zod';
import { type AgentName, AGENTS, FORGE_KEY } from './agents';
import { platformSchema } from './payment';

/** A credential as it is stored and sent. Only electron/models/, electron/forges/ and the key store read inside it. */
export const modelKeySchema = z.object({
  key: z.string(),
  baseUrl: z.string().nullable(),
  /** What a gateway or a workspace needs in addition to the key, by lower-case name. As secret as the key. */
  headers: z.record(z.string(), z.string()).optional(),
  /** `key` is then the credential for an account there. Vertex AI's calls name a project. */
  platform: platformSchema.extend({ project: z.string().optional() }).optional(),
  isLogin: z.boolean().optional(),
});
export type ModelKey = z.infer<typeof modelKeySchema>;

/** Takes a key's place for an agent that runs on the user's plan. It holds nothing: the login stays on the host. */
export const PLAN_LOGIN: ModelKey = { key: '', baseUrl: null, isLogin: true };

export type ForgeToken = ModelKey & { baseUrl: string };

export type AgentKeys = Partial<Record<AgentName | typeof FORGE_KEY, ModelKey>>;
export const agentKeysSchema = z.partialRecord(z.enum([...AGENTS, FORGE_KEY]), modelKeySchema);

/** The keys as a call to a warden carries them. `key` is for the agent of the sandbox's first session. */
export interface SentKeys {
  key: ModelKey | null;
  otherKeys?: AgentKeys;
}

export const keysByAgent = (firstAgent: AgentName, { key, otherKeys }: SentKeys): AgentKeys => ({
  ...otherKeys,
  ...(key && { [firstAgent]: key }),
});
