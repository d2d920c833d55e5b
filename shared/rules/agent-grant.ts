import { LidhopError } from '../model/errors';
import { type Host, isServer } from '../model/host';
import { layerTerms, splitRepoTerms, type Terms } from '../model/terms';
import { formatDuration } from '../text/quantities';

/** Where, and on what terms, the user has let a repo go. */
export interface Grant {
  host: string;
  terms: Terms;
  /** The repo's other sessions may be moved along with the agent that asks. An earlier release didn't show that. */
  movesAll?: boolean;
}

/**
 * The stricter of two sets of terms: what one handoff was given beyond the defaults was only for it, and what it was
 * denied stays denied.
 */
export const narrowerOf = (given: Terms, defaults: Terms): Terms => {
  const terms = layerTerms(defaults, splitRepoTerms(given, defaults).harmless);
  const shared = (name: 'allow' | 'include' | 'env'): string[] =>
    terms[name].filter((item) => given[name].includes(item));
  const push = terms.push?.filter((pattern) => given.push?.includes(pattern));
  const { pushRepo } = given;
  return { ...terms, allow: shared('allow'), include: shared('include'), env: shared('env'), push, pushRepo };
};

/** Whether an agent's own handoff may fall back on a host that the user didn't choose for this repo. */
export const isOpenToAgents = (host: Host): boolean =>
  isServer(host) && host.usdPerHour === 0 && host.isolation !== 'none';

/** An agent chooses its size and deadline, since the budget caps what they cost, and nothing else. */
export function requireWithinGrant(grant: Grant, host: Host, deadline: number | undefined): void {
  const refuse = (message: string): never => {
    throw new LidhopError('not_approved', message, 'Leave it out, or ask the user to run `lidhop handoff`.');
  };
  if (host.name !== grant.host && host.usdPerHour > 0)
    refuse(`${host.name} is a paid host that the user has not chosen for this repo.`);
  if (host.name !== grant.host && host.isolation === 'none')
    refuse(`${host.name} does not isolate, and the user has not chosen it for this repo.`);
  if (grant.terms.budget === null && (deadline ?? 0) > grant.terms.deadline)
    refuse(`With no budget, the deadline can be at most ${formatDuration(grant.terms.deadline)}.`);
}
