import { join } from 'node:path';
import * as z from 'zod';
import { type Price, priceSchema } from '../../../shared/cost';
import { MEGABYTE } from '../../../shared/quantities';
import type { Limits } from '../../../shared/spec';
import { DEFAULT_TERMS, layerTerms, type Terms, termsFileShape } from '../../../shared/terms';
import { STORE_VERSION } from './stored-file';
import { readUserFile } from './user-file';

const common = { $schema: z.string().optional(), version: z.literal(STORE_VERSION).optional() };

const amount = z.preprocess(
  (value) => (typeof value === 'string' && /^ *\d+ *$/.test(value) ? Number(value) : value),
  z.number().positive(),
);

const settingsSchema = z.strictObject({
  ...common,
  defaults: z.strictObject(termsFileShape).default({}),
  limits: z
    .strictObject({
      megabytes: amount.default(2048),
      files: amount.default(500_000),
      untrackedFileMegabytes: amount.default(100),
    })
    .prefault({}),
  prices: z.record(z.string(), priceSchema).default({}),
});

const repoFileSchema = z.strictObject({
  ...common,
  ...termsFileShape,
  setup: z.union([z.string(), z.literal(false)], 'expected a command, or false.').optional(),
});

export interface Settings {
  terms: Terms;
  limits: Limits;
  untrackedFileBytes: number;
  prices: Record<string, Price>;
}

export const settingsFile = (home: string): string => join(home, 'settings.json');

export async function readSettings(home: string): Promise<Settings> {
  const { defaults, limits, prices } = await readUserFile(settingsFile(home), settingsSchema);
  return {
    terms: layerTerms(DEFAULT_TERMS, defaults),
    limits: { bytes: limits.megabytes * MEGABYTE, files: limits.files },
    untrackedFileBytes: limits.untrackedFileMegabytes * MEGABYTE,
    prices,
  };
}

export const REPO_FILE = '.lidhop.json';

export function readRepoFile(root: string): Promise<z.infer<typeof repoFileSchema>> {
  return readUserFile(join(root, REPO_FILE), repoFileSchema);
}
