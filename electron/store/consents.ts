import { join, resolve } from 'node:path';
import * as z from 'zod';
import { setupAgreementSchema } from '../../shared/model/setup-agreement';
import { asAgreed, TAKEOVERS, type Terms, termsSchema } from '../../shared/model/terms';
import { exists, expandHome } from '../system/files';
import { withLock } from '../system/lock';
import { StoredFormat } from './stored-file';

/** What the user agreed to for one repo and its worktrees. */
const consentSchema = z.object({
  /** The git folder that the repo's worktrees share. Outside this file it is `commonDir`. */
  family: z.string(),
  /** The worktree in which the consent was given. */
  repo: z.string(),
  host: z.string(),
  /** The other hosts that the preview named. */
  fallback: z.array(z.string()).optional(),
  terms: termsSchema,
  prompt: z.string().nullable(),
  takeover: z.enum(TAKEOVERS),
  autoReturn: z.boolean(),
  /** Files that looked like secrets in the preview, which the user has therefore seen move. */
  seenSecrets: z.array(z.string()),
  /** Absent from the consent of an earlier release, which moved none of the agents' set-up. */
  agreement: setupAgreementSchema.optional(),
  at: z.number(),
});
export type Consent = Omit<z.infer<typeof consentSchema>, 'family'> & { commonDir: string };

const fileSchema = z.object({ repos: z.array(consentSchema) });
const format = new StoredFormat(fileSchema);
const fileOf = (home: string): string => join(home, 'auto.json');

export async function readConsents(home: string): Promise<Consent[]> {
  const stored = (await format.read(fileOf(home)))?.repos ?? [];
  return stored.map(({ family, ...consent }) => ({ commonDir: family, ...consent }));
}

/** Saves a repo's consent, or with undefined takes it away. Returns all consents as they then are. */
export function saveConsent(home: string, commonGitFolder: string, consent: Consent | undefined): Promise<Consent[]> {
  return withLock(fileOf(home), 'Automatic handoff is being changed.', async () => {
    const repos = [
      ...(await readConsents(home)).filter((other) => other.commonDir !== commonGitFolder),
      ...(consent ? [consent] : []),
    ];
    const stored = repos.map(({ commonDir, ...others }) => ({ family: commonDir, ...others }));
    await format.write(fileOf(home), { repos: stored });
    return repos;
  });
}

/** The terms for one worktree, which need not have every file that was named. */
export async function termsIn(root: string, { terms }: Consent): Promise<Terms> {
  const areThere = await Promise.all(terms.include.map((path) => exists(resolve(root, expandHome(path)))));
  return { ...asAgreed(terms), include: terms.include.filter((_, position) => areThere[position]) };
}
