import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resolveTerms } from '../../electron/engine/handoff/repo-terms';
import { planPush } from '../../electron/engine/pushing/plan-push';
import { cleanToken, removeForgeToken } from '../../electron/engine/setup/forge-tokens';
import { cleanForgeUrl, parseRemote, repoOn } from '../../electron/forges/address';
import { listForgeTokens, storeForgeToken } from '../../electron/store/forge-tokens';
import { forgeTokenFor, keysFile } from '../../electron/store/keys';
import { LidhopError } from '../../shared/model/errors';
import { mayPushBranch } from '../../shared/model/push';
import { DEFAULT_TERMS, parseTerms } from '../../shared/model/terms';
import { narrowerOf } from '../../shared/rules/agent-grant';
import { folderWith } from './support/folder.mjs';

const FORGE = 'https://forge.test';
const AGENT = ['agent/*'];
const UNCHECKED = { status: 'unchecked', problem: null };

test.each([
  ['agent/*', 'agent/a/b', true],
  ['refs/heads/agent/**', 'agent/a', true],
  ['fix-*-v*', 'fix-login-v2', true],
  ['a*a', 'a', false],
  ['agent/*', 'agent', false],
  ['agent/*', 'Agent/a', false],
  ['a.c', 'abc', false],
  ['*', 'refs/tags/v1', false],
  ['*', 'HEAD', false],
  ['none', 'none', false],
])('--push %s and the branch %s: %s', (pattern, branch, isAllowed) => {
  expect(mayPushBranch({ branches: parseTerms({ push: [pattern] }).push }, branch)).toBe(isAllowed);
});

test.each(['', 'agent/', 'a b', '+agent/*', 'HEAD:main', 'refs/tags/*', 'agent/[ab]', 'a/*,b/*'])(
  '"%s" is no pattern',
  (pattern) => {
    expect(() => parseTerms({ push: [pattern] })).toThrow('is not a pattern of branches');
  },
);

test.each([
  ['git@forge.test:me/shop.git', FORGE, 'me/shop'],
  ['forge.test:/me/shop', FORGE, 'me/shop'],
  ['ssh://git@Forge.test:2222/team/web/shop.git/', `${FORGE}:8443`, 'team/web/shop'],
  ['ssh://git@ssh.github.com:443/me/shop.git', 'https://github.com', 'me/shop'],
  ['https://me:secret@forge.test/git/me/shop', `${FORGE}/git`, 'me/shop'],
  ['git@forge.test:me/shop.git', `${FORGE}/git`, 'me/shop'],
  ['https://forge.test/me/shop', `${FORGE}/git`, undefined],
  ['https://forge.test:8443/me/shop', FORGE, undefined],
  ['https://forge.test@other.test/me/shop', FORGE, undefined],
  ['git@forge.test.other.test:me/shop', FORGE, undefined],
  ['git@forge.test:me/../api', FORGE, undefined],
])('the remote %s on %s is %s', (url, baseUrl, repo) => {
  expect(repoOn(baseUrl, parseRemote(url))).toBe(repo);
});

test.each(['/srv/shop.git', '../shop', 'C:\\shop', 'file:///srv/shop', 'ext::sh -c x', '-oProxyCommand=x:y'])(
  '%s is on no forge',
  (url) => {
    expect(parseRemote(url)).toBeUndefined();
  },
);

test('a forge’s URL and token are taken as people paste them', () => {
  for (const typed of ['github.com', ' https://api.github.com/ ', 'https://GitHub.com/me/shop'])
    expect(cleanForgeUrl(typed)).toBe('https://github.com');
  expect(cleanForgeUrl(`${FORGE}/gitlab/api/v4/`)).toBe(`${FORGE}/gitlab`);
  for (const typed of ['ghp_dummy', 'git@github.com:me/shop.git', 'https://me:ghp_dummy@forge.test'])
    expect(() => cleanForgeUrl(typed)).toThrow('must be a plain http');
  expect(cleanToken('\ufeff export GH_TOKEN="ghp_dummy" \r\n')).toBe('ghp_dummy');
  for (const pasted of ['', 'sk-ant-dummy', '-----BEGIN OPENSSH PRIVATE KEY-----'])
    expect(() => cleanToken(pasted)).toThrow();
});

test('tokens stay out of the file that an earlier release reads, and out of a VM', async () => {
  const home = folderWith();
  for (const baseUrl of [FORGE, 'https://github.com'])
    await storeForgeToken(home, { baseUrl, key: baseUrl }, UNCHECKED);
  expect(existsSync(keysFile(home))).toBe(false);
  const push = { baseUrl: FORGE };
  expect(await forgeTokenFor(home, { push, isolation: 'bubblewrap' })).toEqual({ baseUrl: FORGE, key: FORGE });
  expect(await forgeTokenFor(home, { push, isolation: 'vm' })).toBeUndefined();
  await expect(removeForgeToken(home)).rejects.toThrow('Tokens are saved for');
  await removeForgeToken(home, 'github.com');
  expect(await listForgeTokens(home)).toMatchObject([{ baseUrl: FORGE }]);
});

test('neither a repo’s file nor one handoff’s flag lets an agent push later', async () => {
  const root = folderWith({ '.lidhop.json': '{ "push": ["*"] }' });
  const earlierRelease = { ...DEFAULT_TERMS, push: undefined };
  for (const defaults of [DEFAULT_TERMS, earlierRelease]) {
    const { terms, warnings } = await resolveTerms(root, defaults, { terms: {} });
    expect([terms.push ?? [], warnings]).toEqual([[], [expect.stringContaining('pushing * to its origin')]]);
  }
  expect((await resolveTerms(root, DEFAULT_TERMS, { terms: {}, trustRepo: async () => true })).terms.push).toEqual([
    '*',
  ]);
  const withPush = { ...DEFAULT_TERMS, push: AGENT };
  expect(narrowerOf(withPush, DEFAULT_TERMS).push).toEqual([]);
  expect(narrowerOf(earlierRelease, withPush).push).toEqual([]);
  expect(narrowerOf({ ...withPush, pushRepo: 'shown' }, withPush)).toMatchObject({ push: AGENT, pushRepo: 'shown' });
});

async function planner(files) {
  const [home, root] = [folderWith(), folderWith(files)];
  const git = (...args) => execFileSync('git', args, { cwd: root, stdio: 'pipe' });
  git('init');
  git('remote', 'add', 'origin', 'https://me:secret@forge.test/me/shop');
  await storeForgeToken(home, { baseUrl: FORGE, key: 'dummy' }, UNCHECKED);
  async function plan({ defaults = {}, flags = {}, isolation = 'bubblewrap', failure }) {
    const engine = {
      home,
      hosts: { to: () => async () => (failure ? Promise.reject(new LidhopError(failure, 'No.')) : null) },
    };
    const { terms } = await resolveTerms(root, { ...DEFAULT_TERMS, ...defaults }, { terms: flags });
    const preview = { warnings: [], push: null };
    const subject = { info: { root }, terms, request: { terms: flags } };
    return { ...(await planPush(engine, subject, { name: 'box', isolation }, preview)), preview };
  }
  return { home, root, git, plan };
}

const GOES_WITHOUT = {
  terms: { push: [] },
  preview: { push: null, warnings: [expect.stringContaining('can’t push')] },
};

test('a default that does not apply is dropped with a warning, where a flag fails', async () => {
  const { git, plan } = await planner();
  const push = { push: AGENT };
  expect(await plan({ defaults: push, flags: { push: [] } })).not.toHaveProperty('access');
  expect(await plan({ defaults: push, isolation: 'vm' })).toMatchObject(GOES_WITHOUT);
  await expect(plan({ flags: push, isolation: 'vm' })).rejects.toThrow('could read the forge’s token');
  git('remote', 'set-url', '--push', 'origin', 'no_push');
  expect(await plan({ defaults: push })).toMatchObject(GOES_WITHOUT);
  await expect(plan({ flags: push })).rejects.toThrow('but pushed to no_push');
});

test('a consent holds for the repo that it showed, through an outage of the forge', async () => {
  const { home, root, git, plan } = await planner({ '.gitattributes': '\ufeff*.psd filter=lfs -text\r\n' });
  const { access, terms: agreed, preview } = await plan({ flags: { push: AGENT } });
  expect(JSON.stringify([access, preview])).not.toMatch(/secret|dummy/);
  expect(preview).toEqual({
    push: { repo: `${FORGE}/me/shop`, branches: AGENT },
    warnings: [expect.stringContaining('Git LFS')],
  });

  await expect(plan({ flags: { push: AGENT }, failure: 'forge_unreachable' })).rejects.toThrow('No.');
  expect((await plan({ flags: agreed, failure: 'forge_unreachable' })).access).toEqual(access);
  await expect(plan({ flags: agreed, failure: 'key_rejected' })).rejects.toThrow('No.');
  expect(await listForgeTokens(home)).toMatchObject([{ status: 'refused' }]);

  git('remote', 'set-url', 'origin', `${FORGE}/me/payroll`);
  writeFileSync(join(root, '.lidhop.json'), JSON.stringify({ push: AGENT }));
  await expect(plan({ flags: agreed })).rejects.toThrow('the origin is now');
  expect(await plan({ defaults: agreed })).toMatchObject(GOES_WITHOUT);
  expect((await plan({ defaults: agreed, flags: { push: AGENT } })).access.repo).toBe('me/payroll');
});
