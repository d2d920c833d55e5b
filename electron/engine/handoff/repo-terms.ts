import { LidhopError } from '../../../shared/model/errors';
import { layerTerms, splitRepoTerms, type Terms } from '../../../shared/model/terms';
import type { SetupCommand } from '../../../shared/rules/repo-setup';
import { readRepoFile, REPO_FILE } from '../../store/settings';
import { detectSetupIn } from '../detect-setup';

/** Asks the user whether to grant what the repo's own file asks for beyond their defaults. */
export type TrustRepo = (wider: string[]) => Promise<boolean>;

export interface TermsRequest {
  terms: Partial<Terms>;
  /** Each list in `terms` is the whole list, as a form showed it, and not an addition to the defaults. */
  replacesLists?: boolean;
  trustRepo?: TrustRepo;
  /** The front has its own way to grant what the repo's file asks for, so the preview doesn't point to --trust-repo. */
  offersRepoTrust?: boolean;
}

/** `isOwn`: the repo's file names the command, which may install any program. */
export type RepoSetupCommand = SetupCommand & { isOwn: boolean };

export async function setupFor(root: string): Promise<RepoSetupCommand | null> {
  const { setup: command } = await readRepoFile(root);
  const setup = command === false || command === '' ? null : await detectSetupIn(root, command);
  return setup && { ...setup, isOwn: command !== undefined };
}

/** Flags override the repo's file. That file may tighten the user's defaults, but loosen them only if the user agrees. */
export async function resolveTerms(
  root: string,
  defaults: Terms,
  { terms: flags, replacesLists, trustRepo, offersRepoTrust }: TermsRequest,
): Promise<{ terms: Terms; setup: RepoSetupCommand | null; warnings: string[] }> {
  const file = await readRepoFile(root);
  // A flag settles its own setting, so the file has no say in that one.
  const requested = Object.fromEntries(
    Object.entries(file).filter(
      ([name, value]) => (Array.isArray(value) && name !== 'push') || flags[name as keyof Terms] === undefined,
    ),
  );
  const { harmless, wider } = splitRepoTerms(requested, layerTerms(defaults, flags));
  const isTrusted = wider.length === 0 || (await trustRepo?.(wider));
  const terms = layerTerms(defaults, isTrusted ? requested : harmless, flags);
  for (const list of replacesLists ? (['allow', 'include', 'env'] as const) : [])
    terms[list] = [...new Set(flags[list] ?? terms[list])];
  if (terms.network === 'none' && terms.allow.length > 0) {
    throw new LidhopError('usage', 'The network "none" allows no hosts.', 'Use --network allowlist with --allow.');
  }
  return {
    terms,
    setup: await setupFor(root),
    warnings:
      isTrusted || offersRepoTrust
        ? []
        : [`${REPO_FILE} asks for ${wider.join('; ')}. That was not granted; --trust-repo grants it.`],
  };
}
