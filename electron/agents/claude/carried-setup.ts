// The user's set-up of Claude Code as the spec has it. Its paths are the laptop's, and its secrets are placeholders.
import * as z from 'zod';
import type { MovedSession } from '../../../shared/model/spec';

const row = z.record(z.string(), z.unknown());
const texts = z.array(z.string());
const hooks = z.array(z.object({ name: z.string(), event: z.string(), matcher: z.string().optional(), hook: row }));

const pluginSchema = z.object({
  folder: z.string(),
  manifest: row,
  hooks,
  /** What its hooks.json has besides the table of hooks. */
  hookFile: row,
});
export type CarriedPlugin = z.infer<typeof pluginSchema>;

const flagSchema = z.object({
  name: z.string(),
  value: z.string().optional(),
  /** This release doesn't know the flag, so `value` may be the prompt that followed it. */
  isUnknown: z.boolean().optional(),
});
export type CarriedFlag = z.infer<typeof flagSchema>;

const setupSchema = z.object({
  /** The user's settings, which the repo's outrank. */
  settings: row,
  /** The local, command-line and managed settings, which outrank the repo's. */
  overrides: row,
  rules: z.object({ allow: texts, ask: texts, deny: texts }),
  hooks,
  servers: z.record(z.string(), row),
  plugins: z.array(pluginSchema),
  flags: z.array(flagSchema),
  /** Claude Code loads skills from a folder that was `added`, and not from one that the settings have `allowed`. */
  folders: z.object({ added: texts, allowed: texts }),
  instructions: z.object({
    /** The files that Claude Code finds only at their laptop paths. */
    absolute: texts,
    /** The text in the managed settings. */
    policy: z.string().optional(),
    mayImportFromOutside: z.boolean(),
  }),
});
export type CarriedSetup = z.infer<typeof setupSchema>;

/** Undefined if the user's consent doesn't cover a set-up. */
export const carriedSetupOf = ({ agentSetup }: MovedSession): CarriedSetup | undefined =>
  agentSetup && 'settings' in agentSetup ? setupSchema.parse(agentSetup) : undefined;
