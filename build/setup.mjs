// What `npm start`, `npm test` and `npm run demo` need on a fresh clone. It uses nothing but Node itself.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = dirname(dirname(fileURLToPath(import.meta.url)));
export const agentsFolder = join(root, 'tests', 'lab', 'agents');

export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Ends the program unless this is Linux. It is called before anything is installed. */
export function requireLinux(command) {
  if (process.platform === 'linux') return;
  fail(
    [
      `\`${command}\` needs Linux: it runs a scratch laptop and server in Linux namespaces, which this system doesn't have.`,
      'Run it in a clone on a Linux server or in a Linux VM.',
      '',
      'To see Lidhop on this computer, with no server or key:',
      '',
      '  npm ci && npm link',
      '  cd YOUR_REPO && lidhop handoff --dry-run   # after an agent has worked there: shows what would move',
      '',
      'With a server, `lidhop init` sets it up, and `lidhop doctor --full` makes a real round trip.',
    ].join('\n'),
  );
}

export async function runOrExit(program, args, options = {}) {
  const child = spawn(program, args, {
    cwd: root,
    stdio: 'inherit',
    shell: process.platform === 'win32' && program === 'npm',
    ...options,
  });
  const [status] = await once(child, 'exit');
  if (status !== 0) process.exit(status ?? 1);
}

/** Runs `npm ci` unless this very lockfile is installed already. No package's install script is needed. */
async function install(folder, afterwards = () => undefined) {
  const stamp = join(folder, 'node_modules', '.lidhop-lock');
  const lock = createHash('sha256')
    .update(readFileSync(join(folder, 'package-lock.json')))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === lock) return;
  await runOrExit('npm', ['ci', '--ignore-scripts', '--include=dev', '--loglevel=error'], { cwd: folder });
  await afterwards();
  writeFileSync(stamp, lock);
}

export async function installAndBuild() {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major * 100 + minor < 2019) fail(`Lidhop needs Node 20.19 or later, and this is ${process.version}.`);
  await install(root);
  await runOrExit(process.execPath, [join(root, 'build', 'bundle.mjs')]);
}

export function installAgents(folder = agentsFolder) {
  return install(folder, () =>
    runOrExit(process.execPath, [join(folder, 'node_modules/@anthropic-ai/claude-code/install.cjs')]),
  );
}

const POSTGRES = '/usr/lib/postgresql';

/** The folder of the newest Postgres server, which Debian keeps off the PATH. */
export function postgresFolder() {
  const folders = (existsSync(POSTGRES) ? readdirSync(POSTGRES) : []).map((version) => join(POSTGRES, version, 'bin'));
  return folders.findLast((folder) => existsSync(join(folder, 'initdb')));
}

const hasProgram = (name) =>
  [...process.env.PATH.split(':'), '/usr/sbin', '/sbin', postgresFolder() ?? POSTGRES].some((folder) =>
    existsSync(join(folder, name)),
  );
const hasLibrary = (name) =>
  spawnSync('/sbin/ldconfig', ['-p'], { encoding: 'utf8', maxBuffer: 2 ** 26 }).stdout?.includes(name);

export const findChromium = () =>
  process.env.PATH.split(':')
    .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
    .find(existsSync);

const isThere = (sign) =>
  sign.startsWith('/') ? existsSync(sign) : sign.endsWith('.so') ? hasLibrary(sign) : hasProgram(sign);

/** Debian's packages, by a program, file or library that shows that each is there. */
export const NEEDS = {
  lab: {
    git: 'git',
    ssh: 'openssh-client',
    sshd: 'openssh-server',
    bwrap: 'bubblewrap',
    tmux: 'tmux',
    ip: 'iproute2',
    unshare: 'util-linux',
    curl: 'curl',
    bzip2: 'bzip2',
  },
  tests: {
    ps: 'procps',
    Xvfb: 'xvfb',
    'dbus-daemon': 'dbus-daemon',
    'gnome-keyring-daemon': 'gnome-keyring',
    initdb: 'postgresql',
    'git-lfs': 'git-lfs',
    'systemd-inhibit': 'systemd',
    '/usr/lib/python3/dist-packages/dbusmock': 'python3-dbusmock',
    gdbus: 'libglib2.0-bin',
    chromium: 'chromium',
    cc: 'gcc',
    openssl: 'openssl',
    crontab: 'cron',
    tinyproxy: 'tinyproxy-bin',
  },
  containers: { podman: 'podman', runc: 'runc', catatonit: 'catatonit', newuidmap: 'uidmap', mmdebstrap: 'mmdebstrap' },
  thorough: { '/usr/lib/python3/dist-packages/pip': 'python3-pip' },
  machines: {
    'qemu-system-x86_64': 'qemu-system-x86',
    'qemu-img': 'qemu-utils',
    mmdebstrap: 'mmdebstrap',
    mke2fs: 'e2fsprogs',
    xwdtopnm: 'netpbm',
  },
  figures: { rsync: 'rsync', '/usr/share/fonts/opentype/inter': 'fonts-inter' },
  electron: {
    'libgtk-3.so': 'libgtk-3-0',
    'libnss3.so': 'libnss3',
    'libasound.so': 'libasound2',
    'libgbm.so': 'libgbm1',
    'libXss.so': 'libxss1',
  },
};

export async function installSystemPackages(needs) {
  if (process.platform !== 'linux') return;
  const missing = Object.entries(needs).flatMap(([sign, name]) => (isThere(sign) ? [] : [name]));
  if (missing.length === 0) return;
  // Ubuntu 24.04 and Debian 13 renamed this one, and have several packages that claim the old name.
  const known = (name) => spawnSync('apt-cache', ['show', name], { stdio: 'ignore' }).status === 0;
  const args = () => [
    'install',
    '-y',
    '--no-install-recommends',
    ...missing.map((name) => (name === 'libasound2' && known('libasound2t64') ? 'libasound2t64' : name)),
  ];
  if (process.getuid() !== 0 || !existsSync('/etc/debian_version')) {
    fail(
      `Some system packages are missing. On Debian or Ubuntu, run:\n\n  sudo apt-get update && sudo apt-get ${args().join(' ')}\n`,
    );
  }
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  await runOrExit('apt-get', ['update', '-qq'], { env });
  await runOrExit('apt-get', ['-qq', ...args()], { env });
}

/** Electron's program, downloaded if need be, or undefined if it can't be had. */
export function findElectron() {
  const script = 'process.stdout.write("\\n" + require("electron"))';
  const { status, stdout } = spawnSync(process.execPath, ['-e', script], {
    cwd: root,
    encoding: 'utf8',
    timeout: 300_000,
  });
  const program = status === 0 ? stdout.split('\n').at(-1) : undefined;
  return program && existsSync(program) ? program : undefined;
}

export function installFromCondaForge(folder, ...args) {
  if (!hasProgram('micromamba')) fail('The tests need micromamba: https://mamba.readthedocs.io');
  return runOrExit('micromamba', ['create', '-q', '-y', '-p', folder, '-c', 'conda-forge', ...args]);
}
