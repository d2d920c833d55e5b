import { spawn } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, readFileSync, readlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { removeBusyFolder } from '../../lab/files.mjs';
import { pathWithout, treeOf } from '../../lab/host.mjs';
import { writeFiles } from '../../lab/laptop.mjs';
import { AGENTS_BIN, LAB } from '../../lab/places.mjs';
import { signalAll, until } from '../../lab/processes.mjs';
import { talk, unpack } from './messages.mjs';

const PROXY_PORT = 3128;
const HOME = '/home/agent';

// A package is installed by linking the lab's program of that name.
const INSTALLERS = {
  sudo: '#!/bin/sh\nshift\nexec "$@"\n',
  'apt-get': `#!/bin/sh
curl -fsS -o /dev/null http://deb.debian.org/ || exit 100
[ "$1" = install ] || exit 0
for name; do case $name in install|-*) ;; *) echo $name >>~/installed; ln -s ${LAB}/bin/\${name%js} /opt/bin/ || exit 100;; esac; done
`,
};

const signalTree = (pid, signal) => signalAll(treeOf(pid), signal);

/** A stand-in for a microVM: bubblewrap, with its own files, processes and network. A stop keeps its memory. */
export class Vm {
  status = 'creating';
  starts = 0;
  createdAt = Date.now();
  #commands = new Set();
  #servers = [];
  #inputs = [];

  constructor(folder, facts) {
    Object.assign(this, facts, { folder, home: join(folder, 'home') });
  }

  /** `proxy` is the VM's way to the internet, and `ports` are the ports of the lab's loopback that it can reach too. */
  async boot({ proxy, certificate, ports, without, files }) {
    const { folder } = this;
    const sockets = join(folder, 'sockets');
    for (const path of [sockets, this.home]) mkdirSync(path, { recursive: true });
    writeFiles(this.home, files);
    writeFiles(join(folder, 'opt'), INSTALLERS);
    await new Promise((resolve) => spawn('chmod', ['-R', '+x', join(folder, 'opt')]).on('exit', resolve));
    const programs = pathWithout(join(folder, 'bin'), without);
    const relay = (port) =>
      createServer((client) => {
        const lab = connect(port, '127.0.0.1').on('error', () => client.destroy());
        client
          .on('error', () => lab.destroy())
          .pipe(lab)
          .pipe(client);
      });
    this.#servers = [[PROXY_PORT, proxy], ...ports.map((port) => [port, relay(port)])].map(([port, server]) =>
      server.listen(join(sockets, `${port}.sock`)),
    );

    const system = ['/usr', '/etc', '/bin', '/sbin', '/lib', '/lib64'].filter(existsSync);
    const shown = [...system, `${LAB}/bin`, `${LAB}/node`, `${LAB}/agents`, import.meta.dirname, certificate];
    const args = [
      ...['--unshare-all', '--unshare-user', '--uid', '1000', '--gid', '1000', '--die-with-parent'],
      ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp'],
      ...[...shown, ...(programs.startsWith(AGENTS_BIN) ? [] : [programs])].flatMap((path) =>
        lstatSync(path).isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path],
      ),
      ...['--bind', this.home, HOME, '--bind', sockets, '/run/init', '--bind', join(folder, 'opt'), '/opt/bin'],
      ...[`${LAB}/bin/node`, join(import.meta.dirname, 'vm-init.mjs'), '/run/init', PROXY_PORT, ...ports].map(String),
    ];
    const proxyUrl = `http://127.0.0.1:${PROXY_PORT}`;
    const env = { HOME, PATH: `/opt/bin:${programs}`, NODE_EXTRA_CA_CERTS: certificate, NO_PROXY: '127.0.0.1' };
    this.process = spawn(`${LAB}/bin/bwrap`, args, {
      cwd: '/',
      env: { ...env, http_proxy: proxyUrl, HTTPS_PROXY: proxyUrl },
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    await until('the VM has booted', () => existsSync(join(sockets, 'init.sock')));
  }

  start(lifeMs) {
    if (this.status === 'stopped') signalTree(this.process.pid, 'SIGCONT');
    Object.assign(this, { status: 'running', starts: this.starts + 1, startedAt: Date.now() });
    this.expireAt(Date.now() + lifeMs);
  }

  expireAt(time) {
    clearTimeout(this.timer);
    this.expiresAt = time;
    this.timer = setTimeout(() => this.expire(), time - Date.now()).unref();
  }

  expire() {
    this.expiresAt = Math.min(this.expiresAt, Date.now());
    if (this.onExpiry === 'stop') this.stop();
    else this.destroy();
  }

  stop() {
    if (this.status !== 'running') return;
    clearTimeout(this.timer);
    this.status = 'stopped';
    // Twice, for a process that forked meanwhile.
    for (let round = 0; round < 2; round++) signalTree(this.process.pid, 'SIGSTOP');
    for (const socket of this.#commands) socket.destroy();
  }

  destroy() {
    clearTimeout(this.timer);
    this.status = 'gone';
    if (this.process?.exitCode === null && this.process.signalCode === null) signalTree(this.process.pid, 'SIGKILL');
    for (const socket of this.#commands) socket.destroy();
    for (const server of this.#servers.splice(0)) server.close();
    removeBusyFolder(this.folder);
  }

  /** `onMessage` gets its output and exit code, or `isCut`. */
  run(command, onMessage) {
    const socket = connect(join(this.folder, 'sockets', 'init.sock'));
    let hasEnded = false;
    const say = talk(socket, (message) => {
      if ('code' in message) hasEnded = true;
      onMessage(message);
    });
    this.#commands.add(socket);
    socket.on('close', () => {
      this.#commands.delete(socket);
      if (!hasEnded) onMessage({ isCut: true });
    });
    say({ command });
    const input = [];
    this.#inputs.push(input);
    return {
      say(message) {
        input.push(unpack(message.input ?? ''));
        say(message);
      },
      kill: () => socket.destroy(),
    };
  }

  /** All that Lidhop ever sent into the VM, which travels as lines of base64. */
  get received() {
    return this.#inputs.map((input) => input.join('').split('\n').map(unpack).join('')).join('');
  }

  /** The warden's own record, read without starting anything. */
  get state() {
    const path = join(this.home, '.lidhop/sandboxes', this.name.replace(/^lidhop-\w+-\w+-/, ''), 'state.json');
    return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
  }
}
