import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { guardedScene } from '../helpers/guarded.mjs';
import { gate, has, read, scene, until, usually, writeFiles } from '../helpers/index.mjs';
import { freezeLaptop, openShell, UNATTENDED } from '../lab/desk.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';
import { AWS_KEYS, BEDROCK_API_KEY, LAPTOP_TOKEN, PROJECT, REGIONS, startPlatforms } from '../lab/platforms.mjs';

const PLATFORMS = ['bedrock', 'vertex'];
const MODELS = { bedrock: 'eu.anthropic.claude-sonnet-4-5-20250929-v1:0', vertex: 'claude-sonnet-4-5@20250929' };

async function behind(folder, model) {
  const platforms = await startPlatforms(join(folder, 'platforms'), model);
  onTestFinished(platforms.close);
  return platforms;
}

const AWS_VARIABLES = {
  AWS_ACCESS_KEY_ID: AWS_KEYS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: AWS_KEYS.secretAccessKey,
  AWS_SESSION_TOKEN: AWS_KEYS.sessionToken,
};
const exported = (variables) =>
  Object.entries(variables)
    .map(([name, value]) => `export ${name}=${value}\n`)
    .join('');

/** How the laptop's Claude Code is set to use each platform. */
const variablesFor = (name, { url }) =>
  name === 'bedrock'
    ? { CLAUDE_CODE_USE_BEDROCK: '1', AWS_REGION: REGIONS.bedrock, ANTHROPIC_BEDROCK_BASE_URL: url, ...AWS_VARIABLES }
    : {
        CLAUDE_CODE_USE_VERTEX: '1',
        CLOUD_ML_REGION: REGIONS.vertex,
        ANTHROPIC_VERTEX_PROJECT_ID: PROJECT,
        ANTHROPIC_VERTEX_BASE_URL: `${url}/v1`,
        CLAUDE_CODE_SKIP_VERTEX_AUTH: '1',
        ANTHROPIC_CUSTOM_HEADERS: `Authorization: Bearer ${LAPTOP_TOKEN}`,
      };

const credentialFor = (name, { serviceAccount }) =>
  name === 'bedrock' ? exported(AWS_VARIABLES) : JSON.stringify(serviceAccount);
const keySet = (name, ...flags) => ['key', 'set', 'claude', '--provider', name, '--region', REGIONS[name], ...flags];

test.each(usually('bedrock', PLATFORMS))(
  'a session that ran on %s goes on there, metered, with no credential inside',
  async (name) => {
    const s = await scene({ behind });
    const env = variablesFor(name, s.service);
    const search = `env > env.txt; grep -rlsE 'lab/secre[t]|PRIVATE KE[Y]|ya29[.]' /lidhop/keeper /lidhop/link ~ /proc/*/environ > found.txt`;
    await s.startWorking('claude', [{ shell: search, usage: { input: 100_000 } }, { say: 'Done there.' }], {
      start: () =>
        s.laptop.start('claude', ['-p', '--allowedTools', 'Bash', '--model', MODELS[name], '--', 'Do the task.'], {
          cwd: s.repo,
          env,
        }),
    });
    // A key for Anthropic is saved, and must not be used in its place.
    expect((await s.error(['handoff', '--yes'])).hint).toContain(`--provider ${name}`);
    expect((await s.error(['handoff', '--yes', '--auth', 'login'])).code).toBe('login_unavailable');

    expect((await s.json(keySet(name), { input: credentialFor(name, s.service) })).status).toBe('working');
    const before = s.model.requests.at(-1).body.model;
    const done = await s.handOffAndWait('--network', 'none');
    expect(done).toMatchObject({
      summary: 'Done there.',
      platform: { name, region: REGIONS[name] },
      cost: { estimated: false },
    });
    // 101,000 tokens in and 100 out, at $3 and $15 a million, and a tenth more within a region.
    expect(done.cost.tokensUsd).toBeCloseTo(0.335, 2);
    expect(s.model.requests.at(-1)).toMatchObject({ key: name, body: { model: before } });
    expect([s.remoteRequests(), s.service.refused]).toEqual([[], []]);
    await s.json(['back']);
    expect([read(s.repo, 'found.txt'), read(s.repo, 'env.txt')]).toEqual([
      '',
      expect.stringContaining('LIDHOP_SANDBOX=1'),
    ]);
  },
);

test.runIf(IS_THOROUGH).each(PLATFORMS)('%s, set in settings.json, takes over from the UI twice', async (name) => {
  const s = await guardedScene({ lease: '5s', behind });
  const shell = name === 'bedrock' ? AWS_VARIABLES : {};
  const settings = Object.entries(variablesFor(name, s.service)).filter(([variable]) => !shell[variable]);
  writeFiles(s.laptop.home, { '.claude/settings.json': JSON.stringify({ env: Object.fromEntries(settings) }) });
  await s.json(keySet(name), { input: credentialFor(name, s.service) });
  await s.json(['auto', 'on', '--yes']);
  const logind = await s.startLogind();
  s.startGuard();
  const terminal = await openShell(s.laptop, s.repo);
  await terminal.enter(`${exported(shell).replaceAll('\n', '; ')}${UNATTENDED.claude.command}`);
  await terminal.untilAgentIsOpen('claude');
  for (const night of [1, 2]) {
    const asleep = gate();
    const steps = [
      { shell: `touch began-${night}` },
      { shell: `touch done-${night}`, hold: asleep.promise },
      { say: `Night ${night}.` },
    ];
    s.model.scripts[`night${night}`] = steps;
    await terminal.enter(`Do script:night${night}`);
    await until('the standby is armed', () => s.standbyOf()?.ownership.armed && s.standbyHas(`began-${night}`));
    await s.untilStandbyHasRow(`"type":"tool_use".*began-${night}`);
    const thaw = await freezeLaptop(s.laptop, s.host);
    await s.untilStandby('has taken over', ({ ownership }) => ownership.owner === 'sandbox');
    asleep.open();
    await s.untilStandby('is done', ({ agentState }) => agentState === 'done');
    thaw();
    await logind.emit('PrepareForSleep', false);
    await terminal.until('the work is home', () => has(s.repo, `done-${night}`));
    await terminal.untilAgentIsOpen('claude', `Night ${night}.`);
  }
  expect([s.remoteRequests(), s.service.refused]).toEqual([[], []]);
});

test.runIf(IS_THOROUGH).each(PLATFORMS)(
  '%s: the other kind of credential works, the budget holds, and a revoked one says so',
  async (name) => {
    const s = await scene({ behind });
    await s.json(['key', 'rm', 'claude']);
    const wrong =
      name === 'bedrock' ? `${BEDROCK_API_KEY}x` : JSON.stringify({ ...s.service.userCredentials, refresh_token: 'x' });
    expect(await s.error(keySet(name, '--project', PROJECT), { input: wrong })).toMatchObject({ code: 'key_rejected' });
    const input = name === 'bedrock' ? BEDROCK_API_KEY : JSON.stringify(s.service.userCredentials);
    await s.json(keySet(name, '--project', PROJECT), { input });
    const revoked = gate();
    const { id } = await s.run(
      [
        { shell: 'true', usage: { input: 100_000 } },
        { shell: 'true', hold: revoked.promise },
      ],
      ['--budget', '0.2'],
    );
    await until('the budget is spent', () => s.host.stateOf(id).stopReason === 'budget');
    await s.json(['extend', '--budget', '20']);
    await s.json(['resume']);
    await until('it works again', () => s.model.requests.at(-1).index === 1);
    s.service.isRevoked = true;
    revoked.open();
    await until('it has failed', () => s.host.stateOf(id).agentState === 'failed');
    expect(s.host.stateOf(id).detail).toContain(`lidhop key set claude --provider ${name}`);
    await s.json(['key', 'rm', 'claude']);
    expect((await s.json(['key', 'ls'])).map(({ agent }) => agent)).toEqual(['codex']);
  },
);
