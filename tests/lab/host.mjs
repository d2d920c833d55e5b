import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { removeBusyFolder } from './files.mjs';
import { AGENTS_BIN, HOST_UID, LAB } from './places.mjs';
import { runOk, signalAll, until } from './processes.mjs';

const HEADLESS_AGENT = /^[^\0]*(?:claude[^\0/]*\0-p|codex[^\0/]*\0(?:.*\0)?app-server)\0/s;
const asHostUser = process.getuid() === 0 ? { uid: HOST_UID, gid: HOST_UID } : {};

export const makeKey = (file, passphrase = '', options = {}) =>
  runOk('ssh-keygen', ['-q', '-t', 'ed25519', '-N', passphrase, '-f', file], {
    env: { PATH: `${LAB}/bin` },
    ...options,
  });

export function hostUserFolder(path) {
  mkdirSync(path, { recursive: true });
  if (asHostUser.uid) chownSync(path, HOST_UID, HOST_UID);
  return path;
}

export const asHost = (options) => ({ ...options, ...asHostUser });

export function pathWithout(folder, names) {
  if (names.length === 0) return `${AGENTS_BIN}:${LAB}/bin`;
  mkdirSync(folder);
  for (const source of [AGENTS_BIN, `${LAB}/bin`]) {
    for (const name of readdirSync(source).filter((program) => !names.includes(program)))
      symlinkSync(join(source, name), join(folder, name));
  }
  return folder;
}

function parentOf(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[1]);
  } catch {
    return undefined;
  }
}

const allPids = () => readdirSync('/proc').map(Number).filter(Number.isInteger);

export const childrenOf = (pid) => allPids().filter((other) => parentOf(other) === pid);

/** A process and all its descendants, each parent before its children. */
export function treeOf(rootPid) {
  const processes = allPids().map((pid) => ({ pid, parent: parentOf(pid) }));
  const descend = (pid) => [
    pid,
    ...processes.filter(({ parent }) => parent === pid).flatMap((child) => descend(child.pid)),
  ];
  return descend(rootPid);
}

function homeOf(pid) {
  try {
    return /(?:^|\0)HOME=([^\0]*)/.exec(readFileSync(`/proc/${pid}/environ`, 'utf8'))?.[1];
  } catch {
    return undefined;
  }
}

/** The processes that were given a scratch home inside this folder, including those that left their parents. */
export const processesWithHomeIn = (folder) => allPids().filter((pid) => homeOf(pid)?.startsWith(`${folder}/`));

/** The start of a command that runs with `files` in place of the machine's own: `{ '/etc/hosts': 'a file of the test' }`. */
export function withFiles(files) {
  const binds = Object.entries(files).flatMap(([path, source]) => ['--ro-bind', source, path]);
  return binds.length > 0 ? [`${LAB}/bin/bwrap`, '--dev-bind', '/', '/', ...binds] : [];
}

/** Where these programs really are. Each is covered with a file that can't be run. */
function coversFor(programs) {
  const paths = programs.flatMap((name) => [`${LAB}/bin`, '/usr/local/bin'].map((folder) => join(folder, name)));
  return Object.fromEntries(paths.filter(existsSync).map((path) => [realpathSync(path), '/dev/null']));
}

/**
 * A server: Debian's sshd on loopback, run by an unprivileged user with an empty home. The programs in `without` are left off
 * its PATH, and those in `hidden` can't be run by any path. `files` is as for `withFiles`.
 */
export async function startHost(folder, { without = [], hidden = [], files = {}, env = {}, homeName = 'home' } = {}) {
  const home = hostUserFolder(join(hostUserFolder(folder), homeName));
  const [hostKey, config, authorized] = ['host_key', 'sshd_config', 'authorized_keys'].map((name) =>
    join(folder, name),
  );
  await makeKey(hostKey, '', asHostUser);
  writeFileSync(authorized, '');
  const path = pathWithout(join(folder, 'bin'), [...without, ...hidden]);
  const [sshdProgram, ...sshdArguments] = [...withFiles({ ...coversFor(hidden), ...files }), '/usr/sbin/sshd'];
  const lines = [
    `HostKey ${hostKey}`,
    `AuthorizedKeysFile ${authorized}`,
    'UsePAM no',
    'StrictModes no',
    'PasswordAuthentication no',
    'KbdInteractiveAuthentication no',
  ];
  const variables = Object.entries({ HOME: home, PATH: path, ...env }).map((pair) => JSON.stringify(pair.join('=')));
  writeFileSync(config, [...lines, `SetEnv ${variables.join(' ')}`, ''].join('\n'));

  // Each connection gets its own `sshd -i`, behind our listener. So there is no port to race for, and tests can cut the link.
  const links = new Set();
  const host = { home, hostKey, mode: 'up', link: undefined };
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => undefined);
    if (host.mode === 'down') return socket.destroy();
    links.add(socket.once('close', () => links.delete(socket)));
    if (host.mode === 'silent') return socket.resume();
    const sshd = spawn(
      sshdProgram,
      [...sshdArguments, '-i', '-f', config, '-E', join(folder, 'sshd.log')],
      asHost({ env: {}, cwd: '/', stdio: ['pipe', 'pipe', 'ignore'] }),
    );
    sshd.stdin.on('error', () => undefined);
    const carry = (from, to, direction) => (host.link ? host.link.carry(from, to, direction) : from.pipe(to));
    carry(socket, sshd.stdin, 'up');
    carry(sshd.stdout, socket, 'down');
    socket.silence = () =>
      [socket, sshd.stdout].forEach((stream) => stream.unpipe().removeAllListeners('data').resume());
    socket.once('close', () => [sshd.stdin, sshd.stdout].forEach((stream) => stream.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const sandboxFolder = (id) => join(home, '.lidhop', 'sandboxes', id);
  const killWardens = (ids) => {
    const wardens = ids.map(host.wardenOf).filter(Boolean);
    const inside = wardens.flatMap((pid) => treeOf(pid));
    signalAll(wardens, 'SIGKILL');
    return until('the sandboxes have gone with their wardens', () => inside.every((pid) => !commandLineOf(pid)));
  };

  return Object.assign(host, {
    port,
    destination: `ssh://lab@127.0.0.1:${port}`,
    sandboxFolder,
    authorize: (publicKeyFile) => writeFileSync(authorized, readFileSync(publicKeyFile), { flag: 'a' }),
    /** The warden's own record, read without any laptop process. */
    stateOf: (id) => JSON.parse(readFileSync(join(sandboxFolder(id), 'state.json'), 'utf8')),
    sandboxIds: () => (existsSync(sandboxFolder('')) ? readdirSync(sandboxFolder('')) : []),
    /** The process that has this sandbox's crash log as its standard error. */
    wardenOf: (id) => allPids().find((pid) => errorFileOf(pid) === join(sandboxFolder(id), 'warden.log')),
    /** The agent's own process in this sandbox. */
    agentOf: (id) => treeOf(host.wardenOf(id)).findLast((pid) => HEADLESS_AGENT.test(commandLineOf(pid))),
    /** As a restart does: every sandbox's programs are killed, and their files stay. */
    async restart() {
      const gone = killWardens(host.sandboxIds());
      host.cutLinks();
      await gone;
    },
    /** Destroys one sandbox behind Lidhop's back: first its programs, which would write more files, and then its folder. */
    async destroySandbox(id) {
      await killWardens([id]);
      removeBusyFolder(sandboxFolder(id));
    },
    sh: (script, env = { HOME: home, PATH: path }) => runOk('/bin/sh', ['-ec', script], asHost({ cwd: home, env })),
    /** Runs the crontab's lines for this home that cron runs at boot, with as little environment. */
    async boot() {
      const lines = (await host.sh('crontab -l')).split('\n').filter((line) => line.includes(home));
      const [program, ...args] = [...withFiles(files), '/bin/sh', '-ec'];
      for (const line of lines)
        await runOk(
          program,
          [...args, line.replace(/^@reboot /, '')],
          asHost({ cwd: home, env: { PATH: '/usr/bin:/bin' } }),
        );
    },
    cutLinks: () => links.forEach((socket) => socket.destroy()),
    /** As when the Wi-Fi goes: nothing is closed, and nothing gets through. */
    goSilent() {
      host.mode = 'silent';
      links.forEach((socket) => socket.silence?.());
    },
    close() {
      server.close();
      host.cutLinks();
    },
  });
}

/** Kills a guard for good: first its watchdog, which would start another in its place. */
export function killGuard({ pid, exitCode, signalCode }) {
  if (exitCode !== null || signalCode !== null) return;
  const watchdogs = childrenOf(pid).filter((child) => commandLineOf(child).includes('--stand-in'));
  signalAll([...watchdogs, pid], 'SIGKILL');
}

export function commandLineOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

function errorFileOf(pid) {
  try {
    return readlinkSync(`/proc/${pid}/fd/2`);
  } catch {
    return undefined;
  }
}
