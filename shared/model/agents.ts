import { z } from 'zod';

export const AGENTS = ['claude', 'codex'] as const;
export const agentSchema = z.enum(AGENTS);
export type AgentName = z.infer<typeof agentSchema>;
export const AGENT_TITLES: Record<AgentName, string> = { claude: 'Claude Code', codex: 'Codex' };

/** It becomes a file name, on the laptop and on the host. */
export const sessionIdSchema = z.string().regex(/^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);

/** What an agent was allowed to do, in its own words. Only its adapter reads inside. */
export const permissionsSchema = z.record(z.string(), z.unknown());
export type Permissions = z.infer<typeof permissionsSchema>;
