import { mapLimited } from '../../system/async';
import type { SandboxAgent } from '../sandbox-agent';
import { CodexDriver } from './driver';
import { allRollouts, isSubagent, metaOf } from './format';
import { skipsApprovals } from './launch';
import { overridesFor } from './repo-settings';
import { tryCodexHooks } from './sandbox-hooks';

export const codexInSandbox: SandboxAgent = {
  createDriver: (host) => new CodexDriver(host),

  tryHooks: tryCodexHooks,

  describeLaunch: async (launch) => ({
    skipsApprovals: skipsApprovals(launch),
    overridden: (await overridesFor(launch)).overridden,
  }),

  async laterSessions(home, movedIds) {
    // Ids begin with their time, so the threads that a moved one was forked from sort before it.
    const rollouts = (await allRollouts(home)).filter(({ id }) => movedIds.every((moved) => id > moved));
    const metas = await mapLimited(rollouts, metaOf);
    return rollouts.filter((_, position) => metas[position] && !isSubagent(metas[position])).map(({ id }) => id);
  },
};
