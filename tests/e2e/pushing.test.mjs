import { expect, test } from 'vitest';
import { startForge } from '../helpers/forge.mjs';
import { guardedScene } from '../helpers/guarded.mjs';
import { has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { audit, button, openApp } from '../helpers/window.mjs';
import { killGuard } from '../lab/host.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const thorough = test.runIf(IS_THOROUGH);
const PUSH = ['--push', 'agent/*'];
const commit = (name) => `echo ${name} > ${name}.txt && git add ${name}.txt && git commit -qm "Add ${name}"`;
const FIX_AND_PUSH = `git switch -qc agent/fix && ${commit('fix')} && git push -u origin HEAD`;

async function withForge(s, published) {
  const forge = await startForge(s);
  await forge.publish(published);
  await forge.saveToken();
  return { ...s, forge };
}

const holdsText = async (s, text, ...paths) => (await s.laptop.start('grep', ['-rlF', text, ...paths]).done).stdout;

thorough.each(['claude', 'codex'])(
  '%s pushes and opens a pull request, with no network and no token',
  async (agent) => {
    const s = await withForge(await scene());
    const config = read(s.repo, '.git/config');
    const preview = await s.lidhop(['run', agent, '--prompt', 'Go.', '--dry-run', ...PUSH]);
    expect(preview.stdout).toContain(`agent/* to ${s.forge.url}/me/shop`);

    const steps = [{ shell: `git fetch && ${FIX_AND_PUSH} && lidhop-pr --title Fix --body '- one'` }, { say: 'Done.' }];
    const { id } = await s.run(steps, [...PUSH, '--network', 'none'], agent);
    await s.untilDone(id);
    const url = `${s.forge.url}/me/shop/pulls/1`;
    expect(s.remoteRequests()[0].text).toMatch(/may push branches that match agent\/\*.*lidhop-pr/s);
    expect(s.remoteRequests().at(-1).text).toContain(url);
    expect(await s.forge.pullRequests()).toMatchObject([{ title: 'Fix', body: '- one', base: { ref: 'main' } }]);
    const { 'agent/fix': pushed } = await s.forge.refs();
    expect((await s.json(['status'])).push).toMatchObject({
      pushed: [{ branch: 'agent/fix', commit: pushed }],
      pullRequests: [{ url }],
    });
    expect((await s.lidhop(['status'])).stdout).toContain(url);
    expect((await s.lidhop(['logs'])).stdout).toContain(`Pushed agent/fix at ${pushed.slice(0, 8)}`);

    expect((await s.inSandbox('env; git config --list')).stdout).not.toContain(s.forge.token);
    await s.json(['back', '--yes']);
    expect(read(s.repo, '.git/config')).toBe(config);
    expect(await holdsText(s, s.forge.token, s.host.home, s.laptop.home)).toBe(
      `${s.laptop.dataFolder}/forge-tokens.json\n`,
    );
  },
);

thorough('all that was not allowed is refused, with a reason that git shows', async () => {
  const s = await withForge(await scene());
  await s.forge.publish({ name: 'payroll', origin: null });
  await s.forge.publish({ name: 'shop-docs', origin: null });
  await s.untilDone((await s.run([{ shell: FIX_AND_PUSH }, { say: 'Done.' }], PUSH)).id);
  const before = await s.forge.refs();
  const sibling = (name) => `"$(git remote get-url origin | sed s/shop/${name}/)"`;
  const BIG = 'head -c 3000000 /dev/urandom > big && git add big && git commit -qm Big';
  for (const [script, reason] of [
    ['git push origin HEAD:main', /remote rejected.*only branches that match agent\/\*/],
    ['git tag agent/v1 && git push origin agent/v1', /only branches that match/],
    ['git push origin HEAD:refs/for/main/topic', /only branches that match/],
    ['git push origin HEAD:agent/other HEAD:main', /another ref of this push was refused/],
    ['git push origin :agent/fix', /may not be deleted/],
    ['git push -f origin main:agent/fix', /force is not allowed/],
    ['git commit -q --amend -m Other && git push -f', /force is not allowed/],
    ['git push -o repo.private=false origin HEAD:agent/other', /push options are not allowed/],
    [`${BIG} && git push origin HEAD:main`, /only branches that match/],
    [`git ls-remote ${sibling('payroll')}`, /only http.*me\/shop can be fetched/],
    [`git push ${sibling('shop-docs')} HEAD:agent/fix`, /only http.*me\/shop can be fetched/],
    [`git ls-remote ${sibling('shop-docs')}`, /unable to access/],
    ['lidhop-pr --head main', /must come from a branch that matches/],
    ['lidhop-pr --head agent/unpushed', /push it first/],
    ['lidhop-pr --base nowhere', /the forge answered 4/],
    ['gh pr create --repo me/payroll', /Leave out the flag "repo"/],
    ['gh pr merge', /Only "gh pr create" works here/],
  ]) {
    const { code, stderr } = await s.inSandbox(script);
    expect([script, code === 0, stderr]).toEqual([script, false, expect.stringMatching(reason)]);
  }
  expect(await s.forge.refs()).toEqual(before);
  expect(
    s.forge.requests.filter(({ headers, path }) => headers['user-agent'] === 'git/lidhop' && /payroll|docs/.test(path)),
  ).toEqual([]);
  expect((await s.lidhop(['logs'])).stdout).toContain('Refused agent/fix: force is not allowed');
  expect((await s.lidhop(['status'])).stdout).toMatch(/refused +a pull request: push it first/);

  // A large push, then one whose commits the forge has already, a gzipped fetch, and the same pull request three ways.
  const allowed = await s.inSandbox(`set -e; git reset -q --hard origin/agent/fix; git push -q origin HEAD:agent/behind
    ${BIG}; ${commit('more')}; git push -q; git push -q origin HEAD:agent/behind
    git clone -q --depth 1 -b agent/fix "$(git config remote.origin.url)" /tmp/shallow
    (cd /tmp/shallow; git config user.name A; git config user.email a@example.test; ${commit('shallow')}; git push -q)
    git switch -qc local; for n in $(seq 60); do git commit -q --allow-empty -m $n; done; git -c protocol.version=0 fetch -q
    git switch -q agent/fix; git pull -q --ff-only
    gh pr create --fill; glab mr create -d Text --yes; lidhop-pr`);
  expect(allowed).toMatchObject({ code: 0, stdout: `${s.forge.url}/me/shop/pulls/1\n`.repeat(3) });
  expect(await s.forge.pullRequests()).toMatchObject([{ title: 'Add shallow' }]);
  expect(s.forge.requests.some(({ headers }) => headers['content-encoding'] === 'gzip')).toBe(true);
  expect(
    s.forge.requests.some(
      ({ headers }) => headers['user-agent'] === 'git/lidhop' && headers['git-protocol'] === 'version=2',
    ),
  ).toBe(true);
});

thorough('what would keep the agent from pushing is found while the local agent still runs', async () => {
  const s = await scene();
  const forge = await startForge(s);
  const running = await s.startWorking('claude', [{ say: 'Done.' }]);
  const failure = async (...flags) => {
    const error = await s.error(['handoff', '--yes', ...PUSH, ...flags]);
    expect(JSON.stringify(error)).not.toContain(forge.token);
    return `${error.code}: ${error.message} ${error.hint}`;
  };
  expect(await failure()).toMatch(/^push_unavailable: .*no remote named origin/);
  await forge.publish({ origin: `${forge.url}/me/shop` });
  expect(await failure()).toContain(`lidhop key set git --base-url ${forge.url}`);
  expect((await s.error(['key', 'set', 'git', '--base-url', forge.url], { input: 'f'.repeat(40) })).code).toBe(
    'key_rejected',
  );
  await forge.saveToken(await forge.newToken('read:repository'));
  expect(await failure()).toMatch(/^key_rejected: The token may not write/);
  await forge.saveToken(`export GITEA_TOKEN="${forge.token}"\r\n`);
  expect((await s.json(['key', 'ls'])).at(-1)).toMatchObject({ agent: 'git', baseUrl: forge.url, status: 'working' });

  forge.intercept = (request, response) =>
    request.url.startsWith('/me/') && response.writeHead(301, { location: `${forge.url}/elsewhere` }).end();
  expect(await failure()).toMatch(/follows no redirect/);
  expect(forge.requests.map(({ path }) => path)).not.toContain('/elsewhere');
  forge.intercept = (request, response) =>
    response.writeHead(401, { 'content-type': 'text/plain' }).end(`${forge.token} has expired`);
  expect(await failure()).toMatch(/rejected the token \(401: \[token\] has expired/);
  forge.intercept = () => false;

  await s.laptop.addHost('open', s.host, '--isolation', 'none');
  expect(await failure('--host', 'open')).toMatch(/could read the forge’s token/);
  await s.git('remote', 'set-url', 'origin', 'git@forge.invalid:me/shop.git');
  expect(await failure()).toMatch(/^no_key: .*forge.invalid.*only for http/);
  expect(running.child.exitCode).toBe(null);

  await s.json(['key', 'rm', 'git']);
  expect(await holdsText(s, forge.token, s.laptop.home, s.host.home)).toBe('');
});

thorough('a rehearsal fetches through an SSH alias and insteadOf, and pushes nothing', async () => {
  const s = await withForge(await scene(), { origin: 'work:shop' });
  writeFiles(s.laptop.home, { '.ssh/config': 'Host forge\n  HostName 127.0.0.1\n' });
  await s.git('config', '--global', 'url.ssh://git@forge:2222/me/.insteadOf', 'work:');
  const script = 'git fetch -q && echo fetched; git push origin HEAD:agent/fix';
  const { stdout, stderr } = await s.lidhop(['rehearse', '--yes', ...PUSH, '--', 'bash', '-c', script]);
  expect(stdout + stderr).toMatch(/fetched.*does not have the session/s);
  expect(Object.keys(await s.forge.refs())).toEqual(['main']);
});

thorough('the token comes back with a resume, and is on the host’s disk only with --keep-keys', async () => {
  const s = await withForge(await scene({ hostSettings: { keepKeys: true } }));
  writeFiles(s.host.home, { '.lidhop/bin/resume-at-boot': '' });
  await s.laptop.sh(s.host.home, 'chown -R --reference=. .lidhop');
  const { id } = await s.run([{ shell: 'sleep 300' }, { say: 'Done.' }], PUSH);
  const keptKey = `${s.host.sandboxFolder(id)}/key.v1.json`;
  await until('the keys are kept', () => has(keptKey));
  expect(await holdsText(s, s.forge.token, s.host.home)).toBe(`${keptKey}\n`);
  await s.json(['stop']);
  expect(await holdsText(s, s.forge.token, s.host.home)).toBe('');
  expect((await s.inSandbox('git fetch')).stderr).toContain('has no token');
  await s.json(['resume']);
  expect(await s.inSandbox(FIX_AND_PUSH)).toMatchObject({ code: 0 });
});

thorough('a standby that takes over pushes, with the laptop off', async () => {
  const s = await withForge(await guardedScene({ lease: '5s' }));
  await s.json(['auto', 'on', '--yes', ...PUSH]);
  s.model.scripts.default[1] = { shell: `test "$LIDHOP_SANDBOX" && ${FIX_AND_PUSH}`, hold: s.next.promise };
  const guard = s.startGuard();
  const running = await s.startProtected('claude');
  await killGuard(guard.child);
  running.child.kill('SIGKILL');
  await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
  s.next.open();
  await s.untilDone(s.standbyOf().spec.id);
  expect(await s.forge.refs()).toHaveProperty(['agent/fix']);
});

test.runIf(IS_THOROUGH && process.env.LAB_ELECTRON)(
  'the window saves a token, allows branches and links the pull request',
  async () => {
    const s = await scene();
    const forge = await startForge(s);
    await forge.publish();
    await s.startWorking('claude', [
      { shell: `${FIX_AND_PUSH} && lidhop-pr; git push origin HEAD:main` },
      { say: 'Done.' },
    ]);
    const app = await openApp(s.laptop);
    const { page } = app;
    await button(page, 'Settings').click();
    await button(page, 'Add a token').click();
    await page.getByLabel('Forge’s URL').fill(forge.url);
    await page.getByLabel('Access token').fill(forge.token);
    await audit(page, 'forge-token');
    await page.getByLabel('Access token').press('Enter');
    await page
      .getByRole('listitem', { name: `${forge.url} token` })
      .getByText('working')
      .waitFor();
    const told = await page.evaluate(() => globalThis.lidhop.call('hello', {}));
    expect(JSON.stringify(told) + (await page.content())).not.toContain(forge.token);

    await button(page, 'Overview').click();
    await button(page, 'Hand off').click();
    const dialog = page.getByRole('dialog');
    await dialog.getByText('More terms').click();
    await dialog.getByLabel('Branches that the agent may push').pressSequentially('agent/*');
    await dialog.getByText(`agent/* to ${forge.url}/me/shop`).waitFor();
    await audit(page, 'handoff-with-push');
    await button(dialog, 'Hand off').click();
    await page.getByRole('tab', { name: 'Details' }).click();
    const url = `${forge.url}/me/shop/pulls/1`;
    await page.getByText('main: only branches that match').waitFor();
    await audit(page, 'pushes');
    await button(page, url).click();
    await until('the link is opened', async () => (await app.recorded('links')).includes(url));
  },
);
