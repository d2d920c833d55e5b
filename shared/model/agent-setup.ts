// What an agent has on the laptop besides its repo and conversation, and which of that a sandbox will lack.
import * as z from 'zod';

export const SETUP_KINDS = [
  'instructions',
  'hook',
  'mcp-server',
  'plugin',
  'setting',
  'variable',
  'flag',
  'folder',
  'git-hook',
  'tool',
] as const;
export type SetupKind = (typeof SETUP_KINDS)[number];

export const setupItemSchema = z.object({
  kind: z.enum(SETUP_KINDS),
  /** What the user knows it by, such as a server's name or a hook's event and command. Never a secret. */
  name: z.string(),
});
export type SetupItem = z.infer<typeof setupItemSchema>;

/** A part of the set-up that stays behind, or that can't work in the sandbox. */
export const setupGapSchema = setupItemSchema.extend({
  /** Continues the sentence "…won't be there: ", as in "it runs osascript, which only macOS has". */
  reason: z.string(),
  /** A sentence that says how to get it there, if there is a way. */
  fix: z.string().optional(),
  /** It restricts the agent on the laptop, so going without it needs the user's yes. */
  isRule: z.boolean(),
});
export type SetupGap = z.infer<typeof setupGapSchema>;
