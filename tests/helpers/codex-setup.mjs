// A user's Codex with something of every kind set up. Each part has a word in capitals that shows where it arrived.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { spawn } from 'node:child_process';
import { blocker, described, ECHO_SERVER, hooksOn, writeScripts } from './claude-setup.mjs';
import { read, writeFiles } from './index.mjs';

/** What the laptop's own Codex says about the hooks that it has in `cwd`. */
export async function listCodexHooks(laptop, cwd) {
  const child = spawn('codex', ['app-server'], { cwd, env: laptop.env, stdio: ['pipe', 'pipe', 'ignore'] });
  const send = (id, method, params) => child.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
  send(1, 'initialize', { clientInfo: { name: 'lab', version: '1' } });
  for await (const line of createInterface({ input: child.stdout })) {
    const { id, result } = JSON.parse(line);
    if (id === 1) send(2, 'hooks/list', { cwds: [cwd] });
    if (id !== 2) continue;
    child.stdin.end();
    return result.data[0].hooks;
  }
  throw new Error('Codex listed no hooks.');
}

/** Trusts hooks as the user does in /hooks. */
export async function trustCodexHooks(laptop, cwd, isTrusted = () => true) {
  for (const { key, currentHash } of (await listCodexHooks(laptop, cwd)).filter(isTrusted)) {
    const [hash, content] = currentHash.split('/');
    const state = `trusted_hash = "${hash}"\n${content ? `trusted_content_hash = "${content}"\n` : ''}`;
    appendFileSync(join(laptop.home, '.codex/config.toml'), `[hooks.state.${JSON.stringify(key)}]\n${state}`);
  }
}

/** Puts `top` before the tables of the laptop's config.toml, and `tables` after them. */
export function addToCodexConfig({ home }, top, tables = '') {
  const config = read(home, '.codex/config.toml').replace('plugins = false', 'plugins = true');
  writeFiles(home, { '.codex/config.toml': `${top}\n${config}\n${tables}\n` });
}

const hooksFile = (...commands) => JSON.stringify({ hooks: hooksOn('PreToolUse', ...commands) });

function installPlugin(home, name) {
  const root = join(home, '.codex/plugins/cache/market', name, '1.0.0');
  const server = { command: 'node', args: ['./server.cjs'], cwd: '.', env: { WORD: name } };
  writeFiles(root, {
    '.codex-plugin/plugin.json': JSON.stringify({ name, version: '1.0.0' }),
    'skills/review/SKILL.md': described('review', name),
    'hooks/hooks.json': hooksFile('"${PLUGIN_ROOT}"/block.sh'),
    '.mcp.json': JSON.stringify({ mcpServers: { [`${name}_tools`]: server } }),
    'server.cjs': ECHO_SERVER,
  });
  writeScripts(root, { 'block.sh': blocker(`${name}-forbidden`) });
}

/** Sets it all up for `repo`, which is in a folder of the laptop's home. */
export async function richCodexSetup(laptop, repo) {
  const { home } = laptop;
  const server = (name, more = '') =>
    `[mcp_servers.${name}]\ncommand = "node"\nargs = ["${home}/tools/echo.cjs"]\n${more}\n`;
  addToCodexConfig(
    laptop,
    // This model is shown the tools of MCP servers in each request.
    `model = "lab-model"
model_instructions_file = "~/notes/base.md"
developer_instructions = "DEVELOPER_RULES"
project_root_markers = [".workspace"]
project_doc_fallback_filenames = ["TEAM.md"]
web_search = "disabled"`,
    `[shell_environment_policy]
inherit = "core"
set = { FROM_SETTINGS = "settings", DEPLOY_TOKEN = "hush-deploy" }
[agents.planner]
description = "NAMED_ROLE"
config_file = "../notes/planner.toml"
[[skills.config]]
path = "${home}/.agents/skills/unwanted/SKILL.md"
enabled = false
[plugins."kit@market"]
enabled = true
[plugins."off@market"]
enabled = false
${server('echo', 'env = { WORD = "user", API_TOKEN = "hush-echo" }')}
${server('disabled', 'enabled = false')}
[mcp_servers.local]
url = "http://127.0.0.1:9/mcp"`,
  );
  writeFiles(home, {
    '.codex/AGENTS.md': 'USER_RULES\n',
    '.codex/agents/critic.toml': 'name = "critic"\ndescription = "FOUND_ROLE"\ndeveloper_instructions = "Criticise."\n',
    '.codex/rules/default.rules': 'prefix_rule(pattern=["touch", "by-rule"], decision="forbidden")\n',
    '.codex/hooks.json': hooksFile('~/tools/block.sh', '~/tools/untrusted.sh'),
    '.agents/skills/deploy/SKILL.md': described('deploy', 'deploy'),
    '.agents/skills/unwanted/SKILL.md': described('unwanted', 'unwanted'),
    'notes/base.md': 'BASE_INSTRUCTIONS\n',
    'notes/planner.toml': 'developer_instructions = "Plan."\n',
    'tools/echo.cjs': ECHO_SERVER,
  });
  writeScripts(home, { 'tools/block.sh': blocker('user-forbidden'), 'tools/untrusted.sh': blocker('never-trusted') });
  for (const name of ['kit', 'off']) installPlugin(home, name);
  writeFiles(join(repo, '..'), {
    '.workspace': '',
    'TEAM.md': 'PARENT_RULES\n',
    '.agents/skills/above/SKILL.md': described('above', 'above'),
  });
  writeFiles(repo, {
    '.gitignore': 'AGENTS.override.md\n',
    'AGENTS.override.md': 'IGNORED_OVERRIDE\n',
    '.codex/config.toml': server('ofrepo', 'env = { WORD = "repo" }'),
    '.codex/hooks.json': hooksFile('./block.sh'),
  });
  writeScripts(repo, { 'block.sh': blocker('repo-forbidden') });
  await trustCodexHooks(laptop, repo, ({ command }) => !command.includes('untrusted'));
}
