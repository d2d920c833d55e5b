// The .env files that were found in a repo's history, and the tips that it was searched from.
import { join } from 'node:path';
import * as z from 'zod';
import { oidSchema } from '../../shared/model/manifest';
import { repoKey } from './repos';
import { StoredFormat } from './stored-file';

const searchSchema = z.object({ path: z.string(), tips: z.array(oidSchema), files: z.array(z.string()) });
type EnvSearch = z.infer<typeof searchSchema>;
const format = new StoredFormat(z.object({ searches: z.array(searchSchema) }));

const fileOf = (home: string, root: string): string => join(home, 'env-searches', `${repoKey(root)}.json`);

/** One for the repo, and one for each repo inside it. */
export const readEnvSearches = async (home: string, root: string): Promise<EnvSearch[] | undefined> =>
  (await format.read(fileOf(home, root)))?.searches;

export const saveEnvSearches = (home: string, root: string, searches: EnvSearch[]): Promise<void> =>
  format.write(fileOf(home, root), { searches });
