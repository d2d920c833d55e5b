import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, gate, has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const input = { prompt: 'Finish there.', deadline: '20m' };
const HAND_OFF = {
  claude: { tool: 'mcp__lidhop__handoff_session', input },
  codex: { tool: 'handoff_session', namespace: 'mcp__lidhop', input },
};

/** The agent calls the tool. Its next step is answered only once the session has left the laptop. */
async function selfMovingScene(agent) {
  const s = await scene();
  writeFiles(s.repo, { '.env': 'A=1' });
  await Promise.all([s.json(['mcp', 'install']), s.json(['mcp', 'allow', '--yes'])]);
  const next = gate();
  s.model.scripts.move = [HAND_OFF[agent], { shell: 'ls -A > seen.txt', hold: next.promise }, { say: 'Done.' }];
  const expectMoved = async () => {
    const { text, index } = await until('the sandbox’s agent calls the model', () =>
      s.remoteRequests().find(({ script }) => script === 'move'),
    );
    expect([index, text]).toEqual([1, expect.stringMatching(/this session continues in that sandbox.*Finish there/s)]);
    expect(text).not.toContain('was cut off');
    next.open();
    const view = await s.json(['wait']);
    await s.json(['back', '--yes']);
    expect(read(s.repo, 'seen.txt')).not.toContain('.env');
    return view;
  };
  return { ...s, expectMoved };
}

test.runIf(IS_THOROUGH)(
  'Claude Code hands itself off after /clear, and takes the repo’s other working session along',
  async () => {
    const s = await selfMovingScene('claude');
    const terminal = await s.laptop.terminal(s.repo, ['claude', '--allowedTools', 'mcp__lidhop']);
    s.model.scripts.first = [{ say: 'Hello there.' }];
    await terminal.shows('❯');
    await terminal.enter('script:first');
    await terminal.shows('Hello there.');
    await terminal.enter('/clear');
    const other = await s.startWorking('claude', []);
    const connected = `grep -rl 'Successfully connected' ~/.cache/claude-cli-nodejs/*/mcp-logs-lidhop | wc -l`;
    await until('both have the tools', async () => Number(await s.sh(connected)) >= 2);
    await terminal.enter('script:move');
    await terminal.shows('[exit');
    const { sessions } = await s.expectMoved();
    await other.done;
    expect(sessions.map(({ agentState }) => agentState)).toEqual(['done', 'done']);
    const sentBy = (name) => s.remoteRequests().find(({ script }) => script === name).text;
    expect(sentBy('move')).not.toContain('Hello there.');
    expect(sentBy('default')).not.toContain('Finish there.');
  },
);

test.runIf(IS_THOROUGH)(
  'Codex hands itself off, to the first free fallback when the host is down, and its other settings stay',
  async () => {
    const s = await selfMovingScene('codex');
    const spare = await s.newHost();
    await s.laptop.addHost('spare', spare);
    const list = JSON.parse(read(s.laptop.dataFolder, 'hosts.json'));
    list.hosts.push({ ...list.hosts[1], name: 'dear', usdPerHour: 2 });
    writeFiles(s.laptop.dataFolder, { 'hosts.json': JSON.stringify({ ...list, fallback: ['dear', 'spare'] }) });
    s.host.mode = 'down';
    expect(read(s.laptop.home, '.codex/config.toml')).toMatch(
      /check_for_update_on_startup = false.*mcp_servers\.lidhop/s,
    );
    const approved = ['-c', 'mcp_servers.lidhop.default_tools_approval_mode="approve"', '-s', 'workspace-write'];
    // Codex starts its first turn without a server that is slow to come up, unless that is required.
    const local = s.laptop.startAgent('codex', s.repo, 'script:move', [
      ...approved,
      '-c',
      'mcp_servers.lidhop.required=true',
    ]);
    const { deadline, host } = await s.expectMoved();
    expect(host).toBe('spare');
    await local.done;
    expect(Date.parse(deadline) - Date.now()).toBeLessThan(20 * 60_000);
  },
);

test('through the SDK’s client, an agent gets no more than the user gave, and failures are told', async () => {
  const s = await scene();
  const { laptop, host } = s;
  const hosts = JSON.parse(read(laptop.dataFolder, 'hosts.json'));
  hosts.hosts.push({ ...hosts.hosts[0], name: 'dear', usdPerHour: 2 });
  writeFiles(laptop.dataFolder, { 'hosts.json': JSON.stringify(hosts) });
  writeFiles(s.repo, { '.env': 'A=1', '.lidhop.json': '{ "includeEnv": true, "budget": "none" }' });
  const local = await s.startWorking('codex', [{ shell: 'echo far' }, { say: 'Done.' }]);
  const { sessionId: threadId } = await s.json(['handoff', '--dry-run']);
  const connect = async (onQuestion, more = {}) => {
    const client = new Client({ name: 'test', version: '1' }, { capabilities: onQuestion ? { elicitation: {} } : {} });
    if (onQuestion) client.setRequestHandler(ElicitRequestSchema, ({ params }) => onQuestion(params.message));
    const env = { ...laptop.env, ...more };
    await client.connect(new StdioClientTransport({ command: 'node', args: [CLI, 'mcp'], cwd: s.repo, env }));
    onTestFinished(() => client.close());
    return async (name, args = {}, _meta = { threadId }) => {
      const result = await client.callTool({ name, arguments: args, _meta }, undefined, { timeout: 170_000 });
      return result.isError ? result.content[0].text : result.structuredContent;
    };
  };

  const call = await connect();
  expect(await call('handoff_session', {}, {})).toContain('no_session');
  expect(await call('handoff_session')).toMatch(/not_approved.*lidhop mcp allow/);
  expect(await call('handoff_session', { budget: 100 })).toMatch(/Unrecognized key/);
  let answer = { action: 'decline' };
  const questions = [];
  const held = { HOLD_AT: 'handoff: local agent ended', HOLD_FILE: join(s.folder, 'held') };
  const NODE_OPTIONS = `--import ${join(import.meta.dirname, '../helpers/hold-at-step.mjs')}`;
  const recordAndAnswer = (text) => {
    questions.push(text);
    return answer;
  };
  const asking = await connect(recordAndAnswer, { ...held, NODE_OPTIONS });
  expect(await asking('handoff_session')).toContain('did not approve');
  answer = { action: 'accept', content: { approve: true } };
  expect(await asking('handoff_session', { host: 'dear' })).toContain('paid host');
  expect(questions).toEqual(Array(2).fill(expect.stringMatching(/to box.*\.env files stay.*\$10\.00/s)));

  await s.json(['mcp', 'deny']);
  expect([await asking('handoff_session'), questions.length]).toEqual([expect.stringContaining('not_approved'), 2]);
  await s.json(['mcp', 'allow', '--yes']);

  host.mode = 'down';
  expect(await call('handoff_session')).toContain('host_unreachable');
  expect(local.child.exitCode).toBe(null);
  host.mode = 'up';

  // This one fails after its answer, when there is no agent left to tell.
  const { id } = await asking('handoff_session');
  await until('the agent has been ended', () => has(held.HOLD_FILE));
  await host.destroySandbox(id);
  rmSync(held.HOLD_FILE);
  await until('a message is left', () => has(laptop.dataFolder, 'messages'));
  await until('the user is told', async () =>
    /the agent’s handoff failed.*codex resume/.test((await s.lidhop(['ls'])).stderr),
  );

  const moved = await s.handOffAndWait();
  expect((await call('list_sandboxes')).sandboxes).toMatchObject([{ id: moved.id }]);
  expect(await call('sandbox_status')).toMatchObject({ id: moved.id, agentState: 'done', question: null });
  expect(await call('sandbox_logs', { session: 'no-such' })).toContain('no_session');
  expect(JSON.stringify(await call('sandbox_logs', { id: moved.id, limit: 5 }))).toContain('echo far');
  expect(await call('sandbox_status', { id: 'no-such' })).toContain('no_sandbox');
});
