import { mapLimited } from '../../system/async';
import type { SandboxAgent } from '../sandbox-agent';
import { carriedSetupOf } from './carried-setup';
import { CodexDriver } from './driver';
import { allRollouts, isSubagent, metaOf } from './format';
import { skipsApprovals } from './launch';
import { overridesFor } from './repo-settings';

export const codexInSandbox: SandboxAgent = {
  createDriver: (host) => new CodexDriver(host),

  // Codex runs no hook but those that came along, and the driver reports on them as they run.
  async tryHooks({ session }, onHasHooks) {
    if (carriedSetupOf(session)?.hooks.length) await onHasHooks();
    return { warnings: [] };
  },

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
