// The words for who pays, and for what a sandbox has used.
import { AGENT_TITLES, type AgentName, planOf } from '../model/agents';
import { formatCost, formatEstimate, shownParts } from '../model/cost';
import { type Platform, PLATFORM_TITLES, totalTokens } from '../model/payment';
import { formatUsd } from '../text/quantities';
import type { SandboxView } from './views';

type Spent = Pick<SandboxView, 'cost' | 'planTokens'>;

export const formatTokens = (count: number): string =>
  new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 }).format(count);

/** Dollars, or on a plan its tokens and any dollars for compute. */
export function describeSpent({ cost, planTokens }: Spent): string {
  if (!planTokens) return formatCost(cost);
  const tokens = `${formatTokens(totalTokens(planTokens))} tokens on your plan`;
  return cost.computeUsd > 0 ? `${tokens} and ${formatUsd(cost.computeUsd)}` : tokens;
}

/** Follows "It". */
export const spentVerb = ({ planTokens }: Spent): string => (planTokens ? 'used' : 'cost');

export function describeSpentParts({ cost, planTokens }: Spent): string {
  const { computeUsd, tokensUsd, estimated } = shownParts(cost);
  if (!planTokens) return `${formatUsd(computeUsd)} compute, ${formatEstimate(tokensUsd, estimated)} tokens`;
  const { input, output, cached } = planTokens;
  return `${formatTokens(input)} in, ${formatTokens(output)} out, ${formatTokens(cached)} cached`;
}

export const describePlatform = ({ name, region }: Platform): string => `${PLATFORM_TITLES[name]} (${region})`;

export const keyNote = (agent: AgentName, platform: Platform | undefined): string =>
  platform
    ? `The run bills your account at ${describePlatform(platform)}, not a subscription.`
    : `The run bills your ${AGENT_TITLES[agent]} API key, not a subscription.`;

export function planNotes(agent: AgentName, hostName: string): string[] {
  const { title, termsUrl } = planOf(agent);
  return [
    `The run uses your ${title}, signed in on ${hostName}. The budget doesn’t cover it: only the deadline and the plan’s own limits do.`,
    `Code in the sandbox can read that login, and can always reach the vendor. The vendor’s terms: ${termsUrl}`,
  ];
}
