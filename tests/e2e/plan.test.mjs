import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { AGENTS, gate, has, read, scene, testUsually, until } from '../helpers/index.mjs';
import { startNtfy } from '../helpers/ntfy.mjs';
import { behindVendors, codeFor, filesWithTokens, logIn } from '../helpers/plan.mjs';
import { freezeLaptop, openShell, UNATTENDED } from '../lab/desk.mjs';
import { commandLineOf, treeOf } from '../lab/host.mjs';
import { HAS_CRONTAB, IS_THOROUGH } from '../lab/places.mjs';
import { TOKEN_MARKS } from '../lab/vendors.mjs';

const LOGIN_FILES = { claude: '.credentials.json', codex: 'auth.json' };
const loginOf = (s, agent) => join(s.host.home, '.lidhop/logins', agent, LOGIN_FILES[agent]);
/** The call that tries a login has no script of its own. */
const onPlan = (s) => s.model.requests.filter(({ key, script }) => key === 'plan' && script !== 'default');

function runOnPlan(s, agent, steps, repo = s.repo) {
  s.model.scripts.task = steps;
  return s.laptop.json(repo, ['run', agent, '--prompt', 'Do script:task', '--yes']);
}

async function signedInScene(agent) {
  const s = await scene({ behind: behindVendors });
  expect(await logIn(s, agent)).toMatchObject({ code: 0 });
  return s;
}

describe.each(AGENTS)('%s', (agent) => {
  testUsually('claude', agent)(
    'works the night on the plan, and its token is in one file on the host only',
    async () => {
      const s = await guardedScene({ lease: '5s', behind: behindVendors });
      const vendors = s.service;
      expect((await s.error(['run', agent, '--prompt', 'Hi', '--yes', '--auth', 'login'])).code).toBe('no_login');
      expect((await logIn(s, agent)).stdout).toContain('Handoffs there use your plan.');
      // What was agreed stays until the user says otherwise.
      expect((await s.lidhop(['auto', 'on', '--yes'])).stderr).toContain('on your API key');
      const agreed = await s.lidhop(['auto', 'on', '--yes', '--auth', 'login', '--network', 'none']);
      expect(agreed.stdout + agreed.stderr).toMatch(/uses your \w+ plan.*can read that login.*https:/s);
      await s.json(['key', 'rm', agent]);
      s.model.scripts.default = [];
      const logind = await s.startLogind();
      s.startGuard();
      const terminal = await openShell(s.laptop, s.repo);
      await terminal.enter(UNATTENDED[agent].command);
      await terminal.untilAgentIsOpen(agent);

      for (const night of IS_THOROUGH ? [1, 2] : [1]) {
        const [asleep, expired] = [gate(), gate()];
        s.model.scripts[`night${night}`] = [
          { shell: `touch began-${night}` },
          { shell: `env > env-${night}.txt`, hold: asleep.promise, usage: { input: 5000 } },
          { shell: `touch done-${night}`, hold: expired.promise },
          { say: `Night ${night} is done.` },
        ];
        await terminal.enter(`Do script:night${night}`);
        await until('the standby is armed', () => s.standbyOf()?.ownership.armed && s.standbyHas(`began-${night}`));
        await s.untilStandbyHasRow(`"type":"(tool_use|function_call)".*began-${night}`);
        const thaw = await freezeLaptop(s.laptop, s.host);
        await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
        asleep.open();
        await until('the agent works there', () =>
          onPlan(s).some(({ script, index }) => script === `night${night}` && index === 2),
        );
        vendors.expireAccessTokens();
        expired.open();
        const { meter } = await s.untilStandby(
          'is done',
          (state) => state.agentState === 'done' && state.planTokens?.output === 150,
        );
        expect([s.standbyOf().planTokens, meter.tokensUsd]).toEqual([{ input: 7000, output: 150, cached: 0 }, 0]);
        expect(vendors).toMatchObject({ refreshes: night, reuses: 0 });
        expect(await filesWithTokens(s, s.host.home)).toEqual([loginOf(s, agent)]);

        thaw();
        await logind.emit('PrepareForSleep', false);
        await terminal.until('the work is home', () => has(s.repo, `done-${night}`));
        await terminal.untilAgentIsOpen(agent, `Night ${night} is done.`);
      }
      expect(read(s.repo, 'env-1.txt')).toContain('LIDHOP_SANDBOX=1');
      expect(s.remoteRequests()).toEqual([]);
      expect(await filesWithTokens(s, s.laptop.home, s.repo)).toEqual([]);
      // The search does look inside git's objects.
      await s.sh(`echo ${TOKEN_MARKS[0]} | git hash-object -w --stdin`);
      expect(await filesWithTokens(s, s.repo)).toEqual([join(s.repo, '.git/objects')]);
      expect((await s.json(['logout'])).agents).toEqual([agent]);
      expect(await filesWithTokens(s, s.host.home)).toEqual([]);
    },
  );

  describe.runIf(IS_THOROUGH)('on a plan', () => {
    test('sandboxes that refresh the one login at the same moment stay signed in', async () => {
      const s = await signedInScene(agent);
      const expired = gate();
      const steps = [{ shell: 'true', hold: expired.promise }, { say: 'Still signed in.' }];
      const ids = [];
      for (const repo of [s.repo, await s.laptop.makeRepo('blog'), await s.laptop.makeRepo('wiki')])
        ids.push((await runOnPlan(s, agent, steps, repo)).id);
      await until('all three work', () => onPlan(s).length === 3);
      s.service.refreshMs = 1500;
      s.service.expireAccessTokens();
      expired.open();
      for (const id of ids) await s.untilDone(id);
      expect(s.service.reuses).toBe(0);
      expect(ids.map((id) => s.host.stateOf(id).summary)).toEqual(Array(3).fill('Still signed in.'));
    });

    test('a login that has ended is found before anything moves, and no key is used instead', async () => {
      const s = await signedInScene(agent);
      await s.finishedSession(agent, [{ say: 'Back.' }]);
      s.service.signOutEverywhere();
      const refusal = await s.error(['handoff', '--yes', '--prompt', 'Go on.']);
      expect(refusal).toMatchObject({ code: 'login_expired', hint: expect.stringContaining(`lidhop login ${agent}`) });
      expect(s.remoteRequests()).toEqual([]);

      await logIn(s, agent);
      expect(await s.handOffAndWait('--prompt', 'Go on.')).toMatchObject({ auth: 'login', summary: 'Back.' });
      expect((await s.lidhop(['status'])).stdout).toMatch(/used +1.05K tokens on your plan/);
      await s.json(['back']);
      await s.json(['uninstall', '--yes']);
      expect(has(loginOf(s, agent))).toBe(false);
    });

    test('the limit is waited out if it ends before the deadline, and the phone is told', async () => {
      const s = await signedInScene(agent);
      const ntfy = await startNtfy(s);
      const { url: topic } = await s.json(['notify', 'add', 'ntfy', ntfy.url]);
      const [first, second] = [gate(), gate()];
      const { id } = await runOnPlan(s, agent, [
        { shell: 'true', hold: first.promise },
        { say: 'After it.' },
        { shell: 'true', hold: second.promise },
      ]);
      await until('it works', () => onPlan(s).length === 1);
      s.service.limitResetsAt = Date.now() + 12_000;
      first.open();
      expect((await ntfy.next(topic, /limit is reached/)).message).toMatch(/The agent goes on in \d+s/);
      expect((await ntfy.next(topic, /has finished/)).message).toMatch(/After it.*tokens on your plan/s);

      await s.json(['send', '--prompt', 'More.']);
      await until('it works again', () => onPlan(s).at(-1).index === 2);
      s.service.limitResetsAt = Date.now() + 3 * 3600_000;
      second.open();
      await until('it has failed', () => s.host.stateOf(id).agentState === 'failed');
      expect(s.host.stateOf(id).detail).toMatch(/lifted in \dh.*after the deadline/);
      expect(s.remoteRequests()).toEqual([]);
    });

    test('its own UI opens signed in, and the login can’t be removed under a working agent', async () => {
      const s = await signedInScene(agent);
      const { id } = await runOnPlan(s, agent, [{ say: 'Ready.' }, { shell: 'touch typed; sleep 300' }]);
      await s.untilDone(id);
      const terminal = await openShell(s.laptop, s.repo);
      await terminal.enter('lidhop attach');
      await terminal.untilAgentIsOpen(agent, 'Ready.');
      await terminal.enter('Go on.');
      await terminal.until(
        'it works',
        () => has(s.host.sandboxFolder(id), 'box/repo/typed') && s.host.stateOf(id).agentState === 'working',
      );
      expect(onPlan(s)).toHaveLength(2);
      expect((await s.error(['logout', agent])).code).toBe('host_in_use');
      await s.json(['logout', agent, '--force']);
      expect(has(loginOf(s, agent))).toBe(false);
    });
  });
});

test.runIf(IS_THOROUGH)('a sign-in that fails leaves the earlier login as it was', async () => {
  const s = await signedInScene('claude');
  const before = read(loginOf(s, 'claude'));
  const { code, stderr } = await logIn(s, 'claude', { code: () => 'wrong#code' });
  expect([code, stderr]).toEqual([1, expect.stringContaining('Nothing has changed')]);
  expect(await filesWithTokens(s, s.host.home)).toEqual([loginOf(s, 'claude')]);
  expect(read(loginOf(s, 'claude'))).toBe(before);
});

test.runIf(IS_THOROUGH)('in a terminal, a sign-in can be given up, and then done', async () => {
  const s = await scene({ behind: behindVendors });
  const terminal = await openShell(s.laptop, s.repo);
  await terminal.enter('lidhop login claude');
  await terminal.shows('Paste code');
  await terminal.type('C-c');
  await until('nothing is left of it', async () => (await s.host.sh('ls .lidhop/logins')) === 'claude\n');
  await terminal.enter('clear; lidhop login claude; echo ended with $?');
  await terminal.until('it asks again', async () => /^This is.*Paste code/s.test(await terminal.visible()));
  await terminal.enter(codeFor(await terminal.visible()));
  await terminal.shows('Use your plan for handoffs to box');
  await terminal.enter('n');
  await terminal.shows('ended with 0');
  expect((await s.json(['host', 'ls']))[0].logins).toEqual(['claude']);
  expect((await s.json(['run', 'claude', '--prompt', 'Hi', '--dry-run'])).auth).toBe('key');
});

test.runIf(IS_THOROUGH)(
  'a standby follows the consent from key to plan and back, and has the login only on the plan',
  async () => {
    const s = await guardedScene({ behind: behindVendors });
    await logIn(s, 'claude');
    s.startGuard();
    await s.startProtected('claude');
    const seesLogin = () =>
      treeOf(s.host.wardenOf(s.standbyOf().spec.id)).some((pid) => commandLineOf(pid).includes('logins/claude'));
    for (const auth of ['login', 'key']) {
      await s.json(['auto', 'on', '--yes', '--auth', auth]);
      await s.untilStandby(
        `is armed on the ${auth}`,
        ({ spec, ownership }) => (spec.auth ?? 'key') === auth && ownership.armed,
      );
      expect(seesLogin()).toBe(auth === 'login');
    }
  },
);

test.runIf(IS_THOROUGH && HAS_CRONTAB)(
  'on a plan, the agent goes on after a restart of the host, with the laptop off',
  async () => {
    const s = await signedInScene('claude');
    // Cron has none of sshd's variables.
    await s.host.sh(`echo export HTTPS_PROXY=${s.service.hostOptions.env.HTTPS_PROXY} > .profile`);
    await s.json(['host', 'edit', 'box', '--keep-keys']);
    const { id } = await runOnPlan(s, 'claude', [{ shell: 'touch began; sleep 300' }, { say: 'Went on.' }]);
    await until('it works', () => has(s.host.sandboxFolder(id), 'box/repo/began'));
    await until('its transcript says so', async () => (await s.lidhop(['logs'])).stdout.includes('touch began'));
    await s.host.restart();
    await s.host.boot();
    await s.untilDone(id);
    expect([onPlan(s).at(-1).index, s.remoteRequests()]).toEqual([1, []]);
  },
);
