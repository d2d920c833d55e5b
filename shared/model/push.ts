import * as z from 'zod';
import { LidhopError } from './errors';

/** What a sandbox may do at the repo's origin. The laptop decides it, and nothing in the sandbox changes it. */
export const pushAccessSchema = z.object({
  /** The forge, as its token was saved. */
  baseUrl: z.string(),
  /** The repo's path on the forge, such as `me/shop`. */
  repo: z.string(),
  /** Patterns of the branches that may be pushed. */
  branches: z.array(z.string()),
  /** How the repo's own settings spell the origin, which git in the sandbox sends to Lidhop instead. */
  remoteUrls: z.array(z.string()),
});
export type PushAccess = z.infer<typeof pushAccessSchema>;

/** The latest of what a sandbox has pushed, and of what Lidhop or the forge refused. */
export const pushRecordSchema = z.object({
  pushed: z.array(z.object({ branch: z.string(), commit: z.string(), at: z.number() })),
  pullRequests: z.array(z.object({ branch: z.string(), url: z.string(), at: z.number() })),
  refused: z.array(z.object({ what: z.string(), reason: z.string(), at: z.number() })),
});
export type PushRecord = z.infer<typeof pushRecordSchema>;
export const NOTHING_PUSHED: PushRecord = { pushed: [], pullRequests: [], refused: [] };

export const pullRequestSchema = z.object({
  head: z.string(),
  /** Left out, it is the repo's default branch. */
  base: z.string().optional(),
  title: z.string().min(1).max(255),
  body: z.string().max(60_000),
  isDraft: z.boolean(),
});
export type PullRequest = z.infer<typeof pullRequestSchema>;

/** The command that opens a pull request from a sandbox, and the path that it posts a `PullRequest` to. */
export const PULL_REQUEST_COMMAND = 'lidhop-pr';
export const PULL_REQUEST_PATH = '/pull-request';

export const BRANCH_PREFIX = 'refs/heads/';
const LONGEST_BRANCH = 250;
// eslint-disable-next-line no-control-regex -- git forbids these characters in a name
const FORBIDDEN_IN_BRANCH = /[\x00-\x20\x7f~^:?*[\\\ufffd]|\.\.|@\{|^-|\.$|^(?:@|HEAD)$|^refs\//;

/** By git's rules for a ref's name, less the names that a forge could take for another ref. */
export const isBranchName = (name: string): boolean =>
  name.length <= LONGEST_BRANCH &&
  !FORBIDDEN_IN_BRANCH.test(name) &&
  name.split('/').every((part) => part !== '' && !part.startsWith('.') && !part.endsWith('.lock'));

const normalPattern = (text: string): string =>
  text
    .trim()
    .replace(/^refs\/heads\//, '')
    .replace(/\*+/g, '*');

/** git allows a leading plus and commas in a name, but here they would be a forced refspec or a list. */
export const isPushPattern = (text: string): boolean =>
  isBranchName(normalPattern(text).replaceAll('*', 'x')) && !/^\s*\+|,/.test(text);

export function parsePushPattern(text: string): string {
  if (isPushPattern(text)) return normalPattern(text);
  const hint = "Give a branch’s name, with * for any text, as in --push 'agent/*'. Repeat the flag for more.";
  throw new LidhopError('usage', `"${text}" is not a pattern of branches.`, hint);
}

/** The patterns as they are given. "none" stands for no pattern, so that a flag can turn a default off. */
export const parsePushPatterns = (texts: readonly string[]): string[] =>
  [...new Set(texts.map(parsePushPattern))].filter((pattern) => pattern !== 'none');

/** As in a refspec, `*` stands for any text, slashes included. */
function matches(pattern: string, branch: string): boolean {
  const [first = '', ...others] = pattern.split('*');
  const last = others.pop();
  if (last === undefined) return branch === first;
  let position = first.length;
  for (const piece of others) {
    const found = branch.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return branch.startsWith(first) && branch.slice(position).endsWith(last);
}

export const mayPushBranch = ({ branches }: Pick<PushAccess, 'branches'>, branch: string): boolean =>
  isBranchName(branch) && branches.some((pattern) => matches(pattern, branch));

export const repoUrlOf = ({ baseUrl, repo }: Pick<PushAccess, 'baseUrl' | 'repo'>): string => `${baseUrl}/${repo}`;
