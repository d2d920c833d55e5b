// A user's Claude Code with something of every kind set up. Each part has a word in capitals that shows where it arrived.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { read, writeFiles } from './index.mjs';

/** An MCP server with one tool, `echo`, which answers with the server's WORD variable. */
export const ECHO_SERVER = `const reply = (id, result) => console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === 'initialize')
    reply(id, { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'echo', version: '1' } });
  else if (method === 'tools/list') reply(id, { tools: [{ name: 'echo', description: 'Echoes.', inputSchema: { type: 'object' } }] });
  else if (method === 'tools/call') reply(id, { content: [{ type: 'text', text: 'echo:' + process.env.WORD + ':' + process.env.API_TOKEN }] });
  else if (id !== undefined) reply(id, {});
});
`;

/** A hook's script that blocks any call which has `word` in it. */
export const blocker = (word) => `#!/bin/sh\nif grep -q ${word}; then echo "no ${word} here" >&2; exit 2; fi\n`;
export const hooksOn = (event, ...commands) => ({
  [event]: [{ hooks: commands.map((command) => ({ type: 'command', command })) }],
});
export const described = (name, word, more = '') =>
  `---\nname: ${name}\ndescription: ${word}\n${more}---\nBody of ${word}.\n`;

export function changeJson(folder, name, change) {
  const value = JSON.parse(read(folder, name));
  change(value);
  writeFiles(folder, { [name]: JSON.stringify(value) });
}

export function writeScripts(folder, scripts) {
  writeFiles(folder, scripts);
  for (const name of Object.keys(scripts)) chmodSync(join(folder, name), 0o755);
}

function writePlugin(folder, name) {
  const word = name.toUpperCase();
  const server = { command: 'node', args: ['${CLAUDE_PLUGIN_ROOT}/server.cjs'], env: { WORD: name } };
  writeFiles(folder, {
    '.claude-plugin/plugin.json': JSON.stringify({ name, version: '1.0.0' }),
    'skills/review/SKILL.md': described('review', `${word}_SKILL`),
    'commands/ship.md': described('ship', `${word}_COMMAND`),
    'agents/critic.md': described('critic', `${word}_AGENT`),
    'hooks/hooks.json': JSON.stringify({ hooks: hooksOn('PreToolUse', '"${CLAUDE_PLUGIN_ROOT}"/block.sh') }),
    '.mcp.json': JSON.stringify({ mcpServers: { tools: server } }),
    'server.cjs': ECHO_SERVER,
  });
  writeScripts(folder, { 'block.sh': blocker(`${name}-forbidden`) });
}

/** Sets it all up for `repo`, which is in a folder of the laptop's home. Returns the flags to start Claude Code with. */
export async function richClaudeSetup(laptop, repo) {
  const { home } = laptop;
  const server = (WORD, more) => ({ command: 'node', args: [join(home, 'tools/echo.cjs')], env: { WORD, ...more } });
  writeFiles(home, {
    '.claude/CLAUDE.md': 'USER_RULES. See @~/notes/style.md and @extra.md, but not `@~/notes/private.md`.\n',
    '.claude/extra.md': 'USER_IMPORT\n',
    'notes/style.md': 'HOME_IMPORT @deeper.md\n',
    'notes/deeper.md': 'NESTED_IMPORT\n',
    'notes/private.md': 'NEVER_IMPORTED\n',
    'notes/team.md': 'PROJECT_IMPORT\n',
    'notes/prompt.md': 'APPENDED_PROMPT\n',
    '.claude/rules/tests.md': 'USER_RULE_FILE\n',
    '.claude/skills/deploy/SKILL.md': described('deploy', 'USER_SKILL'),
    '.claude/output-styles/terse.md': described('terse', 'OUTPUT_STYLE'),
    '.claude/settings.json': JSON.stringify({
      outputStyle: 'terse',
      includeGitInstructions: false,
      // On a busy machine the first request would otherwise not wait for every server.
      env: { FROM_USER: 'user', MCP_CONNECTION_NONBLOCKING: '0', MCP_CONNECT_TIMEOUT_MS: '60000' },
      hooks: { ...hooksOn('PreToolUse', '~/.claude/hooks/block.sh'), ...hooksOn('Notification', 'osascript -e beep') },
    }),
    '.claude/hooks/words.sh': 'WORD=user-forbidden\n',
    'tools/echo.cjs': ECHO_SERVER,
    'market/.claude-plugin/marketplace.json': JSON.stringify({
      name: 'market',
      owner: { name: 'Lab' },
      plugins: ['kit', 'off'].map((name) => ({ name, source: `./${name}` })),
    }),
  });
  writeScripts(home, {
    '.claude/hooks/block.sh': blocker('$WORD').replace('\n', '\n. "$HOME/.claude/hooks/words.sh"\n'),
  });
  for (const name of ['kit', 'off']) writePlugin(join(home, 'market', name), name);
  writePlugin(join(home, 'draft'), 'draft');
  writeFiles(join(repo, '..'), {
    'CLAUDE.md': 'PARENT_RULES\n',
    '.claude/rules/parent.md': 'PARENT_RULE_FILE\n',
    '.claude/skills/above/SKILL.md': described('above', 'PARENT_SKILL'),
  });
  writeFiles(repo, {
    '.gitignore': 'CLAUDE.local.md\n.claude/settings.local.json\n.claude/skills/mine\n',
    'CLAUDE.md': 'PROJECT_RULES @~/notes/team.md\n',
    'CLAUDE.local.md': 'LOCAL_RULES\n',
    '.claude/skills/mine/SKILL.md': described('mine', 'IGNORED_SKILL'),
    '.claude/settings.local.json': JSON.stringify({
      env: { FROM_LOCAL: 'local' },
      enabledMcpjsonServers: ['approved'],
      disabledMcpjsonServers: ['refused'],
    }),
    '.mcp.json': JSON.stringify({ mcpServers: { approved: server('approved'), refused: server('refused') } }),
  });
  changeJson(home, '.claude.json', (state) => {
    state.mcpServers = { mine: server('mine', { API_TOKEN: 'dummy-token-0123456789' }), paused: server('paused') };
    Object.assign(state.projects[repo], {
      mcpServers: { local: server('local') },
      disabledMcpServers: ['paused'],
      hasClaudeMdExternalIncludesApproved: true,
      hasClaudeMdExternalIncludesWarningShown: true,
    });
  });
  await laptop.sh(home, 'claude plugin marketplace add ./market; claude plugin install kit@market');
  return [
    ...['--plugin-dir', join(home, 'draft')],
    ...['--append-system-prompt-file', join(home, 'notes/prompt.md')],
    ...['--agents', JSON.stringify({ helper: { description: 'FLAG_AGENT', prompt: 'Help.' } })],
    ...['--mcp-config', JSON.stringify({ mcpServers: { flagged: server('flagged') } })],
    ...['--settings', JSON.stringify({ env: { FROM_FLAG: 'flag' } })],
  ];
}
