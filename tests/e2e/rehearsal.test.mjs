import { expect, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { has, read, SAVED_KEYS, scene, snapshot, writeFiles } from '../helpers/index.mjs';
import { NO_CREDIT } from '../lab/model-server.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const WORK = [{ shell: 'echo far > far.txt' }, { say: 'Finished.' }];
const claudeSettings = (settings) => ({ '.claude/settings.json': JSON.stringify(settings) });
const hookOn = (event, command) => ({ hooks: { [event]: [{ hooks: [{ type: 'command', command }] }] } });
const isAlive = ({ child }) => child.exitCode === null && child.signalCode === null;

/** Only running it tells which script it needs. */
const CHECK = 'sh "$(echo ~)/bin/check.sh"';

test('a hook that needs a script from home is named while the agent works on; a repo’s gateway, proxy and sandbox are overridden', async () => {
  const s = await scene({ files: claudeSettings(hookOn('PreToolUse', CHECK)) });
  writeFiles(s.laptop.home, { 'bin/check.sh': 'exit 0\n' });
  const local = await s.startWorking('claude', WORK);
  expect(await s.error(['handoff', '--yes'])).toMatchObject({
    code: 'rehearsal_failed',
    message: expect.stringContaining(`hook \`${CHECK}\``),
    hint: expect.stringContaining('--include'),
  });
  expect([isAlive(local), s.remoteRequests()]).toEqual([true, []]);

  const env = { ANTHROPIC_BASE_URL: 'http://127.0.0.1:9', HTTP_PROXY: 'http://127.0.0.1:9', TMPDIR: '/Users/me/tmp' };
  const sandbox = { enabled: true, failIfUnavailable: true };
  const permissions = { ask: ['Bash(git push:*)'] };
  const hooks = {
    ...hookOn('PreToolUse', CHECK).hooks,
    ...hookOn('SessionStart', 'echo ran >> hook.txt').hooks,
  };
  writeFiles(s.repo, claudeSettings({ env, sandbox, permissions, hooks }));
  const { rehearsalWarnings, sessionId } = await s.handOffAndFinish('--include', '~/bin/check.sh');
  expect(rehearsalWarnings).toContainEqual(
    expect.stringMatching(/overridden.*env\.ANTHROPIC_BASE_URL.*sandbox\.enabled/),
  );
  expect((await s.json(['back'])).summary).toBe('Finished.');

  // The rehearsal leaves no trace, in the files or in the conversation.
  expect([read(s.repo, 'far.txt'), read(s.repo, 'hook.txt')]).toEqual(['far\n', 'ran\n']);
  writeFiles(s.repo, claudeSettings({}));
  expect((await s.resumeHere('claude', sessionId)).text).not.toContain('rehearsal');
});

test.runIf(IS_THOROUGH)(
  'Codex starts without a required MCP server, and settings that it can’t read are refused',
  async () => {
    const s = await scene();
    const local = await s.startWorking('codex', WORK);
    writeFiles(s.repo, { '.codex/config.toml': 'model_reasoning_effort = [\n' });
    expect(await s.error(['handoff', '--yes'])).toMatchObject({
      code: 'rehearsal_failed',
      message: expect.stringContaining('config.toml'),
    });
    expect(isAlive(local)).toBe(true);

    writeFiles(s.repo, { '.codex/config.toml': '[mcp_servers.db]\ncommand = "/opt/db-mcp"\nrequired = true\n' });
    expect((await s.lidhop(['handoff', '--yes'])).stderr).toContain('mcp_servers.db');
    expect((await s.json(['wait'])).summary).toBe('Finished.');
  },
);

const DENY = JSON.stringify({
  hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: 'no VPN' },
});

test.each([
  ['a hook that denies every command', hookOn('PreToolUse', `echo '${DENY}'`), /hook.*blocks every command.*no VPN/],
  ['a hook that blocks the prompt', hookOn('UserPromptSubmit', 'echo no VPN >&2; exit 2'), /no VPN/],
  ['a ban on skipping approvals', { permissions: { disableBypassPermissionsMode: 'disable' } }, /nobody answers/],
])('`rehearse` refuses %s', async (_, settings, message) => {
  const s = await scene({ files: claudeSettings(settings) });
  expect(await s.error(['rehearse', '--agent', 'claude', '--yes'])).toMatchObject({
    code: 'rehearsal_failed',
    message: expect.stringMatching(message),
  });
  expect(s.host.sandboxIds()).toEqual([]);
});

test.runIf(IS_THOROUGH)('`rehearse` tries a command too, costs one token, and changes nothing', async () => {
  const s = await scene({ files: { '.lidhop.json': '{ "setup": "touch made" }' } });
  const local = await s.startWorking('claude', []);
  const before = snapshot(s.repo);
  const calls = s.model.calls.length;
  const { stdout, code } = await s.lidhop(['rehearse', '--yes', '--', 'sh', '-c', 'ls; exit 4']);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/made.*started.*real call.*exited with code 4/s)]);
  expect(s.model.calls.slice(calls)).toMatchObject([{ key: SAVED_KEYS.claude, body: { max_tokens: 1 } }]);
  expect([isAlive(local), snapshot(s.repo), s.host.sandboxIds(), await s.json(['ls'])]).toEqual([true, before, [], []]);
});

test('a key with no credit stops a handoff before the agent is ended, and a start that fails later says how to go on', async () => {
  const s = await scene();
  const local = await s.startWorking('claude', WORK);
  s.model.fault = () => NO_CREDIT.claude;
  expect(await s.error(['handoff', '--yes'])).toMatchObject({
    code: 'no_credit',
    hint: expect.stringMatching(/Add credit/),
  });
  expect([isAlive(local), (await s.json(['key', 'ls']))[0].status]).toEqual([true, 'refused']);

  s.model.fault = ({ offersTools }) => (offersTools ? NO_CREDIT.claude : undefined);
  const { code, message, hint } = await s.error(['handoff', '--yes']);
  expect([code, message]).toEqual(['no_credit', expect.stringContaining('ended already')]);
  await local.done;
  s.model.fault = () => undefined;
  const [, sessionId] = /claude .*--resume ([\w-]+)/.exec(hint);
  expect((await s.resumeHere('claude', sessionId)).text).toContain('touch started');
});

test.runIf(IS_THOROUGH)('a standby is rehearsed once, and again when a setting changes', async () => {
  const s = await guardedScene();
  s.startGuard();
  await s.startProtected('claude');
  const { at } = s.standbyOf().rehearsal;
  writeFiles(s.repo, { 'edit.txt': 'An edit changes nothing that the rehearsal depends on.' });
  await s.untilSession('is ready with the edit', ({ state }) => state === 'ready' && s.standbyHas('edit.txt'));
  expect(s.standbyOf().rehearsal.at).toBe(at);

  writeFiles(s.repo, claudeSettings(hookOn('PreToolUse', 'test -z "$LIDHOP_SANDBOX" || exit 2')));
  expect((await s.untilSession('is refused', ({ reason }) => reason === 'rehearsal_failed')).detail).toContain(
    'test -z',
  );
  await s.untilStandby('is disarmed', ({ ownership }) => !ownership.armed);
  writeFiles(s.repo, claudeSettings({}));
  await s.untilSession('is ready again', ({ state }) => state === 'ready');
  expect(has(s.repo, 'who.txt')).toBe(false);
});
