import { join } from 'node:path';
import * as z from 'zod';
import { type Price, priceSchema } from '../../shared/model/cost';
import type { Limits } from '../../shared/model/spec';
import {
  DEFAULT_TERMS,
  layerTerms,
  likeFlag,
  type Terms,
  termsFileShape,
  type TypedTerms,
} from '../../shared/model/terms';
import { DEFAULT_LEASE_MS, parseLease } from '../../shared/rules/claim';
import { MEGABYTE, parseBudget } from '../../shared/text/quantities';
import { JsonFile } from '../system/json-edit';
import { readUserFile } from './user-file';

const SETTINGS_VERSION = 1;
const REPO_FILE_VERSION = 1;

const header = (version: number) => ({ $schema: z.string().optional(), version: z.literal(version).optional() });

const amount = z.preprocess(
  (value) => (typeof value === 'string' && /^ *\d+ *$/.test(value) ? Number(value) : value),
  z.number().positive(),
);

const settingsSchema = z.strictObject({
  ...header(SETTINGS_VERSION),
  defaults: z.strictObject(termsFileShape).default({}),
  limits: z
    .strictObject({
      megabytes: amount.default(2048),
      files: amount.default(500_000),
      untrackedFileMegabytes: amount.default(100),
    })
    .prefault({}),
  prices: z.record(z.string(), priceSchema).default({}),
  dailyBudget: likeFlag(parseBudget).default(25),
  lease: likeFlag(parseLease).default(DEFAULT_LEASE_MS),
});

const repoFileSchema = z.strictObject({
  ...header(REPO_FILE_VERSION),
  ...termsFileShape,
  setup: z.union([z.string(), z.literal(false)], 'expected a command, or false.').optional(),
});

export interface Settings {
  terms: Terms;
  limits: Limits;
  untrackedFileBytes: number;
  prices: Record<string, Price>;
  /** Automatic handoffs stop arming once they have spent this much in a day. */
  dailyBudget: number | null;
  leaseMs: number;
}

export const settingsFile = (home: string): string => join(home, 'settings.json');

export async function readSettings(home: string): Promise<Settings> {
  const { defaults, limits, prices, dailyBudget, lease } = await readUserFile(
    settingsFile(home),
    settingsSchema,
    SETTINGS_VERSION,
  );
  return {
    terms: layerTerms(DEFAULT_TERMS, defaults),
    limits: { bytes: limits.megabytes * MEGABYTE, files: limits.files },
    untrackedFileBytes: limits.untrackedFileMegabytes * MEGABYTE,
    prices,
    dailyBudget,
    leaseMs: lease,
  };
}

/** Changes only what is given. Whatever else the user has written in the file stays. */
export async function changeSettings(
  home: string,
  { defaults, ...others }: { defaults: TypedTerms; dailyBudget?: string; lease?: string },
): Promise<void> {
  const file = await JsonFile.open(settingsFile(home));
  file.set(['version'], SETTINGS_VERSION);
  for (const [name, value] of Object.entries(defaults)) file.set(['defaults', name], value);
  for (const [name, value] of Object.entries(others)) if (value !== undefined) file.set([name], value);
  await file.save();
}

export const REPO_FILE = '.lidhop.json';

export function readRepoFile(root: string): Promise<z.infer<typeof repoFileSchema>> {
  return readUserFile(join(root, REPO_FILE), repoFileSchema, REPO_FILE_VERSION);
}
