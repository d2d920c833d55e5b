import type { SandboxAgent } from '../sandbox-agent';
import { ClaudeDriver } from './driver';
import { transcripts } from './format';
import { tryClaudeHooks } from './hook-check';
import { BYPASS, overridesOf, startingMode } from './launch';

export const claudeInSandbox: SandboxAgent = {
  createDriver: (host) => new ClaudeDriver(host),
  tryHooks: tryClaudeHooks,

  describeLaunch: async (launch) => ({
    skipsApprovals: startingMode(launch) === BYPASS,
    overridden: (await overridesOf(launch)).overridden,
  }),

  laterSessions: async (home, movedIds) =>
    [...new Set((await transcripts(home)).map(({ id }) => id))].filter((id) => !movedIds.includes(id)).sort(),
};
