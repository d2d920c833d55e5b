// A Debian guest in QEMU, under software emulation. Only guests are ever suspended or restarted.
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { makeKey } from '../../lab/host.mjs';
import { LAB, requireLab } from '../../lab/places.mjs';
import { runOk, start, until } from '../../lab/processes.mjs';
import { LAB_FROM_GUEST, MACHINES } from './places.mjs';

const env = { PATH: `${LAB}/bin` };
const PATIENCE_MS = 400_000;

/** As `until`, with the time that an emulated machine needs. */
export const eventually = (what, check) => until(what, check, PATIENCE_MS);
export const fromGuest = (address) => address.replace('127.0.0.1', LAB_FROM_GUEST);

async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** One command to QEMU's monitor. */
async function askMonitor(path, execute, args) {
  const socket = connect(path);
  await once(socket, 'connect');
  socket.write(`{"execute":"qmp_capabilities"}${JSON.stringify({ execute, arguments: args, id: 1 })}`);
  for await (const line of createInterface(socket)) {
    const { id, error, return: result } = JSON.parse(line);
    if (id !== 1) continue;
    socket.destroy();
    if (error) throw new Error(`${execute}: ${error.desc}`);
    return result;
  }
  throw new Error(`QEMU ended before it answered ${execute}.`);
}

/** `system` is one of build/test-machine-images.mjs. Its disk is left as it was. `disks` are more images, to read only. */
export async function startGuest(system, folder, { memory = '3G', disks = [] } = {}) {
  requireLab();
  mkdirSync(folder, { recursive: true });
  const [key, monitor, disk] = ['key', 'monitor', 'disk.qcow2'].map((name) => join(folder, name));
  const image = (name) => join(MACHINES, system, name);
  await makeKey(key);
  await runOk('qemu-img', ['create', '-f', 'qcow2', '-F', 'raw', '-b', image('disk.img'), disk], { env });
  const port = await freePort();
  // systemd puts the key in place at boot.
  const keyRule = `f+ /etc/ssh/lab_key 644 - - - ${readFileSync(`${key}.pub`)}`;
  const credential = `io.systemd.credential.binary:tmpfiles.extra=${Buffer.from(keyRule).toString('base64')}`;
  const qemu = start(
    'qemu-system-x86_64',
    [
      ...['-accel', 'tcg', '-cpu', 'Nehalem', '-smp', '2', '-m', memory, '-display', 'none', '-no-shutdown'],
      ...['-kernel', image('vmlinuz'), '-initrd', image('initrd.img'), '-smbios', `type=11,value=${credential}`],
      ...['-append', 'root=/dev/vda rw console=ttyS0 mitigations=off', '-serial', `file:${join(folder, 'console')}`],
      ...['-drive', `file=${disk},if=virtio,cache=unsafe`, '-qmp', `unix:${monitor},server,nowait`],
      ...disks.flatMap((path) => ['-drive', `file=${path},format=raw,if=virtio,readonly=on`]),
      ...['-nic', `user,model=e1000,ipv6=off,hostfwd=tcp:127.0.0.1:${port}-:22`],
    ],
    { env },
  );

  const sshArguments = (user, ...flags) => [
    ...['-F', '/dev/null', '-i', key, '-p', String(port), '-o', `UserKnownHostsFile=${join(folder, 'known_hosts')}`],
    ...['BatchMode=yes', 'StrictHostKeyChecking=accept-new', 'ConnectTimeout=20', 'LogLevel=error'].flatMap(
      (option) => ['-o', option],
    ),
    ...flags,
    `${user}@127.0.0.1`,
  ];
  const run = (user, script, input) => runOk('ssh', [...sshArguments(user), script], { env, input });
  const ask = (command, args) => askMonitor(monitor, command, args);
  const untilItIs = (wanted) =>
    eventually(`the guest is ${wanted}`, async () => (await ask('query-status')).status === wanted);

  const guest = {
    port,
    key,
    /** Runs a script in an SSH login of its own. */
    run,
    root: (script, input) => run('root', `set -e; ${script}`, input),
    /** Makes a port of the lab's loopback one of the guest's too, until the returned function is called. */
    async share(labPort) {
      const forward = ['-R', `${labPort}:127.0.0.1:${labPort}`, '-o', 'ExitOnForwardFailure=yes'];
      const ssh = start('ssh', [...sshArguments('root', ...forward), 'echo open; cat'], { env, keepsInput: true });
      await eventually('the port is shared', () => ssh.output().stdout.includes('open'));
      return () => void ssh.child.kill();
    },
    /** Returns at once, before the command takes the guest's network or the guest itself away. */
    soon: (script) => guest.root(`systemd-run -q --on-active=2 --timer-property=AccuracySec=100ms sh -c '${script}'`),
    untilUp: () =>
      eventually('the guest takes logins', async () => {
        if (qemu.child.exitCode !== null) throw new Error(qemu.output().stderr);
        const ssh = start('ssh', [...sshArguments('root'), 'test ! -e /run/nologin'], { env });
        return (await ssh.done).code === 0;
      }),
    untilAsleep: () => untilItIs('suspended'),
    wake: () => ask('system_wakeup'),
    untilOff: () => untilItIs('shutdown'),
    /** The reset button, which also starts a guest that is off. */
    async reset() {
      await ask('system_reset');
      await ask('cont');
      await guest.untilUp();
    },
    async close() {
      qemu.child.kill('SIGKILL');
      await qemu.done;
    },
  };
  await guest.untilUp();
  return guest;
}
