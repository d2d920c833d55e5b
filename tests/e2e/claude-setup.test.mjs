// The real Claude Code with a user's whole set-up: what it sends to the model is the same in a sandbox as on the laptop.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  blocker,
  changeJson,
  described,
  ECHO_SERVER,
  hooksOn,
  richClaudeSetup,
  writeScripts,
} from '../helpers/claude-setup.mjs';
import { CLI, read, scene, until, writeFiles } from '../helpers/index.mjs';
import { PUBLIC } from '../helpers/network.mjs';
import { sceneWith } from '../helpers/protocols.mjs';
import { IS_THOROUGH } from '../lab/places.mjs';

const CALLS = [
  ...['user', 'kit', 'draft'].map((owner) => ({ shell: `echo ${owner}-forbidden` })),
  { shell: 'echo $FROM_USER $FROM_LOCAL $FROM_FLAG' },
  { tool: 'Skill', input: { skill: 'kit:review' } },
  ...['mine', 'approved', 'plugin_kit_tools'].map((server) => ({ tool: `mcp__${server}__echo` })),
];
const RESULTS = [
  ...['user', 'kit', 'draft'].map((owner) => `no ${owner}-forbidden here`),
  'user local flag',
  'Launching skill: kit:review',
  'echo:mine:dummy-token-0123456789',
  'echo:approved:undefined',
  'echo:kit:undefined',
].map((text) => expect.stringContaining(text));

const blocksOf = ({ body }) => body.messages.flatMap(({ content }) => content);
const resultsIn = (request) =>
  blocksOf(request).flatMap((block) => (block.type === 'tool_result' ? JSON.stringify(block.content) : []));

/** What Claude Code adds because somebody can answer it, and because approvals are skipped. */
const OF_THE_MODE =
  /^(?:AskUserQuestion|(?:Enter|Exit)PlanMode|While bypass permissions mode .*|You can do much of your work .*)$/;

/** The system prompt, instructions, skills, subagents and tools in the first request of a conversation. */
function setupIn(request, home) {
  const { system, tools } = request.body;
  const texts = [...system.slice(1), ...blocksOf(request)].map(({ text }) => text);
  const lines = texts
    .filter((text) => !/^(?:<(?:local-)?command|Do the task|script:)/.test(text))
    .flatMap((text) => text.replaceAll('/home/agent', home).split('\n'));
  return [...lines, ...tools.map(({ name }) => name)].filter((line) => line && !OF_THE_MODE.test(line)).sort();
}

/** A resumed conversation repeats what the laptop had loaded, so only a new one shows what the sandbox has. */
async function newConversation(s) {
  s.model.scripts.fresh = [{ say: 'Hello.' }];
  for (const prompt of ['/clear', 'script:fresh']) await s.json(['send', '--prompt', prompt]);
  return until('the model is asked', () => s.remoteRequests().find(({ script }) => script === 'fresh'));
}

const wordsIn = ({ text }) =>
  [...new Set(text.match(/(?:[A-Z]+_(?:RULES?|IMPORT|SKILL|AGENT|COMMAND|PROMPT|STYLE)|mcp__\w+)/g))].sort();

test('the agent has the same instructions, skills, tools and hooks in a sandbox', async () => {
  const s = await scene({ name: 'work/shop' });
  const flags = await richClaudeSetup(s.laptop, s.repo);
  await s.startWorking('claude', [...CALLS, { say: 'Done.' }], { flags });
  const [here] = s.model.requests;
  expect(wordsIn(here)).toHaveLength(27);

  await s.handOffAndFinish('--env', 'API_TOKEN');
  expect(resultsIn(s.remoteRequests().at(-1)).slice(1)).toEqual(RESULTS);
  expect(s.remoteRequests()[0].text).toContain('Notification: osascript');
  expect(setupIn(await newConversation(s), s.laptop.home)).toEqual(setupIn(here, s.laptop.home));
});

describe.runIf(IS_THOROUGH)('Claude Code’s set-up', () => {
  test('goes from the real UI to the real UI, and comes home with no trace of it in the repo', async () => {
    const s = await scene({ name: 'work/shop' });
    const flags = await richClaudeSetup(s.laptop, s.repo);
    const local = await s.laptop.terminal(s.repo, ['claude', '--allowedTools=Bash', ...flags, '--', 'Do the task.']);
    onTestFinished(local.close);
    await s.startWorking('claude', [{ say: 'Done.' }], { start: () => ({}) });
    await s.handOffAndFinish('--env', 'API_TOKEN');

    const remote = await s.laptop.terminal(s.repo, ['node', CLI, 'attach']);
    onTestFinished(remote.close);
    await remote.shows('bypass permissions');
    await remote.enter('/clear');
    await remote.until('the conversation is cleared', async () => !(await remote.visible()).includes('Done.'));
    s.model.scripts.calls = [...CALLS, { say: 'All tried.' }];
    await remote.enter('script:calls');
    await remote.shows('All tried.');
    const calls = s.remoteRequests().filter(({ script }) => script === 'calls');
    expect(resultsIn(calls.at(-1))).toEqual(RESULTS);
    expect(wordsIn(calls.at(-1))).toEqual(expect.arrayContaining(wordsIn(s.model.requests[0])));
    expect((await s.json(['back'])).files).toEqual([]);
  });

  test('works where no path is the laptop’s, and again after a return', async () => {
    const s = await scene({ name: 'work/shop', hostSettings: { isolation: 'none' } });
    const flags = await richClaudeSetup(s.laptop, s.repo);
    writeFiles(s.laptop.home, {
      '.claude/rules/far.md': `@${s.laptop.home}/notes/far.md`,
      'notes/far.md': 'ABSOLUTE_IMPORT',
    });
    await s.startWorking('claude', [...CALLS, { say: 'Done.' }], {
      flags: [...flags, '--allowedTools', 'Skill', 'mcp__mine', 'mcp__approved', 'mcp__plugin_kit_tools'],
    });
    await s.handOffAndFinish('--env', 'API_TOKEN');
    expect(resultsIn(s.remoteRequests().at(-1)).slice(1)).toEqual(RESULTS);
    await s.json(['back']);
    await s.handOffAndFinish();
    expect(wordsIn(await newConversation(s))).toEqual(wordsIn(s.model.requests[0]));
  });

  test('has its extra folders, and the hooks of a skill', async () => {
    const s = await scene();
    const { home } = s.laptop;
    const hooks = `hooks: ${JSON.stringify(hooksOn('PreToolUse', '~/bin/careful.sh'))}\n`;
    writeScripts(home, { 'bin/careful.sh': blocker('reckless') });
    writeFiles(home, {
      'lib/.claude/skills/build/SKILL.md': described('build', 'FOLDER_SKILL'),
      'docs/a.md': 'a\n',
      '.claude/skills/careful/SKILL.md': described('careful', 'CAREFUL_SKILL', hooks),
      '.claude/settings.json': JSON.stringify({
        permissions: { additionalDirectories: ['~/docs'], deny: ['Read(~/docs/a.md)'] },
      }),
    });
    const steps = [
      { tool: 'Skill', input: { skill: 'careful' } },
      { shell: 'echo reckless' },
      { tool: 'Read', input: { file_path: join(home, 'docs/a.md') } },
      { shell: 'echo new > ../lib/new.txt' },
    ];
    await s.startWorking('claude', [...steps, { say: 'Done.' }], { flags: ['--add-dir', '../lib'] });
    await s.handOffAndFinish();
    expect(resultsIn(s.remoteRequests().at(-1)).slice(2, 4)).toEqual([
      expect.stringContaining('no reckless here'),
      expect.stringContaining('denied'),
    ]);
    const { text } = await newConversation(s);
    for (const part of ['FOLDER_SKILL', join(home, 'lib'), join(home, 'docs')]) expect(text).toContain(part);
    await s.json(['back']);
    expect(read(home, 'lib/new.txt')).toBe('new\n');
  });

  test('names a hook and a server that turn out not to work there', async () => {
    const s = await scene();
    const { home } = s.laptop;
    // Nothing in the text of either says which file it loads.
    const load = "require(['', 'opt', 'absent'].join('/'));\n";
    writeFiles(home, {
      'check.cjs': load,
      'server.cjs': load + ECHO_SERVER,
      '.claude/settings.json': JSON.stringify({ hooks: hooksOn('PreToolUse', 'node ~/check.cjs') }),
    });
    changeJson(
      home,
      '.claude.json',
      (state) => (state.mcpServers = { broken: { command: 'node', args: [join(home, 'server.cjs')] } }),
    );
    await s.finishedSession('claude');
    const said = JSON.stringify(await s.json(['handoff', '--yes']));
    expect(said).toMatch(/PreToolUse: node ~\/check.cjs.*Cannot find module/);
    expect(said).toMatch(/broken.*did not start/);
  });

  test('reaches a remote server under an allowlist, with the header that was named', async () => {
    const s = await scene();
    const remote = createServer(async (request, response) => {
      if (request.method !== 'POST') return response.writeHead(405).end();
      const { id, method, params } = await json(request);
      const result = {
        initialize: {
          protocolVersion: params?.protocolVersion,
          capabilities: { tools: {} },
          serverInfo: { name: 'far', version: '1' },
        },
        'tools/list': { tools: [{ name: 'whoami', inputSchema: { type: 'object' } }] },
        'tools/call': { content: [{ type: 'text', text: request.headers.authorization }] },
      }[method];
      if (id === undefined) return response.writeHead(202).end();
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, result: result ?? {} }));
    });
    await once(remote.listen(0, PUBLIC), 'listening');
    onTestFinished(() => remote.close().closeAllConnections());
    const far = {
      type: 'http',
      url: `http://public.example.test:${remote.address().port}/mcp`,
      headers: { Authorization: 'Bearer dummy-1234' },
    };
    changeJson(s.laptop.home, '.claude.json', (state) => (state.mcpServers = { far }));
    await s.finishedSession('claude', [{ tool: 'mcp__far__whoami' }, { say: 'Done.' }]);
    await s.handOffAndFinish('--network', 'allowlist', '--allow', 'public.example.test', '--env', 'FAR_AUTHORIZATION');
    expect(resultsIn(s.remoteRequests().at(-1))).toEqual([expect.stringContaining('Bearer dummy-1234')]);
  });

  test('works with an older release', async () => {
    const s = await sceneWith('claude', 'older', { name: 'work/shop' });
    const flags = await richClaudeSetup(s.laptop, s.repo);
    await s.startWorking('claude', [...CALLS, { say: 'Done.' }], { flags });
    await s.handOffAndFinish('--env', 'API_TOKEN');
    expect(resultsIn(s.remoteRequests().at(-1)).slice(1)).toEqual(RESULTS);
  });
});
