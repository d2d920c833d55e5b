// A session's `agentSetup`: what the laptop tells the sandbox about the user's set-up of Codex. Its paths are the laptop's.
import * as z from 'zod';
import type { MovedSession } from '../../../shared/model/spec';

const table = z.record(z.string(), z.unknown());

const hookSchema = z.object({
  /** As the preview names it. */
  name: z.string(),
  isRule: z.boolean(),
  event: z.string(),
  matcher: z.string().optional(),
  hook: table,
  /** The folders that Codex names in the variables of a plugin's hook. */
  folders: z.record(z.string(), z.string()),
});
export type CarriedHook = z.infer<typeof hookSchema>;

const pluginSchema = z.object({
  root: z.string(),
  /** Without its hooks and servers. */
  manifest: table,
  servers: table,
});
export type CarriedPlugin = z.infer<typeof pluginSchema>;

const carriedSchema = z.object({
  /** All the layers as one, with only the MCP servers that run. */
  settings: table,
  /** Only those that run. */
  hooks: z.array(hookSchema),
  plugins: z.array(pluginSchema),
  /** The settings of agent roles, by the path of their file. */
  roles: z.record(z.string(), table),
  /** The text of a rules file, for the administrator's rules. */
  rules: z.string(),
  /** The project's folders whose trust the user has decided, each with its level. */
  trust: z.record(z.string(), z.string()),
  /** Where it lies above the repo. */
  projectRoot: z.string().optional(),
  extraFolders: z.array(z.string()),
  laptopHome: z.string(),
});
export type CarriedSetup = z.infer<typeof carriedSchema>;

/** Undefined for a session that moved without its set-up, as under the consent to an older release. */
export const carriedSetupOf = ({ agentSetup }: MovedSession): CarriedSetup | undefined =>
  agentSetup?.settings === undefined ? undefined : carriedSchema.parse(agentSetup);
