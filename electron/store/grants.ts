import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { type SetupAgreement, setupAgreementSchema } from '../../shared/model/setup-agreement';
import { termsSchema } from '../../shared/model/terms';
import { type Grant, narrowerOf } from '../../shared/rules/agent-grant';
import { commonGitDir } from '../checkpoint/git/queries';
import { exists, writePrivateFile } from '../system/files';
import { readConsents } from './consents';
import { repoKey } from './repos';
import { readSettings } from './settings';
import { StoredFormat } from './stored-file';

/** The grant of an earlier release has no `agreement`, and moves none of the agents' set-up. */
export type StoredGrant = Grant & { agreement?: SetupAgreement };

const grantSchema = z.object({
  host: z.string(),
  terms: termsSchema,
  movesAll: z.boolean().optional(),
  agreement: setupAgreementSchema.optional(),
});
const format = new StoredFormat(grantSchema);

export const grantsFolder = (home: string): string => join(home, 'grants');
const fileOf = (home: string, commonGitFolder: string): string =>
  join(grantsFolder(home), `${repoKey(commonGitFolder)}.json`);

export const saveGrant = async (home: string, root: string, grant: StoredGrant): Promise<void> =>
  format.write(fileOf(home, await commonGitDir(root)), grant);

export const removeGrant = (home: string, commonGitFolder: string): Promise<void> =>
  rm(fileOf(home, commonGitFolder), { force: true });

/**
 * The terms on which an agent in this repo may hand itself off: automatic handoff's, else those that the user last
 * agreed to.
 */
export async function readGrant(home: string, root: string): Promise<StoredGrant | undefined> {
  const commonGitFolder = await commonGitDir(root);
  const consent = (await readConsents(home)).find(({ commonDir }) => commonDir === commonGitFolder);
  // Every release's consent has let any working agent in the repo be moved without asking.
  if (consent) return { host: consent.host, terms: consent.terms, movesAll: true, agreement: consent.agreement };
  const last = await format.read(fileOf(home, commonGitFolder));
  return last && { ...last, terms: narrowerOf(last.terms, (await readSettings(home)).terms) };
}

/** An empty file beside the grant, since a handoff by the user and automatic handoff both make a grant. */
const denialOf = async (home: string, root: string): Promise<string> =>
  join(grantsFolder(home), `${repoKey(await commonGitDir(root))}.denied`);

export const isDenied = async (home: string, root: string): Promise<boolean> => exists(await denialOf(home, root));

export async function setDenied(home: string, root: string, isOn: boolean): Promise<void> {
  const file = await denialOf(home, root);
  await (isOn ? writePrivateFile(file, '') : rm(file, { force: true }));
}
