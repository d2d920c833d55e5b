import * as z from 'zod';
import { formatDuration, formatUsd, HOUR, MINUTE, parseBudget, parseDuration } from '../text/quantities';
import { isAgentVariable } from './agents';
import { LidhopError, messageOf } from './errors';
import { NETWORK_MODES, normalPolicy } from './network-policy';
import { AUTH_MODES, type AuthMode, authSchema } from './payment';
import { parsePushPattern, parsePushPatterns } from './push';
import { DEFAULT_PATIENCE_MS, SIZE_NAMES, type SizeName } from './spec';

/** A handoff's limits, network policy, the extra files and variables that it takes along, and what it may push. */
export const termsSchema = z.object({
  size: z.enum(SIZE_NAMES),
  deadline: z.number(),
  idle: z.number(),
  /** How long a choice waits for the user. Read it with `patienceOf`: terms that an earlier release stored have none. */
  patience: z.number().nullable().optional(),
  /** Null is no budget. */
  budget: z.number().nullable(),
  network: z.enum(NETWORK_MODES),
  allow: z.array(z.string()),
  includeEnv: z.boolean(),
  include: z.array(z.string()),
  env: z.array(z.string()),
  /** Patterns of the branches that may be pushed. Terms that an earlier release stored have none. */
  push: z.array(z.string()).optional(),
  /** The repo that the user was shown for `push`. Terms that are kept for later hold for no other. */
  pushRepo: z.string().optional(),
  /** Left out of a request, it is the host's default. Left out of terms that an earlier release stored, it is "key". */
  auth: authSchema.optional(),
});
export type Terms = z.infer<typeof termsSchema>;

/** Terms as a user types them, in flags or in a form. */
export const typedTermsSchema = termsSchema
  .omit({ pushRepo: true })
  .extend({
    size: z.string(),
    deadline: z.string(),
    idle: z.string(),
    patience: z.string(),
    budget: z.string(),
    network: z.string(),
    auth: z.string(),
  })
  .partial();
export type TypedTerms = z.infer<typeof typedTermsSchema>;

/** When a standby takes over: also when the laptop is not heard from, or only when it says that it sleeps. */
export const TAKEOVERS = ['silence', 'sleep'] as const;

export const DEFAULT_TERMS: Terms = {
  size: 'small',
  deadline: HOUR,
  idle: 5 * MINUTE,
  patience: DEFAULT_PATIENCE_MS,
  budget: 10,
  network: 'open',
  allow: [],
  includeEnv: false,
  include: [],
  env: [],
  push: [],
  auth: undefined,
};

/** Null is for ever. */
export const patienceOf = ({ patience = DEFAULT_PATIENCE_MS }: Pick<Terms, 'patience'>): number | null => patience;

/** Terms that the user agreed to earlier. They never come to be paid otherwise because a host's default has changed. */
export const asAgreed = (terms: Terms): Terms => ({ ...terms, auth: terms.auth ?? 'key' });

/** Lidhop sets these in a sandbox itself. Each agent reserves some more. */
const RESERVED_VARIABLES = /^(?:HOME|PATH|(?:HTTPS?|NO)_PROXY)$/i;

export function parseVariableName(text: string): string {
  // The text is not repeated: NAME=VALUE would put the value in the message.
  if (!/^[A-Za-z_]\w*$/.test(text))
    throw new LidhopError(
      'usage',
      'That is not the name of a variable.',
      'Give the name alone; its value is taken from your environment.',
    );
  if (RESERVED_VARIABLES.test(text) || isAgentVariable(text))
    throw new LidhopError(
      'usage',
      `${text} can’t be passed in: Lidhop sets it.`,
      'Model keys go in with `lidhop key set`.',
    );
  return text;
}

export function parseChoice<T extends string>(choices: readonly T[], what: string, text: string): T {
  const choice = choices.find((name) => name === text.trim().toLowerCase());
  if (!choice) throw new LidhopError('usage', `"${text}" is not a ${what}.`, `Choose one of: ${choices.join(', ')}.`);
  return choice;
}

function parsePatience(text: string): number | null {
  if (text.trim().toLowerCase() === 'forever') return null;
  try {
    return parseDuration(text);
  } catch (error) {
    throw new LidhopError('usage', messageOf(error), 'Write it like 45s, 15m or 1h30m, or give "forever".');
  }
}

export const TERM_PARSERS = {
  size: (text: string): SizeName => parseChoice(SIZE_NAMES, 'size', text),
  deadline: parseDuration,
  idle: parseDuration,
  patience: parsePatience,
  budget: parseBudget,
  network: (text: string): Terms['network'] => parseChoice(NETWORK_MODES, 'network policy', text),
  allow: (text: string): string => normalPolicy({ mode: 'open', allow: [text] }).allow.join(),
  env: parseVariableName,
  auth: (text: string): AuthMode => parseChoice(AUTH_MODES, 'way to pay', text),
};

export function parseTerms(typed: TypedTerms): Partial<Terms> {
  const ifGiven = <T>(text: string | undefined, parse: (text: string) => T): T | undefined =>
    text === undefined ? undefined : parse(text);
  return {
    size: ifGiven(typed.size, TERM_PARSERS.size),
    deadline: ifGiven(typed.deadline, TERM_PARSERS.deadline),
    idle: ifGiven(typed.idle, TERM_PARSERS.idle),
    patience: ifGiven(typed.patience, TERM_PARSERS.patience),
    budget: ifGiven(typed.budget, TERM_PARSERS.budget),
    network: ifGiven(typed.network, TERM_PARSERS.network),
    auth: ifGiven(typed.auth, TERM_PARSERS.auth),
    allow: typed.allow?.map(TERM_PARSERS.allow),
    env: typed.env?.map(TERM_PARSERS.env),
    includeEnv: typed.includeEnv,
    include: typed.include,
    push: typed.push && parsePushPatterns(typed.push),
  };
}

/** A schema that parses a setting in a file exactly as its flag is parsed. */
export function likeFlag<T>(parse: (text: string) => T): z.ZodType<T> {
  return z.union([z.string(), z.number()], 'expected text or a number.').transform((value, context) => {
    try {
      return parse(String(value));
    } catch (error) {
      context.addIssue(error instanceof LidhopError ? `${error.message} ${error.hint}` : String(error));
      return z.NEVER;
    }
  });
}

export const termsFileShape = {
  size: likeFlag(TERM_PARSERS.size).optional(),
  deadline: likeFlag(TERM_PARSERS.deadline).optional(),
  idle: likeFlag(TERM_PARSERS.idle).optional(),
  patience: likeFlag(TERM_PARSERS.patience).optional(),
  budget: likeFlag(TERM_PARSERS.budget).optional(),
  network: likeFlag(TERM_PARSERS.network).optional(),
  allow: z.array(likeFlag(TERM_PARSERS.allow)).optional(),
  includeEnv: z.boolean().optional(),
  include: z.array(z.string()).optional(),
  env: z.array(likeFlag(TERM_PARSERS.env)).optional(),
  push: z.array(likeFlag(parsePushPattern)).transform(parsePushPatterns).optional(),
};

/** Later layers win, and their lists add up, except that of the branches to push. */
export function layerTerms(base: Terms, ...layers: Partial<Terms>[]): Terms {
  return layers.reduce<Terms>((terms, layer) => {
    const given = Object.fromEntries(
      Object.entries<unknown>(layer).filter(([name, value]) => name in DEFAULT_TERMS && value !== undefined),
    );
    const joined = (name: 'allow' | 'include' | 'env'): string[] => [
      ...new Set([...terms[name], ...(layer[name] ?? [])]),
    ];
    const allow = layer.network === 'none' ? (layer.allow ?? []) : joined('allow');
    const pushRepo = layer.pushRepo ?? terms.pushRepo;
    return { ...terms, ...given, allow, include: joined('include'), env: joined('env'), pushRepo };
  }, base);
}

/** Splits a repo's own settings into those that ask for no more than the user allows anyway, and the rest, in words. */
export function splitRepoTerms(repo: Partial<Terms>, user: Terms): { harmless: Partial<Terms>; wider: string[] } {
  const { size, deadline, idle, patience, budget, network, includeEnv } = repo;
  const added = (name: 'allow' | 'include' | 'env' | 'push'): string =>
    (repo[name] ?? []).filter((item) => !user[name]?.includes(item)).join(', ');
  const widenings: Record<keyof TypedTerms, string | false | undefined> = {
    size: size && SIZE_NAMES.indexOf(size) > SIZE_NAMES.indexOf(user.size) && `the size ${size}`,
    deadline: deadline !== undefined && deadline > user.deadline && `a deadline of ${formatDuration(deadline)}`,
    idle: idle !== undefined && idle > user.idle && `an idle time of ${formatDuration(idle)}`,
    // With less patience, the agent decides more without the user.
    patience:
      typeof patience === 'number' &&
      patience < (patienceOf(user) ?? Infinity) &&
      `the agent to decide a choice itself after ${formatDuration(patience)}`,
    budget:
      budget !== undefined &&
      (budget ?? Infinity) > (user.budget ?? Infinity) &&
      (budget === null ? 'no budget' : `a budget of ${formatUsd(budget)}`),
    network:
      network && NETWORK_MODES.indexOf(network) < NETWORK_MODES.indexOf(user.network) && `the network "${network}"`,
    allow: added('allow') && `access to ${added('allow')}`,
    includeEnv: includeEnv && !user.includeEnv && 'your .env files',
    include: added('include') && `the files ${added('include')}`,
    env: added('env') && `the variables ${added('env')}`,
    // A repo's file can't name it.
    auth: false,
    push: added('push') && `pushing ${added('push')} to its origin`,
  };
  return {
    harmless: Object.fromEntries(Object.entries(repo).filter(([name]) => !widenings[name as keyof TypedTerms])),
    wider: Object.values(widenings).filter((text) => typeof text === 'string' && text !== '') as string[],
  };
}
