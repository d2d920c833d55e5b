// How the forges' APIs differ. Gitea's is tested against Gitea. GitHub's and GitLab's follow their documentation.
import type { PullRequest } from '../../shared/model/push';
import { numberAt, textAt } from '../system/json-rows';
import { apiOriginOf, isGitHubCloud } from './address';

export interface ForgeApi {
  title: string;
  root(baseUrl: string): string;
  repoPath(repo: string): string;
  /** Under the repo's path. */
  pullsPath: string;
  /** The query for the open pull requests, among which are those from `head`. */
  openQuery(repo: string, head: string): Record<string, string>;
  /** Whether an entry of that list comes from this branch of the repo itself, and not of a fork. */
  isFrom(entry: unknown, head: string): boolean;
  creation(pullRequest: Required<PullRequest>): object;
  urlField: string;
}

const PULLS = {
  repoPath: (repo: string): string => `repos/${repo}`,
  pullsPath: 'pulls',
  isFrom: (entry: unknown, head: string): boolean =>
    textAt(entry, 'head', 'ref') === head &&
    numberAt(entry, 'head', 'repo', 'id') === numberAt(entry, 'base', 'repo', 'id'),
  urlField: 'html_url',
};

const GITHUB: ForgeApi = {
  ...PULLS,
  title: 'GitHub',
  root: (baseUrl) => (isGitHubCloud(baseUrl) ? apiOriginOf(baseUrl) : `${baseUrl}/api/v3`),
  openQuery: (repo, head) => ({ state: 'open', head: `${repo.replace(/\/.*/, '')}:${head}` }),
  creation: ({ head, base, title, body, isDraft }) => ({ head, base, title, body, draft: isDraft }),
};

const GITEA: ForgeApi = {
  ...PULLS,
  title: 'Gitea or Forgejo',
  root: (baseUrl) => `${baseUrl}/api/v1`,
  openQuery: () => ({ state: 'open', limit: '50' }),
  creation: ({ head, base, title, body, isDraft }) => ({ head, base, title: isDraft ? `WIP: ${title}` : title, body }),
};

/** GitLab runs a line such as `/merge` in a description as a command of the token's owner. */
const withoutQuickActions = (text: string): string =>
  text.replaceAll('\r', '').replace(/^([^\S\n]*)\/(?=\w)/gm, '$1\\/');

const GITLAB: ForgeApi = {
  title: 'GitLab',
  root: (baseUrl) => `${baseUrl}/api/v4`,
  repoPath: (repo) => `projects/${encodeURIComponent(repo)}`,
  pullsPath: 'merge_requests',
  openQuery: (_repo, head) => ({ state: 'opened', source_branch: head }),
  isFrom: (entry, head) =>
    textAt(entry, 'source_branch') === head &&
    numberAt(entry, 'source_project_id') === numberAt(entry, 'target_project_id'),
  creation: ({ head, base, title, body, isDraft }) => ({
    source_branch: head,
    target_branch: base,
    title: isDraft ? `Draft: ${title}` : title,
    description: withoutQuickActions(body),
  }),
  urlField: 'web_url',
};

/** The APIs that a forge at this address may have. */
export function possibleApis(baseUrl: string): ForgeApi[] {
  if (isGitHubCloud(baseUrl)) return [GITHUB];
  return baseUrl === 'https://gitlab.com' ? [GITLAB] : [GITEA, GITLAB, GITHUB];
}
