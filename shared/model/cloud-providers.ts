import * as z from 'zod';
import { HOUR, MINUTE, SECOND } from '../text/quantities';
import { type SizeName, SIZES } from './spec';

export const providerSchema = z.enum(['docker-cloud', 'e2b']);
export type ProviderName = z.infer<typeof providerSchema>;

interface ProviderFacts {
  title: string;
  /** US dollars an hour, as published in December 2026. */
  rate(size: SizeName): number;
  /** The shortest time after which any of the provider's plans stops a VM, and a description of all plans' ceilings. */
  ceilingMs: number;
  ceiling: string;
  /** Whether stopping a VM and starting it again gives it its whole ceiling anew. */
  isCeilingPerRun: boolean;
  /** Null if a VM's expiry can be brought forward. Otherwise the time that a VM may be given as it starts again. */
  lifeAtRestartMs: number | null;
  /** Where the provider's firewall does less than Lidhop's own proxy would. */
  networkCaveat: string;
  /** What else the preview of a handoff warns of. */
  caveats: string[];
  /** The variable that may hold the account's key. Null where the provider's own tool holds the sign-in. */
  accountKeyVariable: string | null;
  /** The provider's own program, where that holds the sign-in. `TOOL login` signs in. */
  signInTool: string | null;
}

export const PROVIDERS: Record<ProviderName, ProviderFacts> = {
  'docker-cloud': {
    title: 'Docker Cloud Sandboxes',
    rate: (size) => (SIZES[size].cpus * 7) / 100,
    ceilingMs: 24 * HOUR,
    ceiling: '24h after it was created',
    isCeilingPerRun: false,
    lifeAtRestartMs: HOUR,
    networkCaveat: 'Docker adds your account’s allow rules, and its agent kit’s, to the sandbox’s own.',
    caveats: ['The agent can use the cloud secrets that your Docker account shares with every sandbox.'],
    accountKeyVariable: null,
    signInTool: 'sbx',
  },
  e2b: {
    title: 'E2B',
    rate: (size) => (SIZES[size].cpus * 504 + SIZES[size].gibibytes * 162) / 10_000,
    ceilingMs: HOUR,
    ceiling: 'after 1h on the Hobby plan and 24h on Pro',
    isCeilingPerRun: true,
    lifeAtRestartMs: null,
    networkCaveat: 'E2B ignores a rule’s port, and matches names only on ports 80 and 443.',
    caveats: [],
    accountKeyVariable: 'E2B_API_KEY',
    signInTool: null,
  },
};

export const untriedCaveat = (provider: ProviderName): string =>
  `Lidhop has not been run against the live ${PROVIDERS[provider].title} service, only against a double of it.`;

/** The warden ends the agent and takes the last checkpoint this long before the provider stops its VM. */
export const SHUTDOWN_MARGIN_MS = 90 * SECOND;
/** A VM that no agent needs is only ever this far from its provider's deadline, so a crash costs little. */
export const SHORT_TASK_LIFE_MS = 5 * MINUTE;
/** Added whenever the provider's deadline is moved, so that it need not be moved at every renewal. */
export const SLACK_MS = MINUTE;

interface CostBounds {
  budgetUsd: number | null;
  usdPerHour: number;
}

/** How long a VM must live for an agent to have `workMs`. No agent outlasts the time that its whole budget buys. */
export function lifeFor(workMs: number, { budgetUsd, usdPerHour }: CostBounds): number {
  return Math.min(workMs, ((budgetUsd ?? Infinity) / usdPerHour) * HOUR) + SHUTDOWN_MARGIN_MS;
}

/** How long a VM runs from the agent's start, if nobody stops it before its provider does. */
export const longestLife = (deadlineMs: number, bounds: CostBounds): number =>
  Math.max(lifeFor(deadlineMs, bounds), SHORT_TASK_LIFE_MS) + SLACK_MS;

export const mostVmUsd = (deadlineMs: number, bounds: CostBounds): number =>
  Math.ceil((longestLife(deadlineMs, bounds) / HOUR) * bounds.usdPerHour * 100) / 100;
