// `doctor --full`: which round trips can be tried, and what the user agrees to.
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { type Host, hostFacts } from '../../../shared/model/host';
import { isOnPlan } from '../../../shared/model/payment';
import type { Check } from '../../../shared/protocol/calls';
import { noKey } from '../../../shared/rules/key-problem';
import { formatDuration, formatUsd } from '../../../shared/text/quantities';
import { findHost } from '../../store/hosts';
import { listKeys } from '../../store/keys';
import { findProgram } from '../../system/run';
import type { Engine } from '../engine';
import type { ProgressReporter } from '../handoff/send-pack';
import { RoundTrip, TRIP_LIMITS } from './round-trip';

export interface RoundTripPlan {
  host: Host;
  agents: AgentName[];
  /** The agents run on small models, and not on the user's own. */
  isCheap: boolean;
}

export interface RoundTripResult {
  name: string;
  checks: Check[];
}

/** Takes each agent that is installed here and can be paid for on the host, unless one is named. */
export async function planRoundTrips(
  { home, hosts }: Engine,
  choice: { host?: string; agent?: AgentName; usualModel?: boolean },
): Promise<RoundTripPlan> {
  const host = await findHost(home, choice.host);
  const installed: AgentName[] = [];
  for (const agent of choice.agent ? [choice.agent] : AGENTS) if (await findProgram(agent)) installed.push(agent);
  const [first] = installed;
  if (!first) {
    const message = `There is no program called ${choice.agent ?? AGENTS.join(' or ')} on your PATH.`;
    throw new LidhopError('agent_missing', message, 'Install it, or add its folder to your PATH.');
  }
  const usesPlan = isOnPlan(hostFacts(host));
  const paid = usesPlan
    ? ((await hosts.to(host)('list', {})).logins ?? [])
    : (await listKeys(home)).map(({ agent }) => agent);
  const agents = installed.filter((agent) => paid.includes(agent));
  if (agents.length > 0) return { host, agents, isCheap: !choice.usualModel };
  if (!usesPlan) throw noKey(first);
  throw new LidhopError('no_key', `No agent is signed in on ${host.name}.`, `Run \`lidhop login ${first}\`.`);
}

export function describeRoundTrips({ host, agents, isCheap }: RoundTripPlan): string {
  const titles = agents.map((agent) => AGENT_TITLES[agent]).join(' and ');
  const limit = isOnPlan(hostFacts(host)) ? '' : `${formatUsd(TRIP_LIMITS.budget)} or `;
  return [
    `${titles} will ${agents.length > 1 ? 'each ' : ''}begin a small task in a scratch repo here, move to ${host.name}, finish there and come home.`,
    `That uses your own accounts, and costs ${isCheap ? 'a few cents' : 'what a few turns of your usual model do'}.`,
    `A sandbox stops at ${limit}${formatDuration(TRIP_LIMITS.deadline)}, and is then removed with the repo.`,
  ].join(' ');
}

export async function tryRoundTrips(
  engine: Engine,
  { host, agents, isCheap }: RoundTripPlan,
  reporter: ProgressReporter,
): Promise<RoundTripResult[]> {
  const results: RoundTripResult[] = [];
  for (const agent of agents) {
    const checks = await new RoundTrip(engine, host.name, agent, isCheap, reporter).run();
    results.push({ name: `${AGENT_TITLES[agent]} on ${host.name}`, checks });
    if (reporter.signal?.aborted) break;
  }
  return results;
}
