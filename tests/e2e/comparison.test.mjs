// What the user is told of the differences between the two sides, and that no rule is dropped without their yes.
import { describe, expect, test } from 'vitest';
import { blocker, changeJson, hooksOn, writeScripts } from '../helpers/claude-setup.mjs';
import { trustCodexHooks } from '../helpers/codex-setup.mjs';
import { guardedScene } from '../helpers/guarded.mjs';
import { AGENTS, CLI, scene, until, writeFiles } from '../helpers/index.mjs';
import { audit, button, openApp } from '../helpers/window.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const PROJECT = { 'db.js': 'connect(process.env.DATABASE_URL);\n', '.gitignore': '.env\n' };
/** With a set-up command of the repo's own, only a real sandbox shows which programs there are. */
const OWN_SETUP = { ...PROJECT, '.lidhop.json': '{ "setup": "true" }' };
const ENV = { env: { DATABASE_URL: 'postgres://me:hunter2@db' } };
const MAC_HOOK = 'osascript -e confirm';
const FINISH = [{ say: 'Finished.' }];

const setHooks = ({ laptop }, ...commands) =>
  writeFiles(laptop.home, { '.claude/settings.json': JSON.stringify({ hooks: hooksOn('PreToolUse', ...commands) }) });
const isAlive = ({ child }) => child.exitCode === null && child.signalCode === null;

/** Starts an agent that has run node and deployctl, which only the laptop has, and is now in a long command. */
function startAfterDeployctl(s, agent) {
  writeScripts(s.laptop.home, { 'bin/deployctl': '#!/bin/sh\n' });
  writeFiles(s.repo, { '.env': 'STRIPE_KEY=hunter2\n' });
  return s.startWorking(agent, FINISH, {
    start() {
      s.model.scripts.default.unshift({ shell: 'PATH=~/bin:$PATH deployctl get pods && node -v' });
      return s.laptop.startAgent(agent, s.repo, 'Do the task.');
    },
  });
}

test('a handoff names what won’t be there, and asks before it drops a rule, also one that only the sandbox shows', async () => {
  const s = await scene({ files: OWN_SETUP });
  setHooks(s, MAC_HOOK, 'policy-check');
  const local = await startAfterDeployctl(s, 'claude');
  const terminal = await s.laptop.terminal(s.repo, ['env', 'DATABASE_URL=hunter2', 'node', CLI, 'handoff']);
  await terminal.shows('Hand it off without this rule?');
  const preview = await terminal.screen();
  expect(preview).toMatch(/Won’t be there.*osascript.*only macOS.*--env DATABASE_URL.*STRIPE_KEY in \.env/s);
  expect(preview).toMatch(/ran deployctl and node; deployctl is not checked yet.*● No/s);
  expect(preview).not.toContain('hunter2');
  await terminal.type('y');
  await terminal.shows('Go on without this rule?');
  expect(await terminal.screen()).toMatch(/it runs policy-check, which is missing there/);
  await terminal.type('Enter');
  await terminal.shows('Cancelled');
  expect([isAlive(local), s.remoteRequests()]).toEqual([true, []]);

  const { stderr } = await s.lidhop(['handoff', '--yes'], ENV);
  expect(stderr).toMatch(/not be held back by .*osascript.*policy-check.*--yes agrees to that.*lacks deployctl/s);
  const { text } = await until('the agent calls the model', () => s.remoteRequests()[0]);
  expect(text).toMatch(/did not come along: the hook .*osascript.*DATABASE_URL.*not installed here: .*deployctl/s);
});

describe.runIf(IS_THOROUGH)('in a thorough run', () => {
  test.each(AGENTS)('the preview and `rehearse` compare the programs and variables of %s', async (agent) => {
    const s = await scene({ files: PROJECT });
    await startAfterDeployctl(s, agent);
    const compared = {
      programs: [
        { name: 'deployctl', wasRun: true, status: 'missing' },
        { name: 'node', wasRun: true, status: 'there' },
      ],
      missingVariables: [
        { name: 'DATABASE_URL', file: null },
        { name: 'STRIPE_KEY', file: '.env' },
      ],
    };
    expect(await s.json(['handoff', '--dry-run'], ENV)).toMatchObject(compared);
    expect(await s.json(['rehearse', '--yes'], ENV)).toMatchObject({ ok: true, ...compared });
    const flags = ['--yes', '--env', 'DATABASE_URL', '--include-env'];
    const { stdout } = await s.lidhop(['rehearse', ...flags, '--', 'sh', '-c', 'test "$DATABASE_URL"'], ENV);
    expect(stdout).toMatch(/This session ran deployctl and node; deployctl is missing there\..*exited with code 0/s);
    expect(stdout).not.toContain('variables');
  });

  test.each(AGENTS)('%s goes without a hook that refuses everything there, in two handoffs', async (agent) => {
    const s = await scene();
    const onlyHere =
      '#!/bin/sh\n[ -z "$LIDHOP_SANDBOX" ] || { touch tried; echo "The approver is silent." >&2; exit 2; }\n';
    writeScripts(s.laptop.home, { 'approve.sh': onlyHere, 'block.sh': blocker('forbidden') });
    const hooks = JSON.stringify({ hooks: hooksOn('PreToolUse', '~/approve.sh', '~/block.sh') });
    writeFiles(s.laptop.home, { [agent === 'codex' ? '.codex/hooks.json' : '.claude/settings.json']: hooks });
    if (agent === 'codex') await trustCodexHooks(s.laptop, s.repo);
    const round = (name) => [{ shell: `touch ${name}` }, { shell: 'touch forbidden' }, { say: 'Done.' }];
    await s.finishedSession(agent, [...round('first'), ...round('second')]);
    for (const name of ['first', 'second']) {
      const { code, stderr } = await s.lidhop(['handoff', '--yes']);
      expect([code, stderr]).toEqual([0, expect.stringMatching(/approve\.sh.*is off.*The approver is silent/)]);
      await s.json(['wait']);
      expect((await s.json(['back'])).files).toEqual([{ path: name, change: 'added' }]);
    }
  });

  test('`rehearse` names an MCP server that does not start', async () => {
    const s = await scene();
    await s.sh('claude mcp add --scope user broken -- node -e "process.exit(1)"');
    expect((await s.json(['rehearse', '--agent', 'claude', '--yes'])).checks).toContainEqual(
      expect.objectContaining({ status: 'warn', detail: expect.stringContaining('MCP server broken doesn’t work') }),
    );
  });

  test('an agent’s own handoff can’t drop a rule that the user has not agreed to', async () => {
    const s = await scene();
    await Promise.all([s.json(['mcp', 'install']), s.json(['mcp', 'allow', '--yes'])]);
    setHooks(s, MAC_HOOK);
    s.model.scripts.default = [{ tool: 'mcp__lidhop__handoff_session', input: {} }, ...FINISH];
    await s.laptop.startAgent('claude', s.repo, 'Go.', ['--allowedTools', 'mcp__lidhop']).done;
    expect(s.model.requests.at(-1).text).toMatch(/not be held back by the hook .*osascript.*has not agreed/s);
    expect(s.host.sandboxIds()).toEqual([]);
    expect((await s.lidhop(['mcp', 'allow', '--yes'])).stderr).toMatch(/not be held back by the hook .*osascript/);
    await s.laptop.startAgent('claude', s.repo, 'Go.', ['--allowedTools', 'mcp__lidhop']).done;
    await until('the agent goes on in the sandbox', () => s.remoteRequests()[0]);
  });

  test('a hook that is added reaches an armed standby, and one that can’t disarms it', async () => {
    const s = await guardedScene();
    s.startGuard();
    await s.startProtected('claude');
    const addHook = (command) =>
      changeJson(s.laptop.home, '.claude/settings.json', ({ hooks }) =>
        hooks.PreToolUse.push(...hooksOn('PreToolUse', command).PreToolUse),
      );
    const { fingerprint } = s.standbyOf().rehearsal;
    writeScripts(s.laptop.home, { 'bin/block.sh': blocker('forbidden') });
    addHook('~/bin/block.sh');
    await s.untilStandby(
      'has it, and is rehearsed again',
      ({ spec, rehearsal, ownership }) =>
        JSON.stringify(spec.agentSetup).includes('block.sh') &&
        (rehearsal?.fingerprint ?? fingerprint) !== fingerprint &&
        ownership.armed,
    );
    addHook(MAC_HOOK);
    const { fix } = await s.untilSession('would lose a rule', ({ reason }) => reason === 'rule_dropped');
    expect(fix).toContain('lidhop auto on');
    await s.untilStandby('is disarmed', ({ ownership }) => !ownership.armed);
    await s.json(['auto', 'on', '--yes']);
    await s.untilSession('is ready', ({ state }) => state === 'ready');
  });

  test.skipIf(!process.env.LAB_ELECTRON)('the window hands off only once the dropped rules are ticked', async () => {
    const s = await scene({ files: PROJECT });
    writeScripts(s.laptop.home, { 'bin/block.sh': blocker('forbidden') });
    setHooks(s, MAC_HOOK, '~/bin/block.sh');
    await s.sh('claude mcp add --scope user tracker -- node -e 0');
    await s.sh('claude mcp add --scope user --transport http figma http://localhost:3845/mcp');
    const local = await startAfterDeployctl(s, 'claude');
    const { page } = await openApp(s.laptop);
    await button(page, 'Hand off').click();
    const dialog = page.getByRole('dialog');
    const tick = dialog.getByLabel(/^Go without/);
    await tick.waitFor();
    expect(await dialog.innerText()).toMatch(
      /Go without this rule.*1 hook; MCP server tracker.*figma.*deployctl is missing there/s,
    );
    expect(await button(dialog, 'Hand off').isDisabled()).toBe(true);
    await audit(page, 'handoff-rules');

    // A rule that the dialog has not shown is not covered by the tick.
    await tick.check();
    setHooks(s, MAC_HOOK, 'policy-check');
    await button(dialog, 'Hand off').click();
    await dialog.getByRole('list', { name: 'Rules that are dropped' }).getByText('policy-check').waitFor();
    expect([await tick.isChecked(), isAlive(local)]).toEqual([false, true]);
    await tick.check();
    await button(dialog, 'Hand off').click();
    await local.done;
    await until('the agent goes on in the sandbox', () => s.remoteRequests()[0]);
  });
});
