import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { hookHash } from '../../electron/agents/codex/hook-trust';
import { prepareServer } from '../../electron/agents/codex/launch';
import { readCodexSetup } from '../../electron/agents/codex/setup';
import { folderWith } from './support/folder.mjs';

const names = (items) => items.map(({ kind, name }) => `${kind} ${name}`).sort();
const hook = (command, more) => ({ type: 'command', command, ...more });
const hooksFile = (...hooks) => JSON.stringify({ hooks: { PreToolUse: [{ hooks }] } });

/** A laptop with Codex's folder, the administrator's and a repo, which is trusted unless `trust` says otherwise. */
function laptop(files, { trust = 'trusted' } = {}) {
  const root = folderWith();
  const place = { home: join(root, 'codex'), repo: join(root, 'repo'), cwd: join(root, 'repo'), id: '' };
  const given = typeof files === 'function' ? files(root) : files;
  const projects = `\n[projects.${JSON.stringify(place.repo)}]\ntrust_level = "${trust}"\n`;
  const all = { 'repo/README.md': '', ...given, 'codex/config.toml': (given['codex/config.toml'] ?? '') + projects };
  for (const [path, content] of Object.entries(all)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  execFileSync('git', ['init', '-q', place.repo]);
  const request = { mainRepo: place.repo, namedVariables: [], network: { mode: 'open', allow: [] } };
  const read = (more) => readCodexSetup(place, { ...request, ...more }, join(root, 'etc'));

  /** Prepares a launch with the laptop's own repo standing in for the sandbox's. */
  async function launch({ forSandbox, secrets }, env = {}) {
    const home = join(root, 'there');
    const agentSetup = forSandbox && JSON.parse(JSON.stringify(forSandbox));
    const session = { folder: '', permissions: {}, agentSettings: { personality: 'older' }, agentSetup };
    const layout = { repo: place.repo, home: '/home/agent' };
    const context = { session, sessionsOfAgent: [session], position: 0, layout, home, cwd: place.cwd, env, secrets };
    const command = await prepareServer({ ...context, modelUrl: 'http://model', pathInSandbox: (path) => path });
    const flags = parse(command.args.filter((word) => word !== '-c').join('\n'));
    return { ...command, flags, config: parse(readFileSync(join(home, 'config.toml'), 'utf8')) };
  }
  return { root, read, launch };
}

describe.skipIf(process.platform === 'win32')('Codex’s set-up', () => {
  test('each layer outranks the one before, unknown settings travel, and providers and logins don’t', async () => {
    const from = (layer, keys) => [...keys].map((key) => `${key} = "${layer}"\n`).join('');
    const { read } = laptop({
      'etc/config.toml': from('system', 'abcdef'),
      'codex/config.toml': `\uFEFF${from('user', 'bcdef').replaceAll('\n', '\r\n')}forced_login_method = "chatgpt"
[model_providers.mine]
experimental_bearer_token = "hush"
[mcp_servers.lidhop]
command = "lidhop"`,
      'codex/night.config.toml': from('profile', 'cdef'),
      'repo/.codex/config.toml': from('project', 'def'),
      'etc/managed_config.toml': from('managed', 'f'),
    });
    const flags = ['-p', 'night', '-c', 'e=flag', '--config=f="flag"', '--enable', 'x', '--disable', 'y', '--search'];
    const { forSandbox, gaps } = await read({ launchArguments: flags });
    expect(forSandbox.settings).toEqual({
      ...{ a: 'system', b: 'user', c: 'profile', d: 'project', e: 'flag', f: 'managed' },
      features: { x: true, y: false },
      web_search: 'live',
    });
    expect(gaps).toEqual([]);
  });

  test('only the hooks that the user trusts and has left on travel, and never Lidhop’s own', async () => {
    const commands = ['echo on', 'echo off', 'echo new', 'echo changed', 'sh lidhop-fence.sh', 'osascript -e x'];
    const { read } = laptop((root) => {
      const state = (index, command, more = '') =>
        `[hooks.state."${root}/codex/hooks.json:pre_tool_use:0:${index}"]
trusted_hash = "${hookHash({ event: 'PreToolUse', hook: hook(command) })}"\n${more}\n`;
      const [on, off, , , fence, mac] = commands;
      return {
        'codex/hooks.json': hooksFile(...commands.map((command) => hook(command))),
        'codex/config.toml': [state(0, on), state(1, off, 'enabled = false'), state(4, fence), state(5, mac)]
          .concat(state(3, 'echo earlier'))
          .join(''),
        'repo/.codex/config.toml': state(2, 'echo new'),
      };
    });
    const { carried, gaps } = await read();
    expect(names(carried)).toEqual(['hook PreToolUse: echo on']);
    expect(gaps).toMatchObject([
      { name: 'PreToolUse: echo changed', isRule: true },
      { name: 'PreToolUse: osascript -e x', isRule: true },
    ]);
    const bypassed = await read({ launchArguments: ['--dangerously-bypass-hook-trust'] });
    expect(bypassed.forSandbox.hooks.map((each) => each.hook.command)).toEqual(['echo on', 'echo new', 'echo changed']);
    expect((await read({ launchArguments: ['--disable', 'hooks'] })).forSandbox.hooks).toEqual([]);
  });

  test('a server that is tied to the laptop, or needs a secret that was not named, is named with its fix', async () => {
    const { read } = laptop({
      'codex/config.toml': `[mcp_servers]
open = { url = "https://docs.example/mcp" }
closed = { url = "https://other.example/mcp" }
local = { url = "http://localhost:3845/mcp" }
signed = { url = "https://docs.example/a" }
bearer = { url = "https://docs.example/b", bearer_token_env_var = "DOCS_TOKEN" }
header = { url = "https://docs.example/c", http_headers = { "X-Api-Key" = "hush" } }
app = { command = "/Applications/Pen.app/Contents/MacOS/mcp" }
passed = { command = "npx", args = ["-y", "x"], env_vars = ["PATH", "X_TOKEN"], required = true }
off = { command = "x", enabled = false }`,
      'codex/.credentials.json': JSON.stringify({ 'signed|1': { server_name: 'signed', access_token: 'hush' } }),
    });
    const network = { mode: 'allowlist', allow: ['docs.example'] };
    const setup = await read({ network });
    expect(Object.keys(setup.forSandbox.settings.mcp_servers)).toEqual(['open', 'passed']);
    expect(Object.fromEntries(setup.gaps.map(({ name, fix, reason }) => [name, fix ?? reason]))).toEqual({
      closed: 'To let it, add --allow other.example.',
      local: expect.stringContaining('this computer'),
      signed: expect.stringContaining('logins never move'),
      bearer: 'To send it, add --env DOCS_TOKEN.',
      header: 'To send it, add --env HEADER_X_API_KEY.',
      app: expect.stringContaining('Pen.app'),
      X_TOKEN: 'To send it, add --env X_TOKEN.',
    });
    expect(setup.programs.map(({ program }) => program)).toEqual(['npx']);
    expect(JSON.stringify(setup)).not.toContain('hush');

    const named = await read({ network, namedVariables: ['DOCS_TOKEN', 'HEADER_X_API_KEY'] });
    expect(Object.keys(named.forSandbox.settings.mcp_servers)).toEqual(['open', 'bearer', 'header', 'passed']);
    expect([named.providedVariables, Object.values(named.secrets)]).toEqual([['HEADER_X_API_KEY'], ['hush']]);
    expect(JSON.stringify(named.forSandbox)).not.toContain('hush');
  });

  test('servers and commands get the sandbox’s proxy and registries, and a secret is on no command line', async () => {
    const { read, launch } = laptop({
      'codex/config.toml': `[shell_environment_policy]\ninherit = "none"\ninclude_only = ["A"]
[mcp_servers.a]\ncommand = "npx"\nenv = { TOKEN = "hush" }`,
    });
    const needed = { PATH: '/bin', HTTPS_PROXY: 'http://127.0.0.1:1', PIP_INDEX_URL: 'http://mirror' };
    const setup = await read({ namedVariables: ['TOKEN'] });
    const { config, args } = await launch(setup, { ...needed, OTHER: 'x', NPM_CONFIG_TOKEN: 'y' });
    expect(config.mcp_servers.a).toMatchObject({ env: { TOKEN: 'hush' }, env_vars: Object.keys(needed) });
    expect(config.shell_environment_policy).toMatchObject({ set: needed, include_only: ['A', ...Object.keys(needed)] });
    expect(args.join()).not.toContain('hush');
  });

  test('a repo that is not trusted adds nothing, and its servers are turned off', async () => {
    const files = { 'repo/.codex/config.toml': 'a = 1\n[mcp_servers."x.y"]\ncommand = "x"\n' };
    const { read, launch } = laptop(files, { trust: 'untrusted' });
    const setup = await read();
    expect(setup.carried).toEqual([]);
    const { flags, config } = await launch(setup);
    expect(flags.mcp_servers['x.y'].enabled).toBe(false);
    expect(Object.values(config.projects)).toEqual([{ trust_level: 'untrusted' }]);
  });

  test('a session that moved without its set-up starts with its older settings, and with no hook', async () => {
    const { launch } = laptop({ 'repo/.codex/config.toml': '[mcp_servers.x]\ncommand = "x"\nrequired = true\n' });
    const { flags, config, threadParams } = await launch({ secrets: {} });
    expect(flags).toEqual({
      sandbox_workspace_write: { network_access: false },
      mcp_servers: { x: { required: false } },
    });
    expect([config.personality, Object.values(config.projects), threadParams]).toEqual([
      'older',
      [{ trust_level: 'trusted' }],
      {},
    ]);
  });

  test('the administrator’s requirements apply, or need a yes', async () => {
    const { read } = laptop({
      'etc/requirements.toml': `allowed_sandbox_modes = ["read-only"]
[mcp_servers.listed.identity]
command = "listed"
[rules]
prefix_rules = [{ pattern = [{ token = "git" }, { any_of = ["push", "pull"] }], decision = "forbidden" }]
[[hooks.PreToolUse]]
hooks = [{ type = "command", command = "echo managed" }]`,
      'codex/config.toml': `default_permissions = "careful"
[permissions.careful.filesystem]
"~/taxes" = "deny"
[mcp_servers]
listed = { command = "listed" }
other = { command = "other" }`,
    });
    const { forSandbox, carried, gaps } = await read();
    expect(names(carried)).toEqual(['hook PreToolUse: echo managed', 'mcp-server listed']);
    expect(forSandbox.rules).toBe('prefix_rule(pattern=["git",["push","pull"]], decision="forbidden")\n');
    expect(gaps).toMatchObject([
      { name: expect.stringContaining('allowed_sandbox_modes'), isRule: true },
      { name: 'the permission profile careful', isRule: true },
    ]);
  });

  test('files that the repo does not bring are sent, and a role’s or plugin’s file that may hold a key is not', async () => {
    const plugin = 'codex/plugins/cache/market/kit';
    const { root, read } = laptop({
      'repo/.gitignore': '.codex/rules/\n',
      'repo/.codex/rules/mine.rules': '',
      'dotfiles/my agents.md': 'Rules.',
      'docs/a.md': '',
      'codex/agents/critic.toml': 'sandbox_mode = "read-only"\n[model_providers.x]\nexperimental_bearer_token = "hush"',
      'codex/config.toml': 'model_instructions_file = "gone.md"\n[plugins."kit@market"]\nenabled = true',
      [`${plugin}/1.9.0/.codex-plugin/plugin.json`]: '{}',
      [`${plugin}/1.10.0/.codex-plugin/plugin.json`]: '{ "name": "kit" }',
      [`${plugin}/1.10.0/skills/a/SKILL.md`]: '',
      [`${plugin}/1.10.0/.mcp.json`]: '{ "mcpServers": { "kit": { "command": "npx", "env": { "TOKEN": "hush" } } } }',
    });
    symlinkSync(join(root, 'dotfiles/my agents.md'), join(root, 'repo/AGENTS.md'));
    const setup = await read({ launchArguments: ['--add-dir', '../docs', '--add-dir', '../gone'] });
    const sent = [`${plugin}/1.10.0/skills`, 'dotfiles/my agents.md', 'repo/.codex/rules/mine.rules'];
    expect(Object.values(setup.fileRoots).sort()).toEqual(sent.map((path) => join(root, path)));
    expect(Object.values(setup.forSandbox.roles)).toEqual([{ sandbox_mode: 'read-only' }]);
    expect(names(setup.gaps)).toEqual(['instructions model_instructions_file', 'variable TOKEN']);
    expect(setup.extraFolders).toEqual([join(root, 'docs')]);
    expect(JSON.stringify(setup)).not.toContain('hush');
  });

  test.each(['codex/hooks.json', 'codex/config.toml'])('%s that can’t be read needs a yes', async (file) => {
    const { gaps } = await laptop({ [file]: '{ token = "hush' }).read();
    expect(gaps).toMatchObject([{ name: expect.stringContaining(file), reason: 'it can’t be read', isRule: true }]);
    expect(JSON.stringify(gaps)).not.toContain('hush');
  });
});
