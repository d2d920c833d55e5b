// No rule is dropped without the user's yes. The engine, guard and warden are real. The agents and their set-up are fake.
import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { laptopFileName } from '../../electron/agents/laptop-paths';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { NO_SETUP } from '../../electron/agents/setup';
import { offerAuto } from '../../electron/engine/auto/offer';
import { turnAutoOn } from '../../electron/engine/auto/on-off';
import { autoStatus } from '../../electron/engine/auto/status';
import { handOff } from '../../electron/engine/handoff/hand-off';
import { planHandoff } from '../../electron/engine/handoff/plan';
import { findSandbox } from '../../electron/engine/sandboxes/find';
import { recoverSandbox } from '../../electron/engine/sandboxes/recover';
import { sandboxPaths } from '../../electron/remote/paths';
import { readGrant } from '../../electron/store/grants';
import { readRecord } from '../../electron/store/records';
import { storesFolder } from '../../electron/store/repos';
import { LidhopError } from '../../shared/model/errors';
import { SECOND } from '../../shared/text/quantities';
import { FakeHost } from './support/host.mjs';
import { FakeLaptop } from './support/laptop.mjs';
import { FakeLink } from './support/link.mjs';
import { FakeTime } from './support/time.mjs';

const HOOK = { kind: 'hook', name: 'PreToolUse check.sh' };
const MAC_HOOK = { kind: 'hook', name: 'PreToolUse osascript', reason: 'only macOS has it', isRule: true };
const NEEDS_JQ = { carried: [HOOK], programs: [{ program: 'jq', neededBy: HOOK, isRule: true }] };
const TOKEN = `ghp_${'a'.repeat(36)}`;

/** A Claude Code session at work, whose set-up is `s.setup`. The host can't tell beforehand which programs a sandbox has. */
async function scene(setup) {
  const time = new FakeTime();
  const host = new FakeHost(time.newClock());
  const laptop = await FakeLaptop.create(time, new FakeLink(host));
  const session = await laptop.agent.open(laptop.repo);
  const until = (what, check) => time.until(what, check, { withinMs: 120 * SECOND });
  const plan = (engine, request) => planHandoff(engine, { cwd: laptop.repo, terms: {}, ...request });
  const protection = () => laptop.protectionOf(session);
  const s = {
    ...{ time, host, laptop, session, setup, until, protection, absent: [] },
    plan: (request) => laptop.run((engine) => plan(engine, request)),
    handOff: (request, reporter) =>
      laptop.run(async (engine) => handOff(engine, await plan(engine, request), { progress() {}, ...reporter })),
    agree: (terms = {}) =>
      laptop.run(async (engine) => {
        const offer = await offerAuto(engine, { cwd: laptop.repo, terms });
        await turnAutoOn(engine, offer.consent);
        return offer.preview;
      }),
    untilProtection: (expected) =>
      until(`the session is ${expected}`, () => [protection()?.state, protection()?.reason].includes(expected)),
    standby: () => host.stateOf(protection().sandbox),
    variablesIn: (id) => JSON.parse(readFileSync(sandboxPaths(host.folder, id).variables, 'utf8')),
    /** As when the user saves their settings. */
    changeSetup(changed) {
      s.setup = changed;
      mkdirSync(join(laptop.repo, '.claude'), { recursive: true });
      appendFileSync(join(laptop.repo, '.claude/settings.local.json'), ' ');
    },
    /** Writes a file beside the repo, and returns its path. */
    write(name, text) {
      const path = join(realpathSync(dirname(laptop.repo)), name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, text);
      return path;
    },
    async filesIn(id) {
      const store = join(storesFolder(laptop.home), (await readRecord(laptop.home, id)).repo.store);
      const manifest = execFileSync('git', ['--git-dir', store, 'show', `${host.stateOf(id).base}:manifest.json`]);
      return Object.keys(JSON.parse(manifest).files).filter((name) => !name.startsWith('session/'));
    },
  };
  const spy = vi.spyOn(AGENT_DEFINITIONS.claude, 'readSetup');
  spy.mockImplementation(async () => ({ ...NO_SETUP, ...s.setup }));
  onTestFinished(() => spy.mockRestore());
  const { dispatch } = host;
  host.dispatch = (method, params, exchange) => {
    if (method === 'findPrograms') return Promise.resolve(null);
    if (method === 'rehearse')
      host.sandbox(params.id).overrides.findPrograms = (_, { programs }) =>
        Promise.resolve(programs.map((name) => !s.absent.includes(name)));
    return dispatch(method, params, exchange);
  };
  return s;
}

async function guardedScene(setup, terms) {
  const s = await scene(setup);
  await s.agree(terms);
  await s.laptop.startGuard(12 * SECOND);
  await s.untilProtection('ready');
  return s;
}

const rootsOf = (...paths) => Object.fromEntries(paths.map((path) => [laptopFileName(path), path]));

describe('a handoff by command', () => {
  test('asks about a rule whose program the sandbox lacks, while the local agent works on', async () => {
    const s = await scene(NEEDS_JQ);
    s.absent = ['jq'];
    expect((await s.plan()).preview).toMatchObject({ gaps: [], programs: [{ name: 'jq', status: 'unchecked' }] });
    const confirmRules = vi.fn().mockRejectedValue(new LidhopError('cancelled', 'Cancelled.'));
    await expect(s.handOff({}, { confirmRules })).rejects.toMatchObject({ code: 'cancelled' });
    expect(confirmRules.mock.calls).toMatchObject([[[{ ...HOOK, reason: 'it runs jq, which is missing there' }]]]);
    expect([s.laptop.agent.isOpen(s.session), await s.laptop.agentMayAct(s.session)]).toEqual([true, true]);

    // The next preview names it, so that one yes is enough.
    expect((await s.plan()).preview).toMatchObject({ carried: [], gaps: [{ ...HOOK, isRule: true }] });
    const { id } = await s.handOff({}, { confirmRules });
    expect(confirmRules).toHaveBeenCalledOnce();
    expect(s.host.sandbox(id).agent.briefing).toContain('are not installed here: jq.');
    expect((await readGrant(s.laptop.home, s.laptop.repo)).agreement.droppedRules, 'for this once').toEqual([]);
  });

  test('that nobody is asked about drops only the rules that were agreed to', async () => {
    const s = await scene({ ...NEEDS_JQ, gaps: [MAC_HOOK] });
    s.absent = ['jq'];
    const agreeing = (...droppedRules) => ({
      agreement: { droppedRules, extraFolders: [], secretFiles: [], settingsVariables: [] },
    });
    await expect(s.handOff(agreeing())).rejects.toMatchObject({
      code: 'rule_dropped',
      message: expect.stringContaining('osascript'),
    });
    const mac = 'the hook PreToolUse osascript';
    await expect(s.handOff(agreeing(mac))).rejects.toMatchObject({
      code: 'rule_broken',
      message: expect.stringContaining('jq'),
    });
    expect(s.laptop.agent.isOpen(s.session)).toBe(true);
    const { id } = await s.handOff(agreeing(mac, 'the hook PreToolUse check.sh'));
    expect(s.host.sandbox(id).agent.briefing).toContain(`${mac} (only macOS has it)`);
  });

  test('takes a named secret from the agent’s settings, and so does a recovery', async () => {
    const s = await scene({ providedVariables: ['DB_PASSWORD'], secrets: { LIDHOP_SECRET_1: 'hunter2' } });
    await expect(s.plan({ terms: { env: ['NOWHERE'] } })).rejects.toMatchObject({ code: 'usage' });
    const { id } = await s.handOff({ terms: { env: ['DB_PASSWORD'] } });
    expect(s.variablesIn(id)).toEqual({ LIDHOP_SECRET_1: 'hunter2' });
    rmSync(sandboxPaths(s.host.folder, id).marker, { recursive: true });
    await s.until('the sandbox is lost', () => s.host.stateOf(id).state === 'lost');
    const { warnings } = await s.laptop.run(async (engine) =>
      recoverSandbox(engine, await findSandbox(engine, { id, cwd: s.laptop.repo }), {}, { progress() {} }),
    );
    expect([s.variablesIn(id), warnings.join()]).toEqual([
      { LIDHOP_SECRET_1: 'hunter2' },
      expect.not.stringContaining('not set'),
    ]);
  });
});

describe('a standby', () => {
  test('is disarmed by a rule that would newly be dropped, until the user agrees again', async () => {
    const s = await guardedScene({ gaps: [MAC_HOOK] });
    s.changeSetup({ gaps: [MAC_HOOK, { ...MAC_HOOK, name: 'Stop say' }] });
    await s.untilProtection('rule_dropped');
    await s.until('it is disarmed', () => !s.standby().ownership.armed);
    expect(s.protection()).toMatchObject({
      detail: 'In the sandbox, the agent would not be held back by the hook Stop say (only macOS has it).',
      fix: expect.stringContaining('lidhop auto on'),
    });
    await s.agree();
    await s.untilProtection('ready');

    s.absent = ['jq'];
    s.changeSetup(NEEDS_JQ);
    await s.untilProtection('rule_broken');
    expect(s.standby().ownership.armed).toBeFalsy();
    expect((await s.agree()).gaps).toMatchObject([HOOK]);
    await s.untilProtection('ready');
  });

  test('gets a new hook and a changed secret, but not a new folder or a file that looks like a secret', async () => {
    const secretOf = (value) => ({ providedVariables: ['DB_PASSWORD'], secrets: { LIDHOP_SECRET_1: value } });
    const s = await guardedScene(secretOf('old'), { env: ['DB_PASSWORD'] });
    const { id } = s.standby().spec;
    const before = s.standby().rehearsal.fingerprint;
    const [script, leak] = [s.write('hooks/check.sh', 'exit 0\n'), s.write('hooks/notes', TOKEN)];
    const folder = dirname(s.write('docs/index.md', 'Docs.\n'));
    const fileRoots = rootsOf(dirname(script));
    s.changeSetup({ ...secretOf('new'), forSandbox: { hooks: [script] }, fileRoots, extraFolders: [folder] });
    await s.until('it is rehearsed again', () => (s.standby().rehearsal?.fingerprint ?? before) !== before);
    await s.untilProtection('ready');
    expect(s.standby().spec).toMatchObject({ agentSetup: { hooks: [script] }, extraFolders: [] });
    expect([s.variablesIn(id), await s.filesIn(id)]).toEqual([{ LIDHOP_SECRET_1: 'new' }, [laptopFileName(script)]]);
    expect(s.protection()).toMatchObject({
      staysBehind: [{ path: leak }],
      warnings: [expect.stringMatching(/The folder .*docs won’t be there.*lidhop auto on/)],
    });

    expect((await s.agree({ env: ['DB_PASSWORD'] })).warnings.join()).toContain(`${leak} (a GitHub token)`);
    await s.until('it has the folder', () => s.protection().state === 'ready' && s.standby().spec.extraFolders[0]);
    expect([s.protection().warnings, await s.filesIn(s.standby().spec.id)]).toEqual([
      [],
      [script, leak].map(laptopFileName),
    ]);
  });

  test('reads the set-up once a minute, and within 5 seconds of a change in the settings', async () => {
    const s = await guardedScene();
    const { readSetup } = AGENT_DEFINITIONS.claude;
    const { home } = readSetup.mock.lastCall[0];
    const hooks = () => s.standby().spec.agentSetup?.hooks;
    await s.time.pass(30 * SECOND);
    readSetup.mockClear();
    await s.time.pass(60 * SECOND);
    expect(readSetup).toHaveBeenCalledOnce();
    s.setup = { forSandbox: { hooks: ['of a plugin'] } };
    await s.time.until('it has the first hook', hooks, { withinMs: 70 * SECOND });

    s.setup = { forSandbox: { hooks: ['of a plugin', 'of the user’s'] } };
    appendFileSync(join(home, 'settings.json'), '\n');
    await s.time.until('it has the second', () => hooks().length === 2, { withinMs: 7 * SECOND });
  });

  test('gets the set-up command that a new lockfile calls for', async () => {
    const s = await guardedScene();
    writeFileSync(join(s.laptop.repo, 'uv.lock'), 'version = 1\n');
    await s.until('it has the command', () => s.standby().spec.setup?.includes('uv sync'));
    expect(s.standby().ownership.armed).toBeTruthy();
  });

  test('under an earlier release’s consent gets none of the set-up, and status says how to get it', async () => {
    const s = await scene();
    s.setup = { gaps: [MAC_HOOK], fileRoots: rootsOf(s.write('check.sh', 'exit 0\n')) };
    await s.laptop.turnAutoOn();
    await s.laptop.startGuard(12 * SECOND);
    await s.untilProtection('ready');
    const { spec } = s.standby();
    expect([spec.agentSetup, await s.filesIn(spec.id)]).toEqual([undefined, []]);
    expect(await s.laptop.run((engine) => autoStatus(engine, s.laptop.repo))).toMatchObject({
      safeToClose: true,
      needsRenewal: true,
      warnings: [expect.stringMatching(/In shop, your hooks.*lidhop auto on/)],
    });
  });
});
