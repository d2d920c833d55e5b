// Who pays for a sandbox's tokens: an API key, an account at a cloud platform, or the user's plan.
import * as z from 'zod';
import type { AgentName } from './agents';

export const AUTH_MODES = ['key', 'login'] as const;
export const authSchema = z.enum(AUTH_MODES);
export type AuthMode = z.infer<typeof authSchema>;

/** The cloud platforms through which `PLATFORM_AGENT` can reach its models. */
export const PLATFORM_TITLES = { bedrock: 'Amazon Bedrock', vertex: 'Google Vertex AI' };
export const PLATFORM_AGENT: AgentName = 'claude';
export type PlatformName = keyof typeof PLATFORM_TITLES;
export const PLATFORMS = Object.keys(PLATFORM_TITLES) as [PlatformName, ...PlatformName[]];
export const platformNameSchema = z.enum(PLATFORMS);

/** A region becomes part of a host's name. */
export const platformSchema = z.object({ name: platformNameSchema, region: z.string().regex(/^[a-z][a-z\d-]{1,30}$/) });
export type Platform = z.infer<typeof platformSchema>;

/** With neither field, each agent's API key pays. */
export interface Payment {
  auth?: AuthMode;
  platform?: { name: PlatformName };
}

export const isOnPlan = ({ auth }: Pick<Payment, 'auth'>): boolean => auth === 'login';

const count = z.number().nonnegative();
/** `input` is without `cached`, the tokens that were read from the cache. */
export const planTokensSchema = z.object({ input: count, output: count, cached: count });
export type PlanTokens = z.infer<typeof planTokensSchema>;
export const NO_TOKENS: PlanTokens = { input: 0, output: 0, cached: 0 };

/** Why a turn on the user's plan failed. The agent says so, since its calls are never opened. */
export const planFaultSchema = z.object({
  kind: z.enum(['limit', 'signed out', 'outage']),
  /** When the limit is lifted, if the vendor said. */
  resetsAt: z.number().optional(),
});
export type PlanFault = z.infer<typeof planFaultSchema>;

export const totalTokens = ({ input, output, cached }: PlanTokens): number => input + output + cached;
