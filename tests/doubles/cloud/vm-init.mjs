// The first process of a double's VM. It runs commands for the provider, and carries the VM's only ways out.
import { spawn } from 'node:child_process';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pack, talk, unpack } from './messages.mjs';

const [folder, ...ports] = process.argv.slice(2);

for (const port of ports) {
  createServer((client) => {
    const outside = connect(join(folder, `${port}.sock`));
    for (const [from, to] of [
      [client, outside],
      [outside, client],
    ])
      from.on('error', () => to.destroy()).pipe(to);
  }).listen(Number(port), '127.0.0.1');
}

createServer((socket) => {
  let child;
  const say = talk(socket, ({ command, input, isEnd }) => {
    if (input) child.stdin.write(unpack(input));
    if (isEnd) child.stdin.end();
    if (!command) return;
    child = spawn(command[0], command.slice(1), { cwd: process.env.HOME });
    child.stdin.on('error', () => undefined);
    child.stdout.on('data', (bytes) => say({ stdout: pack(bytes) }));
    child.stderr.on('data', (bytes) => say({ stderr: pack(bytes) }));
    child
      .on('error', () => undefined)
      .on('close', (code) => {
        say({ code: code ?? 137 });
        socket.end();
      });
  });
  socket.on('close', () => child?.kill('SIGKILL'));
}).listen(join(folder, 'init.sock'));
