// GitHub and GitLab are doubles here, written from their documentation. tests/e2e/pushing has the real Gitea.
import { expect, test } from 'vitest';
import { openPullRequest } from '../../electron/forges/api-calls';
import { connectToForge } from '../../electron/forges/connection';
import { parseFlags } from '../../electron/remote/keeper/pull-request-command';
import { collect } from '../../electron/system/byte-reader';

const WANTED = { head: 'agent/fix', title: 'Fix', body: 'Why.\r\n/merge\n /approve', isDraft: true };

const GITHUB = {
  repo: 'me/shop',
  repoPath: 'repos/me/shop',
  list: 'pulls?state=open&head=me%3Aagent%2Ffix',
  entry: (fromRepo, url) => ({
    html_url: url,
    head: { ref: 'agent/fix', repo: { id: fromRepo } },
    base: { repo: { id: 1 } },
  }),
  posted: { head: 'agent/fix', base: 'trunk', title: 'Fix', body: WANTED.body, draft: true },
};
const GITLAB = {
  repo: 'team/web/shop',
  repoPath: 'projects/team%2Fweb%2Fshop',
  list: 'merge_requests?state=opened&source_branch=agent%2Ffix',
  entry: (fromRepo, url) => ({
    web_url: url,
    source_branch: 'agent/fix',
    source_project_id: fromRepo,
    target_project_id: 1,
  }),
  posted: {
    source_branch: 'agent/fix',
    target_branch: 'trunk',
    title: 'Draft: Fix',
    description: 'Why.\n\\/merge\n \\/approve',
  },
};

function repoOnDouble(baseUrl, apiUrl, { repo, repoPath, list, entry }) {
  const posts = [];
  const open = [entry(2, 'https://a.test/from-a-fork')];
  const repoUrl = `${apiUrl}/${repoPath}`;
  async function send({ url, body }) {
    if (body && url === `${repoUrl}/${list.replace(/\?.*/, '')}`) {
      posts.push(JSON.parse(await collect(body)));
      open.push(entry(1, 'https://a.test/1'));
      return { status: 201, text: JSON.stringify(open.at(-1)) };
    }
    const pages = { [`${repoUrl}/${list}&page=1`]: open, [`${repoUrl}/${list}&page=2`]: [] };
    const value = { [`${apiUrl}/user`]: { id: 7 }, [repoUrl]: { default_branch: 'trunk' }, ...pages }[url];
    return value ? { status: 200, text: JSON.stringify(value) } : { status: 404, text: '<html>' };
  }
  const forge = { baseUrl, send, readText: async ({ text }) => text };
  return { forge, path: repo, currentRefs: async (names) => new Map([[names[0], 'a']]), posts };
}

test.each([
  ['https://github.com', 'https://api.github.com', GITHUB],
  ['https://acme.ghe.com', 'https://api.acme.ghe.com', GITHUB],
  ['https://github.acme.test', 'https://github.acme.test/api/v3', GITHUB],
  ['https://gitlab.com', 'https://gitlab.com/api/v4', GITLAB],
  ['https://acme.test/gitlab', 'https://acme.test/gitlab/api/v4', GITLAB],
])('a double of %s gets one pull request, however often it is asked for', async (baseUrl, apiUrl, dialect) => {
  const repo = repoOnDouble(baseUrl, apiUrl, dialect);
  const ask = () => openPullRequest(repo, ['agent/*'], WANTED);
  expect([await ask(), await ask()]).toEqual(['https://a.test/1', 'https://a.test/1']);
  expect(repo.posts).toEqual([dialect.posted]);
});

test.each([{ head: 'main' }, { head: 'agent/x:main' }, { base: 'other:main' }])('%j opens nothing', async (change) => {
  const repo = repoOnDouble('https://github.com', 'https://api.github.com', GITHUB);
  await expect(openPullRequest(repo, ['agent/*'], { ...WANTED, ...change })).rejects.toMatchObject({
    code: 'push_refused',
  });
  expect(repo.posts).toEqual([]);
});

test.each([
  'https://forge.test.other.test/',
  'https://forge.test:8443/',
  'http://forge.test/',
  'https://api.forge.test/',
])('the token for https://forge.test is not sent to %s', async (url) => {
  const forge = connectToForge({ baseUrl: 'https://forge.test', key: 'dummy' });
  await expect(forge.send({ url, protocol: 'api' })).rejects.toThrow('may not be sent');
});

test('the flags of gh and glab mean what they mean there', () => {
  expect(parseFlags('gh', ['-t', 'T', '-b', '- one', '-B', 'dev', '-d', '--fill'])).toEqual({
    title: 'T',
    body: '- one',
    base: 'dev',
    isDraft: true,
  });
  expect(parseFlags('glab', ['--title=T', '-d', 'Text', '-b', 'dev', '-y'])).toEqual({
    title: 'T',
    body: 'Text',
    base: 'dev',
    isDraft: false,
  });
  expect(() => parseFlags('gh', ['--reviewer', 'sam'])).toThrow('Leave out the flag "reviewer"');
  expect(() => parseFlags('gh', ['--title'])).toThrow('A value is missing');
});
