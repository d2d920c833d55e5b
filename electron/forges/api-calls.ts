import { LidhopError } from '../../shared/model/errors';
import { BRANCH_PREFIX, isBranchName, mayPushBranch, type PullRequest } from '../../shared/model/push';
import { clip, plainLine } from '../../shared/text/plain-text';
import { at, listAt, parseRow, textAt } from '../system/json-rows';
import { type ForgeApi, possibleApis } from './apis';
import type { Forge } from './connection';
import type { RemoteRepo } from './remote-repo';

const MOST_PAGES = 100;

/** `value` is undefined unless the answer is JSON. */
async function callApi(forge: Forge, url: string, posted?: object): Promise<{ status: number; value: unknown }> {
  const body = posted && Buffer.from(JSON.stringify(posted));
  const headers = {
    accept: 'application/json',
    ...(body && { 'content-type': 'application/json', 'content-length': body.length }),
  };
  const answer = await forge.send({ url, protocol: 'api', headers, body: body && [body] });
  return { status: answer.status, value: parseRow(`{"value":${await forge.readText(answer)}}`)?.value };
}

/** Finds which API the forge has by asking each who the token's owner is. A token that may not ask that gets a 403. */
export async function identifyForge(forge: Forge): Promise<ForgeApi | undefined> {
  for (const api of possibleApis(forge.baseUrl)) {
    const { status, value } = await callApi(forge, `${api.root(forge.baseUrl)}/user`);
    if (status === 429 || status >= 500)
      throw new LidhopError('forge_unreachable', `${forge.baseUrl} answered ${status}.`);
    if (value === undefined) continue;
    if (status === 200 || status === 403) return api;
    if (status === 401)
      throw new LidhopError('key_rejected', `${forge.baseUrl} rejected the token.`, 'Make a new one in its settings.');
  }
  return undefined;
}

async function requireAnswer(forge: Forge, url: string, posted?: object): Promise<unknown> {
  const { status, value } = await callApi(forge, url, posted);
  if (status >= 200 && status < 300) return value;
  const reasons = [
    at(value, 'message') ?? at(value, 'error'),
    ...listAt(value, 'errors').map((one) => at(one, 'message') ?? one),
  ];
  const said = reasons
    .flat()
    .flatMap((reason) => (reason ? [typeof reason === 'string' ? reason : JSON.stringify(reason)] : []));
  throw new LidhopError('push_refused', clip(plainLine([`the forge answered ${status}`, ...said].join(': ')), 500));
}

async function findOpen({ forge, path }: RemoteRepo, api: ForgeApi, pullsUrl: string, head: string): Promise<unknown> {
  for (let page = 1; page <= MOST_PAGES; page++) {
    const query = new URLSearchParams({ ...api.openQuery(path, head), page: String(page) });
    const entries = listAt(await requireAnswer(forge, `${pullsUrl}?${query.toString()}`));
    const found = entries.find((entry) => api.isFrom(entry, head));
    if (found || entries.length === 0) return found;
  }
  return undefined;
}

/** Returns the link of the branch's open pull request, and opens one if it has none. */
export async function openPullRequest(repo: RemoteRepo, branches: string[], wanted: PullRequest): Promise<string> {
  const refuse = (reason: string): never => {
    throw new LidhopError('push_refused', reason);
  };
  const { forge } = repo;
  const { head } = wanted;
  if (!mayPushBranch({ branches }, head))
    refuse(`a pull request must come from a branch that matches ${branches.join(', ')}`);
  if (wanted.base !== undefined && !isBranchName(wanted.base)) refuse('its base is not the name of a branch');
  if ((await repo.currentRefs([BRANCH_PREFIX + head])).size === 0) refuse(`push it first: git push -u origin ${head}`);
  const api = (await identifyForge(forge)) ?? refuse(`${forge.baseUrl} is not GitHub, GitLab, Gitea or Forgejo`);

  const repoUrl = `${api.root(forge.baseUrl)}/${api.repoPath(repo.path)}`;
  const pullsUrl = `${repoUrl}/${api.pullsPath}`;
  const create = async (): Promise<unknown> => {
    const base = wanted.base ?? textAt(await requireAnswer(forge, repoUrl), 'default_branch');
    return requireAnswer(
      forge,
      pullsUrl,
      api.creation({ ...wanted, base: base ?? refuse('name its base with --base') }),
    );
  };
  const pullRequest = (await findOpen(repo, api, pullsUrl, head)) ?? (await create());
  return textAt(pullRequest, api.urlField) ?? refuse('the forge gave no link to it');
}
