import * as z from 'zod';

/** The programs that `host setup` can install. */
export const hostProgramSchema = z.enum(['node', 'git', 'tmux', 'bwrap']);
export type HostProgram = z.infer<typeof hostProgramSchema>;

export interface ProgramsOrder {
  programs: readonly HostProgram[];
  /** They are for mounting into images that lack them, so the host's own copies don't count. */
  isForImages?: boolean;
}
