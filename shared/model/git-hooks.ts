import * as z from 'zod';
import type { Spec } from './spec';

/** Where the files of the laptop's .git/hooks arrive, in the sandbox's home. Nothing under .git can be a side file. */
export const SENT_HOOKS_FOLDER = '.lidhop/git-hooks';

export const HOOK_MANAGERS = ['pre-commit', 'prek', 'lefthook'] as const;
export type HookManager = (typeof HOOK_MANAGERS)[number];

/** How a sandbox gets the repo's git hooks. It is `agentSetup.repo` in the spec. */
const gitHooksSchema = z.object({
  /** The entries of .git/hooks that were sent. */
  sentHooks: z.array(z.string()).default([]),
  /** By the hook's name, the command of each hook whose file is elsewhere, as with core.hooksPath or a symlink. */
  hookCommands: z.record(z.string(), z.array(z.string())).default({}),
  /** By the hook's name, the programs that it runs and the project doesn't install. */
  hookPrograms: z.record(z.string(), z.array(z.string())).default({}),
  /** The hook managers that the hooks run and the project doesn't install. */
  managers: z.array(z.enum(HOOK_MANAGERS)).default([]),
});
export type GitHooks = z.infer<typeof gitHooksSchema>;

export const gitHooksOf = (spec: Spec): GitHooks => gitHooksSchema.parse(spec.agentSetup?.repo ?? {});
