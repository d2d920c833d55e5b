import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../build/setup.mjs';
import { makeKey } from './host.mjs';
import { AGENTS_BIN, LAB } from './places.mjs';
import { runOk, start, until } from './processes.mjs';

export const CLI = join(root, 'dist', 'lidhop.cjs');
/** The API keys that Lidhop is given. The laptop's own agents run on other keys, so a request shows which side sent it. */
export const SAVED_KEYS = { claude: 'sk-ant-saved-dummy-1111', codex: 'sk-saved-dummy-2222' };
const LOCAL_KEY = 'sk-ant-dummy-local-000000';

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

const codexConfig = (modelUrl) => `model_provider = "mock"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[features]
plugins = false
apps = false
daemon_updates = false
[model_providers.mock]
name = "mock"
base_url = "${modelUrl}/v1"
wire_api = "responses"
env_key = "CODEX_API_KEY"
`;

const HEADLESS = {
  claude: (prompt, flags = ['--permission-mode', 'acceptEdits']) => [
    '-p',
    '--allowedTools',
    'Bash',
    ...flags,
    '--',
    prompt,
  ],
  codex: (prompt, flags = ['-s', 'workspace-write', '-c', 'approval_policy="on-request"']) => [
    'exec',
    ...flags,
    prompt,
  ],
};

/** A user's computer: a scratch home, an environment built from nothing, and dummy keys. */
export async function makeLaptop(folder, model) {
  const home = join(folder, 'home');
  const env = {
    HOME: home,
    PATH: `${AGENTS_BIN}:${LAB}/bin`,
    TMPDIR: join(folder, 'tmp'),
    LANG: 'C.UTF-8',
    TERM: 'xterm-256color',
    SHELL: '/bin/bash',
    GIT_CONFIG_NOSYSTEM: '1',
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: LOCAL_KEY,
    CODEX_API_KEY: LOCAL_KEY,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
  };
  const claudeState = {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: [LOCAL_KEY.slice(-20)] },
    projects: {},
  };
  writeFiles(folder, { 'tmp/.keep': '' });
  writeFiles(home, {
    '.gitconfig':
      '[user]\nname = Lab User\nemail = user@example.test\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n',
    '.codex/config.toml': codexConfig(model.url),
    '.claude.json': JSON.stringify(claudeState),
    '.ssh/config': '',
  });
  const identity = join(home, '.ssh', 'id_ed25519');
  await makeKey(identity);
  let terminals = 0;

  const laptop = {
    home,
    env,
    identity,
    dataFolder: join(home, '.local/share/lidhop'),
    start: (program, args, options = {}) =>
      start(program, args, { cwd: home, ...options, env: { ...env, ...options.env } }),
    sh: (cwd, script) => runOk('bash', ['-ec', script], { cwd, env }),
    git: (cwd, ...args) => runOk('git', args, { cwd, env }),

    lidhop: (cwd, args, options) => laptop.start('node', [CLI, ...args], { cwd, ...options }).done,
    /** The JSON that a command prints. Any exit code but `expected` fails, with what the command said. */
    async json(cwd, args, { expected = 0, ...options } = {}) {
      const dashes = args.includes('--') ? args.indexOf('--') : args.length;
      const { code, stdout, stderr } = await laptop.lidhop(cwd, args.toSpliced(dashes, 0, '--json'), options);
      if (code !== expected)
        throw new Error(`lidhop ${args.join(' ')} exited with ${code}, not ${expected}:\n${stderr}${stdout}`);
      return JSON.parse(stdout);
    },
    error: async (cwd, args, options) => (await laptop.json(cwd, args, { expected: 1, ...options })).error,

    /** Writes the files that `host add box` and `key set` would, without the two seconds that they take. */
    setUp(host, settings) {
      host.authorize(`${identity}.pub`);
      const box = {
        kind: 'ssh',
        name: 'box',
        destination: host.destination,
        identity: null,
        isolation: 'bubblewrap',
        usdPerHour: 0,
        ...settings,
      };
      writeFiles(home, { '.ssh/known_hosts': `[127.0.0.1]:${host.port} ${readFileSync(`${host.hostKey}.pub`)}` });
      writeFiles(laptop.dataFolder, {
        'hosts.json': JSON.stringify({ version: 1, default: 'box', hosts: [box] }),
      });
      laptop.saveKeys();
    },
    saveKeys() {
      const keys = {
        claude: { key: SAVED_KEYS.claude, baseUrl: model.url },
        codex: { key: SAVED_KEYS.codex, baseUrl: `${model.url}/v1` },
      };
      writeFiles(laptop.dataFolder, { 'keys.json': JSON.stringify({ version: 1, keys }) });
    },
    async addHost(name, host, ...flags) {
      host.authorize(`${identity}.pub`);
      return laptop.json(home, ['host', 'add', name, host.destination, '--accept-host-key', ...flags]);
    },
    saveKey: (agent) =>
      laptop.json(home, ['key', 'set', agent, '--base-url', agent === 'codex' ? `${model.url}/v1` : model.url], {
        input: SAVED_KEYS[agent],
      }),

    /** A repo with one commit, which both agents trust. */
    async makeRepo(name = 'shop', files = { 'README.md': '# Shop\n' }) {
      const repo = join(home, name);
      writeFiles(repo, files);
      await laptop.sh(repo, 'git init -q && git add -A && git commit -qm Start');
      const state = JSON.parse(readFileSync(join(home, '.claude.json'), 'utf8'));
      writeFiles(home, {
        '.claude.json': JSON.stringify({
          ...state,
          projects: { ...state.projects, [repo]: { hasTrustDialogAccepted: true } },
        }),
      });
      writeFileSync(join(home, '.codex/config.toml'), `[projects.${JSON.stringify(repo)}]\ntrust_level = "trusted"\n`, {
        flag: 'a',
      });
      return repo;
    },

    startAgent: (agent, cwd, prompt, flags) => laptop.start(agent, HEADLESS[agent](prompt, flags), { cwd }),

    /** Runs a command in a real terminal. */
    async terminal(cwd, command, { columns = 160, rows = 60 } = {}) {
      const socket = join(folder, `tmux-${++terminals}`);
      const tmux = (...args) => runOk('tmux', ['-S', socket, '-f', '/dev/null', ...args], { cwd, env });
      await tmux(
        'new-session',
        '-d',
        '-x',
        String(columns),
        '-y',
        String(rows),
        'bash',
        '-c',
        '"$@"; echo "[exit $?]"; sleep 600',
        'bash',
        ...command,
      );
      const screen = () => tmux('capture-pane', '-p', '-J', '-S', '-200');
      /** As `until`, but a failure shows the screen. */
      const untilHere = (what, check) =>
        until(what, check).catch(async (error) => {
          throw new Error(`${error.message}\n${await screen()}`);
        });
      const shows = (text) => untilHere(`the terminal shows ${text}`, async () => (await screen()).includes(text));
      /** Pastes a line. If it were typed, an agent would mistake the fast typing, and the Enter after it, for one paste. */
      const enter = async (text) => {
        await tmux('set-buffer', text, ';', 'paste-buffer', '-p');
        await shows(text);
        await sleep(300);
        await tmux('send-keys', 'Enter');
      };
      const visible = (...flags) => tmux('capture-pane', '-p', ...flags);
      return {
        screen,
        visible,
        shows,
        until: untilHere,
        enter,
        tmux,
        type: (...keys) => tmux('send-keys', ...keys),
        close: () => tmux('kill-server'),
      };
    },
  };
  return laptop;
}
