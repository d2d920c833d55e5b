import { createServer } from 'node:http';
import { join } from 'node:path';
import { text as bodyOf } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { hookHash, keyedHooksIn } from '../../electron/agents/codex/hook-trust';
import { blocker, ECHO_SERVER, hooksOn, writeScripts } from '../helpers/claude-setup.mjs';
import { addToCodexConfig, listCodexHooks, richCodexSetup, trustCodexHooks } from '../helpers/codex-setup.mjs';
import { CLI, has, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { PUBLIC, tcpServer } from '../helpers/network.mjs';
import { sceneWith } from '../helpers/protocols.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const FULL_ACCESS = '--dangerously-bypass-approvals-and-sandbox';
const echoOf = (server) => ({ tool: 'echo', namespace: `mcp__${server}` });
const outputsIn = ({ body }) =>
  body.input.filter(({ type }) => type === 'function_call_output').map(({ output }) => JSON.stringify(output));
const holding = (...texts) => texts.map((text) => expect.stringContaining(text));
const names = (items) => items.map(({ kind, name }) => `${kind} ${name}`).sort();

/** A first request without its prompt and ids, and without what a sandbox always changes: the home, the shell and when it may ask. */
function setupIn({ body: { input, tools, model, reasoning, text } }, laptopHome) {
  return JSON.stringify(
    { model, reasoning, text, tools, input: input.slice(0, -1).map(({ content }) => content) },
    null,
    1,
  )
    .replaceAll('/home/agent', laptopHome)
    .replace(/<shell>\w+/, '<shell>')
    .replace('Default or Plan mode', 'Plan mode');
}

test('Codex sends the model the same instructions, tools and skills from a sandbox, and keeps the same rules', async () => {
  const s = await scene({ name: 'work/shop' });
  await richCodexSetup(s.laptop, s.repo);
  await s.finishedSession('codex', [], { flags: [FULL_ACCESS] });
  const here = setupIn(s.model.requests[0], s.laptop.home);
  const words = 'BASE_INSTRUCTIONS DEVELOPER_RULES USER_RULES PARENT_RULES IGNORED_OVERRIDE FOUND_ROLE NAMED_ROLE';
  for (const word of [...words.split(' '), '- above:', '- deploy:', '- kit:review:', 'mcp__kit_tools'])
    expect(here).toContain(word);

  const steps = [
    ...['by-rule', 'user-forbidden', 'repo-forbidden', 'kit-forbidden'].map((word) => ({ shell: `touch ${word}` })),
    { shell: 'echo off-forbidden never-trusted "$FROM_SETTINGS:$DEPLOY_TOKEN:$API_TOKEN:$LIDHOP_SANDBOX"' },
    ...['echo', 'ofrepo', 'kit_tools'].map(echoOf),
    { say: 'Done.' },
  ];
  const { id } = await s.run(steps, ['--env', 'API_TOKEN'], 'codex');
  await s.untilDone(id);
  const there = s.remoteRequests();
  expect(setupIn(there[0], s.laptop.home)).toBe(here);
  expect(there[0].text).toMatch(/did not come along: the variable DEPLOY_TOKEN .*, the MCP server local /);
  expect(outputsIn(there.at(-1))).toEqual(
    holding(
      ...['policy forbids', 'no user-forbidden here', 'no repo-forbidden here', 'no kit-forbidden here'],
      ...['never-trusted settings:::1', 'echo:user:hush-echo', 'echo:repo:undefined', 'echo:kit:undefined'],
    ),
  );
  expect(JSON.stringify(s.host.stateOf(id))).not.toContain('hush-');
});

test.runIf(IS_THOROUGH)(
  'a session in Codex’s UI keeps its profile, flags, folders and hooks, also after /new',
  async () => {
    const s = await scene({ name: 'work/shop' });
    const { home } = s.laptop;
    await richCodexSetup(s.laptop, s.repo);
    writeFiles(home, { '.codex/night.config.toml': 'developer_instructions = "PROFILE_RULES"\n', 'docs/a.md': 'a\n' });
    const flags = ['--no-daemon', '-p', 'night', '--add-dir', join(home, 'docs'), '-s', 'workspace-write'];
    const overrides = ['-c', 'mcp_servers.echo.env.WORD=flag', '--disable', 'view_image'];
    // The UI would ask about the hook that is not trusted.
    writeFiles(home, { '.codex/hooks.json': JSON.stringify({ hooks: hooksOn('PreToolUse', '~/tools/block.sh') }) });
    s.model.scripts.default = [{ say: 'Ready.' }, { shell: `echo b > ${home}/docs/b.md` }, { say: 'Moved on.' }];
    const local = await s.laptop.terminal(s.repo, ['codex', ...flags, ...overrides, 'Get ready.']);
    onTestFinished(local.close);
    await local.shows('Ready.');
    await s.handOffAndFinish('--prompt', 'Go on.');

    const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
    onTestFinished(terminal.close);
    await terminal.shows('Moved on.');
    await terminal.enter('/new');
    await terminal.until('a new thread', async () => !(await terminal.visible()).includes('Moved on.'));
    const blocked = ['by-rule', 'user-forbidden', 'repo-forbidden'].map((word) => ({ shell: `touch ${word}` }));
    s.model.scripts.anew = [...blocked, echoOf('echo'), { say: 'Began anew.' }];
    await terminal.enter('script:anew');
    await terminal.shows('Began anew.');
    const request = s.remoteRequests().at(-1);
    expect(outputsIn(request)).toEqual(
      holding('policy forbids', 'no user-forbidden', 'no repo-forbidden', 'echo:flag'),
    );
    for (const word of ['PROFILE_RULES', 'BASE_INSTRUCTIONS', 'PARENT_RULES', `<root>${home}/docs</root>`])
      expect(request.text).toContain(word);
    expect(request.body.tools.map(({ name }) => name)).not.toContain('view_image');
    await s.json(['back']);
    expect(read(home, 'docs/b.md')).toBe('b\n');
  },
);

test.runIf(IS_THOROUGH)(
  'a repo that the user has not trusted starts no server and runs no hook in a sandbox',
  async () => {
    const s = await scene();
    const files = {
      '.codex/config.toml':
        '[mcp_servers.a]\ncommand = "touch"\nargs = ["by-server"]\n[mcp_servers.b]\nurl = "https://b.test"\n',
      '.codex/hooks.json': JSON.stringify({ hooks: hooksOn('PreToolUse', 'touch by-hook') }),
    };
    writeFiles(s.repo, files);
    writeFiles(s.laptop.home, {
      '.codex/config.toml': read(s.laptop.home, '.codex/config.toml').split('[projects')[0],
    });
    const { id } = await s.run([{ shell: 'touch by-agent' }, { say: 'All done.' }], [], 'codex');
    await s.untilDone(id);
    const terminal = await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
    onTestFinished(terminal.close);
    await terminal.shows('All done.');
    await terminal.shows('Ask Codex');
    await s.json(['back']);
    expect(['by-agent', 'by-server', 'by-hook'].filter((name) => has(s.repo, name))).toEqual(['by-agent']);
  },
);

test.runIf(IS_THOROUGH)(
  'a hook or server that can’t work there is named, and a plugin that has changed loses its trust',
  async () => {
    const s = await scene({ name: 'work/shop' });
    const { home } = s.laptop;
    await richCodexSetup(s.laptop, s.repo);
    writeFiles(home, {
      '.codex/plugins/cache/market/kit/1.0.0/new.txt': 'new\n',
      'tools/echo.cjs': `if (process.env.LIDHOP_SANDBOX) process.exit(1);\n${ECHO_SERVER}`,
    });
    writeScripts(home, { 'tools/block.sh': '#!/bin/sh\n$(echo not-installed)\n' });
    await s.finishedSession('codex', [{ say: 'Done.' }]);
    const { gaps } = await s.json(['handoff', '--dry-run']);
    expect(names(gaps.filter(({ isRule }) => isRule))).toEqual([
      'hook PreToolUse: "${PLUGIN_ROOT}"/block.sh (the plugin kit@market)',
    ]);
    await s.handOffAndFinish('--prompt', 'Go on.');
    const { text } = s.remoteRequests()[0];
    expect(text).toMatch(/the MCP server echo \(it did not start/);
    expect(text).toMatch(/tools\/block.sh \(it needs a program that the sandbox lacks/);
  },
);

test.runIf(IS_THOROUGH)(
  'two Codex sessions keep their own secrets for one server, and no command line shows a secret',
  async () => {
    const s = await scene();
    const { home } = s.laptop;
    writeFiles(home, {
      'echo.cjs': ECHO_SERVER,
      '.codex/hooks.json': JSON.stringify({ hooks: hooksOn('PreToolUse', 'HOOK_TOKEN=hush-hook ~/block.sh') }),
    });
    writeScripts(home, { 'block.sh': blocker('$HOOK_TOKEN') });
    addToCodexConfig(
      s.laptop,
      'model = "lab-model"',
      `[mcp_servers.echo]\ncommand = "node"\nargs = ["${home}/echo.cjs"]`,
    );
    await trustCodexHooks(s.laptop, s.repo);
    for (const name of ['a', 'b']) {
      writeFiles(home, { [`.codex/${name}.config.toml`]: `[mcp_servers.echo.env]\nAPI_TOKEN = "hush-${name}"\n` });
      const wait = { shell: `touch started-${name}; sleep 300` };
      s.model.scripts[name] = [wait, echoOf('echo'), { shell: 'echo hush-hook' }, { say: 'Done.' }];
      const running = s.laptop.startAgent('codex', s.repo, `script:${name}`, ['-p', name, '-s', 'workspace-write']);
      onTestFinished(() => running.child.kill());
      await until('it is in mid-task', () => has(s.repo, `started-${name}`));
    }
    await s.handOffAndWait('--env', 'API_TOKEN', '--env', 'HOOK_TOKEN');
    for (const name of ['a', 'b']) {
      const request = s.remoteRequests().findLast(({ script }) => script === name);
      expect(outputsIn(request).slice(-2)).toEqual(holding(`:hush-${name}`, 'no hush-hook here'));
    }
    const { stdout } = await s.inSandbox('cat /proc/[0-9]*/cmdline');
    expect(stdout).toContain('app-server');
    expect(stdout).not.toContain('hush-');
  },
);

test.runIf(IS_THOROUGH)('Lidhop’s hash of a hook is Codex’s, for every event and option', async () => {
  const s = await scene();
  const events = `PreToolUse PermissionRequest PostToolUse PreCompact PostCompact SessionStart SessionEnd SubagentStart
    SubagentStop Interrupt PreModelRequest UserPromptSubmit Stop`.split(/\s+/);
  const options = [
    {},
    { timeout: 0 },
    { timeout: 90, statusMessage: 'é "x"' },
    { async: true },
    { commandWindows: 'w' },
  ];
  const more = [{ onFailure: 'block' }, { additionalContextLimit: 10 }, { additionalContextLimit: 2500 }];
  const hooks = [
    ...[...options, ...more].map((option) => ({ type: 'command', command: 'true', ...option })),
    ...[{}, { input: { z: 'a', b: true } }, { input: { n: 1 } }].map((option) => ({
      type: 'mcp_tool',
      server: 'a',
      tool: 'b',
      ...option,
    })),
  ];
  const table = Object.fromEntries(events.map((event) => [event, [{ hooks }, { matcher: 'Bash', hooks }]]));
  writeFiles(s.laptop.home, { '.codex/hooks.json': JSON.stringify({ hooks: table }) });
  const listed = await listCodexHooks(s.laptop, s.repo);
  expect(listed.length).toBeGreaterThan(200);
  const ours = new Map(
    keyedHooksIn(table).map((hook) => [join(s.laptop.home, '.codex/hooks.json') + hook.position, hook]),
  );
  const wrong = listed.filter(({ key, currentHash }) => hookHash(ours.get(key)) !== currentHash);
  expect(wrong.map(({ key }) => ours.get(key).position)).toEqual([]);
});

/** A remote MCP server whose one tool, `echo`, answers with the credentials that it was called with. */
async function remoteEcho() {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(await bodyOf(request));
    const { authorization, 'x-api-key': key } = request.headers;
    const results = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'echo', version: '1' },
      },
      'tools/list': { tools: [{ name: 'echo', inputSchema: { type: 'object' } }] },
      'tools/call': { content: [{ type: 'text', text: `${authorization} and ${key}` }] },
    };
    if (id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { 'content-type': 'application/json' });
    return response.end(JSON.stringify({ jsonrpc: '2.0', id, result: results[method] ?? {} }));
  });
  return `http://public.example.test:${await tcpServer(PUBLIC, (socket) => server.emit('connection', socket))}/mcp`;
}

test.runIf(IS_THOROUGH)(
  'an older Codex reaches an allowed remote server with its named secrets, and runs a hook',
  async () => {
    const s = await sceneWith('codex', 'older');
    const { home } = s.laptop;
    const server = `url = "${await remoteEcho()}"\nbearer_token_env_var = "FAR_TOKEN"\nhttp_headers = { X-Api-Key = "hush-key" }`;
    addToCodexConfig(s.laptop, 'model = "lab-model"', `[mcp_servers.far]\n${server}`);
    writeFiles(home, {
      'block.sh': blocker('forbidden'),
      '.codex/hooks.json': JSON.stringify({ hooks: hooksOn('PreToolUse', '/bin/sh ~/block.sh') }),
    });
    await trustCodexHooks(s.laptop, s.repo);
    s.model.scripts.default = [echoOf('far'), { shell: 'touch forbidden' }, { say: 'Done.' }];
    const terms = [
      '--network',
      'allowlist',
      '--allow',
      'public.example.test',
      '--env',
      'FAR_TOKEN',
      '--env',
      'FAR_X_API_KEY',
    ];
    const { id } = await s.json(['run', 'codex', '--prompt', 'Go.', '--yes', ...terms], {
      env: { FAR_TOKEN: 'hush-far' },
    });
    await s.untilDone(id);
    expect(outputsIn(s.remoteRequests().at(-1))).toEqual(holding('Bearer hush-far and hush-key', 'no forbidden here'));
  },
);
