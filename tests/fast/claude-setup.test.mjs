import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { projectFolderName } from '../../electron/agents/claude/format';
import { prepareLaunch } from '../../electron/agents/claude/launch';
import { claudeResume } from '../../electron/agents/claude/resume';
import { readClaudeSetup } from '../../electron/agents/claude/setup';
import { importsIn } from '../../electron/agents/claude/setup-instructions';
import { sideFilesUnder } from '../../electron/agents/side-folders';
import { folderWith } from './support/folder.mjs';

const ID = '11111111-2222-4333-8444-555555555555';
const USER = '.claude/settings.json';
const PROJECT = 'work/shop/.claude/settings.json';
const LOCAL = 'work/shop/.claude/settings.local.json';
const MANAGED = 'managed/managed-settings.json';
const SERVER = { command: 'npx', args: ['server'] };
const hooksOn = (event, ...commands) => ({
  hooks: { [event]: [{ hooks: commands.map((command) => ({ type: 'command', command })) }] },
});

/** Reads the set-up in a home that has `files`. An object is written as JSON, with `~~` for the home. */
async function setupIn(files, { flags = [], named = [], network = { mode: 'open', allow: [] }, prepare } = {}) {
  const home = folderWith({ 'work/shop/.gitignore': '*.local.*\n' });
  const repo = join(home, 'work/shop');
  const texts = Object.entries(files).map(([name, value]) => [
    name.replace('~~', projectFolderName(repo)),
    (typeof value === 'string' ? value : JSON.stringify(value)).replaceAll('~~', home),
  ]);
  execFileSync('cp', ['-R', `${folderWith(Object.fromEntries(texts))}/.`, home]);
  execFileSync('git', ['init', '-q', repo]);
  prepare?.(home);
  symlinkSync(home, `${home}-there`);
  vi.stubEnv('HOME', home);
  onTestFinished(() => vi.unstubAllEnvs());
  const request = { mainRepo: repo, launchArguments: flags, namedVariables: named, network };
  const setup = await readClaudeSetup(
    { home: join(home, '.claude'), repo, cwd: repo, id: ID },
    request,
    join(home, 'managed'),
  );
  return {
    ...setup,
    home,
    repo,
    spec: setup.forSandbox,
    sent: (await sideFilesUnder(setup.fileRoots)).map(({ name }) => name.replace(`laptop${home}/`, '')).sort(),
    lost: setup.gaps.map(({ name, isRule }) => (isRule ? `RULE ${name}` : name)),
  };
}

/** What Claude Code would start with in a sandbox that has the laptop's home at its path with `-there` added. */
async function launched({ forSandbox, secrets, repo, home: laptopHome }, help = '') {
  const home = folderWith();
  const session = {
    sessionId: ID,
    agentHome: home,
    permissions: {},
    agentSettings: { model: 'old' },
    agentSetup: forSandbox,
  };
  const { args, env } = await prepareLaunch({
    ...{ home, cwd: repo, layout: { repo }, session, sessionsOfAgent: [session], position: 0, secrets, help },
    ...{
      modelUrl: 'http://model',
      hooksOff: [],
      placeholderKey: 'key',
      env: { PATH: '/bin' },
      pathInSandbox: (path) => path.replace(laptopHome, '$&-there'),
    },
    spec: { repo, isolation: 'bubblewrap', network: { mode: 'open' } },
  });
  const json = (name) => JSON.parse(readFileSync(join(home, name), 'utf8'));
  return { args, env, json, home, shared: json('settings.json'), own: json('lidhop-settings-0.json') };
}

describe.skipIf(process.platform === 'win32')('Claude Code’s set-up', () => {
  test('settings come along by default, but no login or provider does, even if named', async () => {
    const env = {
      PLAIN: 'a',
      DB_PASSWORD: 'hunter2',
      ANTHROPIC_API_KEY: 'sk-1',
      CLAUDE_CODE_USE_FOUNDRY: '1',
      ANTHROPIC_MODEL: 'us.x',
      JAVA_HOME: '~~/work',
    };
    const files = { [USER]: { ofNextRelease: { a: 1 }, apiKeyHelper: 'cat key', env } };
    const setup = await setupIn(files, { named: ['ANTHROPIC_API_KEY'] });
    expect(setup.spec.settings).toEqual({ ofNextRelease: { a: 1 }, env: { PLAIN: 'a' } });
    expect([setup.lost, setup.secrets]).toEqual([['apiKeyHelper', ...Object.keys(env).slice(1)], {}]);

    // A session on Bedrock goes on there, so its names for the models hold.
    const onBedrock = await setupIn({ [USER]: { env: { CLAUDE_CODE_USE_BEDROCK: '1', ANTHROPIC_MODEL: 'us.x' } } });
    expect([onBedrock.spec.settings, onBedrock.lost]).toEqual([{ env: { ANTHROPIC_MODEL: 'us.x' } }, []]);

    const named = await setupIn(files, { named: ['DB_PASSWORD'] });
    expect(JSON.stringify([named.spec, named.carried, named.gaps])).not.toContain('hunter2');
    expect((await launched(named)).shared.env).toEqual({ PLAIN: 'a', DB_PASSWORD: 'hunter2' });
  });

  test('each layer keeps its rank, and the rules share no file with settings that might be refused', async () => {
    const setup = await setupIn(
      {
        [USER]: { a: 'user', b: 'user', permissions: { deny: ['Read(~/private/**)'] } },
        [PROJECT]: { a: 'project', b: 'project' },
        [LOCAL]: { b: 'local', c: 'local', permissions: { deny: ['Edit(/db/**)'] } },
        [MANAGED]: { d: 'managed', permissions: { deny: ['WebFetch'] } },
      },
      { flags: ['--settings', '{"c":"flag","d":"flag"}'] },
    );
    const { shared, own } = await launched(setup);
    expect(shared).toMatchObject({ a: 'user', c: 'flag', d: 'managed' });
    expect([own.a, own.b, own.d]).toEqual([undefined, 'local', undefined]);
    expect(own.permissions.deny).toEqual(
      expect.arrayContaining([
        `Read(/${setup.home}/private/**)`,
        `Edit(/${setup.home}-there/work/shop/db/**)`,
        'WebFetch',
      ]),
    );
  });

  test('a restriction that can’t hold there is a rule', async () => {
    const { lost, spec } = await setupIn({
      [USER]: { sandbox: { enabled: true }, ...hooksOn('PreToolUse', 'mine') },
      [MANAGED]: {
        allowManagedHooksOnly: true,
        permissions: { disableBypassPermissionsMode: 'disable' },
        ...hooksOn('PreToolUse', 'theirs'),
      },
    });
    expect(lost).toEqual([
      'RULE sandbox',
      'RULE permissions.disableBypassPermissionsMode',
      'RULE allowManagedHooksOnly',
    ]);
    expect(spec.hooks.map(({ hook }) => hook.command)).toEqual(['theirs']);
  });

  test('a hook that can’t work is named, as a rule if it can block, and Lidhop’s own is not', async () => {
    const hooks = {
      ...hooksOn('PreToolUse', 'sh ~/lidhop-fence.sh', 'osascript a', 'check --token hunter2').hooks,
      ...hooksOn('Notification', 'open b').hooks,
      ...hooksOn('SubagentStop', 'afplay a.aiff; say done').hooks,
      ...hooksOn('PermissionRequest', 'decide').hooks,
      Stop: [
        {
          hooks: [
            { type: 'http', url: 'http://localhost:9/' },
            { type: 'mcp_tool', server: 'gone', tool: 't' },
          ],
        },
      ],
    };
    const { lost, spec } = await setupIn({ [USER]: { hooks } });
    expect(lost).toEqual([
      'RULE PreToolUse: osascript a',
      'RULE PreToolUse: check --token [removed]',
      'Notification: open b',
      'SubagentStop: afplay a.aiff; say done',
      'RULE PermissionRequest: decide',
      'RULE Stop: http://localhost:9/',
      'RULE Stop: t',
    ]);
    expect(spec.hooks.map(({ event }) => event)).toEqual(['PermissionRequest']);
  });

  test('a hook of the repo’s or a skill’s gets its script, and the repo’s a copy if it names a laptop program', async () => {
    const front = JSON.stringify(hooksOn('Stop', 'sh ~/b.sh', '/opt/homebrew/bin/x').hooks);
    const setup = await setupIn({
      [PROJECT]: hooksOn('PreToolUse', 'sh ~/a.sh', '/opt/homebrew/bin/node ~/c.js'),
      '.claude/skills/s/SKILL.md': `\ufeff---\r\ndescription: Use: always\r\nhooks: ${front}\r\n---\r\n`,
      ...{ 'a.sh': '', 'b.sh': '', 'c.js': '' },
    });
    expect([setup.sent, setup.lost]).toEqual([
      ['a.sh', 'b.sh', 'c.js'],
      ['RULE Stop: /opt/homebrew/bin/x (the skill s)'],
    ]);
    expect((await launched(setup)).own.hooks).toEqual(hooksOn('PreToolUse', `node ${setup.home}-there/c.js`).hooks);
  });

  const SERVERS = {
    '.claude.json': {
      mcpServers: {
        user: SERVER,
        paused: SERVER,
        banned: SERVER,
        lidhop: SERVER,
        renamed: { command: 'lidhop', args: ['mcp'] },
      },
      projects: { '~~/work/shop': { mcpServers: { local: SERVER }, disabledMcpServers: ['paused'] } },
    },
    'work/shop/.mcp.json': { mcpServers: { approved: SERVER, refused: SERVER, unasked: SERVER } },
    [LOCAL]: { enabledMcpjsonServers: ['approved'], disabledMcpjsonServers: ['refused'] },
    [MANAGED]: { deniedMcpServers: [{ serverName: 'banned' }] },
  };
  const GIVEN = ['--mcp-config', JSON.stringify({ mcpServers: { given: SERVER } })];
  test.each([
    ['those that were enabled', {}, GIVEN, ['user', 'approved', 'local', 'given']],
    ['only those of a strict command line', {}, [...GIVEN, '--strict-mcp-config'], ['given']],
    ['only those of the chosen scopes', {}, ['--setting-sources', 'local'], ['local']],
    [
      'only an organization’s fixed set',
      { 'managed/managed-mcp.json': { mcpServers: { ours: SERVER } } },
      GIVEN,
      ['ours'],
    ],
    ['only those on an allowlist', { [USER]: { allowedMcpServers: [{ serverName: 'local' }] } }, [], ['local']],
  ])('the MCP servers are %s', async (_name, files, flags, expected) => {
    expect(Object.keys((await setupIn({ ...SERVERS, ...files }, { flags })).spec.servers)).toEqual(expected);
  });

  test('a server that is tied to the laptop, or lacks a secret or the network, is named', async () => {
    const http = (host, more) => ({ type: 'http', url: `https://${host}/mcp`, ...more });
    const mcpServers = {
      design: http('127.0.0.1:3845'),
      far: http('far.example'),
      signed: http('near.example', { oauth: {} }),
      keyed: http('near.example', { headers: { Authorization: 'Bearer ${NEAR_TOKEN}' } }),
      open: http('near.example'),
      partly: { ...SERVER, env: { A: '${UNNAMED}', B: '${ALSO:-usual}' } },
    };
    const files = { '.claude.json': { mcpServers, claudeAiMcpEverConnected: ['claude.ai Gmail'] } };
    const network = { mode: 'allowlist', allow: ['near.example'] };
    const { lost, spec } = await setupIn(files, { network });
    expect(lost).toEqual(['claude.ai Gmail', 'design', 'far', 'signed', 'keyed', 'any login to open', 'UNNAMED']);
    expect(spec.servers).toEqual({ open: mcpServers.open, partly: { ...SERVER, env: { B: 'usual' } } });
    expect((await setupIn(files, { network, named: ['NEAR_TOKEN'] })).spec.servers.keyed).toEqual(mcpServers.keyed);
  });

  test('an installed plugin comes from its cache, with what its marketplace defines and without its secrets', async () => {
    const cache = '.claude/plugins/cache/m/kit/2';
    const install = (folder, more) => ({ scope: 'user', installPath: `~~/${folder}`, ...more });
    const setup = await setupIn({
      [USER]: {
        enabledPlugins: { 'kit@m': true, 'off@m': true, 'absent@m': true },
        pluginConfigs: { 'kit@m': { options: { team: 'blue' } } },
      },
      [PROJECT]: { enabledPlugins: { 'off@m': false } },
      '.claude/plugins/installed_plugins.json': {
        plugins: {
          'kit@m': [install('other', { scope: 'project', projectPath: '/other' }), install(cache)],
          'off@m': [install(cache)],
        },
      },
      '.claude/plugins/marketplaces/m/.claude-plugin/marketplace.json': { plugins: [{ name: 'kit', skills: ['./s'] }] },
      [`${cache}/s/SKILL.md`]: '',
      [`${cache}/.mcp.json`]: {
        db: { command: 'npx', args: ['${user_config.team}'], env: { DB_PASSWORD: 'hunter2' } },
      },
    });
    expect([setup.sent, setup.lost]).toEqual([[`${cache}/s/SKILL.md`], ['absent@m', 'DB_PASSWORD']]);
    const { json, own } = await launched(setup);
    expect(json('lidhop-plugins-0/0/.claude-plugin/plugin.json')).toEqual({ name: 'kit', skills: ['./s'] });
    expect(json('lidhop-servers-0.json').mcpServers['plugin:kit:db'].args).toEqual(['blue']);
    expect(own.enabledPlugins).toEqual({ 'kit@m': false, 'off@m': false, 'absent@m': false });
  });

  test('an import is a path after @, outside code and comments', () => {
    const text = '@a.md, me@b.md `@c.md` @d\\ e.md#part\r\n```\n@f.md\n```\n<!-- @g.md --> **@h.md**';
    expect(importsIn(text)).toEqual(['a.md,', 'a.md', 'd e.md', 'h.md']);
  });

  test('a project imports from outside only with the user’s approval, and nobody imports a key', async () => {
    const files = {
      'work/shop/CLAUDE.md': '@~/a.md @~/.ssh/id_rsa',
      'a.md': '@b.md',
      'b.md': '@a.md',
      '.ssh/id_rsa': 'key',
    };
    expect((await setupIn(files)).sent).toEqual([]);
    const approval = { projects: { '~~/work/shop': { hasClaudeMdExternalIncludesApproved: true } } };
    const { sent, lost } = await setupIn({ ...files, '.claude.json': approval });
    expect([sent, lost]).toEqual([['a.md', 'b.md'], ['~/.ssh/id_rsa']]);
  });

  test('instructions come from dotfiles, from an organization, and from what a skill mentions', async () => {
    const setup = await setupIn(
      {
        ...{ 'dotfiles/CLAUDE.md': '@beside.md', 'dotfiles/beside.md': '', 'dotfiles/skill/SKILL.md': '' },
        ...{ 'managed/CLAUDE.md': '', [MANAGED]: { claudeMd: 'Be careful.' } },
        '.claude/commands/go.md': 'Run ~/.claude/scripts/go.sh. See ~/.claude/projects and ~/.claude/settings.json.',
        ...{ '.claude/scripts/go.sh': '', '.claude/projects/other/a.jsonl': '', [USER]: {} },
      },
      {
        prepare(home) {
          symlinkSync(join(home, 'dotfiles/CLAUDE.md'), join(home, '.claude/CLAUDE.md'));
          mkdirSync(join(home, 'work/shop/.claude/skills'), { recursive: true });
          symlinkSync(join(home, 'dotfiles/skill'), join(home, 'work/shop/.claude/skills/linked'));
        },
      },
    );
    expect(setup.sent).toEqual([
      '.claude/beside.md',
      '.claude/scripts/go.sh',
      'dotfiles/skill/SKILL.md',
      'managed/CLAUDE.md',
    ]);
    const imports = readFileSync(join((await launched(setup)).home, 'rules/lidhop-imports.md'), 'utf8');
    expect(imports).toBe(`Be careful.\n\n@${setup.home}-there/managed/CLAUDE.md\n`);
  });

  test('flags come along, also those of a later release if the sandbox’s Claude Code lists them', async () => {
    const flags = [
      '--effort',
      'max',
      '--chrome',
      '--verbose',
      '--append-system-prompt',
      'Be brief.',
      '--new',
      'x',
      '--gone',
      '--switch',
      'my prompt',
    ];
    const setup = await setupIn({}, { flags });
    const { args } = await launched(setup, '  -n, --new <value>  Takes one\n  --switch   Takes none\n');
    expect(setup.lost).toEqual(['--chrome']);
    expect(args.slice(0, 6)).toEqual([
      '--effort=max',
      '--append-system-prompt-file',
      expect.any(String),
      '--new=x',
      '--switch',
      '--strict-mcp-config',
    ]);
    expect(readFileSync(args[2], 'utf8')).toBe('Be brief.');
    expect(claudeResume.resumeCommand({ id: ID }, {}, flags)).not.toContain('my prompt');
  });

  test('a folder that only a sandbox may have written into the transcript is not sent', async () => {
    const added = (...folders) => ({
      attachment: { type: 'environment', snapshot: { additionalWorkingDirectories: folders } },
    });
    const read = (...rows) =>
      setupIn({
        [`.claude/projects/~~/${ID}.jsonl`]: rows.map((row) => `${JSON.stringify(row)}\n`).join(''),
        'lib/a': '',
      });
    const here = await read(added('~~/lib', '~~/work/shop'));
    expect(here.extraFolders).toEqual([join(here.home, 'lib')]);
    const returned = await read(added('~~/lib'), { attachment: { hookName: 'Lidhop' } });
    expect([returned.extraFolders, returned.lost]).toEqual([[], ['~/lib']]);
  });

  test('files that are broken, or have the wrong shapes, cost only themselves', async () => {
    const odd = {
      hooks: { Stop: [null, { hooks: [1, {}] }], X: 2 },
      env: [],
      enabledPlugins: 'a',
      permissions: 3,
      mcpServers: { a: null },
      projects: [],
    };
    const { lost, spec } = await setupIn(
      { [USER]: odd, '.claude.json': odd, [LOCAL]: '{"a": ', [MANAGED]: '\ufeff// ours\r\n{"b": 1,}' },
      { flags: ['--settings', 'gone.json'] },
    );
    expect(lost).toEqual([`~/${LOCAL}`, 'RULE --settings', 'a']);
    expect(spec.overrides).toEqual({ b: 1 });
  });

  test('under an older consent, the launch has none of it', async () => {
    const { args, shared, own } = await launched({ secrets: {}, repo: folderWith() });
    expect(args).toEqual([
      '--strict-mcp-config',
      '--settings',
      expect.any(String),
      '--resume',
      ID,
      '--dangerously-skip-permissions',
    ]);
    expect([shared.model, own]).toEqual(['old', { permissions: {}, env: {} }]);
  });
});
