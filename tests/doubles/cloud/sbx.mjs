// The double's `sbx` program. docker-cloud.mjs decides everything; this carries its arguments and streams there.
import { connect } from 'node:net';
import { pack, talk, unpack } from './messages.mjs';

const [socketPath, ...args] = process.argv.slice(2);
const socket = connect(socketPath);
process.exitCode = 125;
const say = talk(socket, ({ stdout, stderr, code }) => {
  // Nobody has shown that the real `sbx` is binary-safe, so the double decodes its output as text.
  if (stdout) process.stdout.write(unpack(stdout).toString());
  if (stderr) process.stderr.write(unpack(stderr));
  if (code !== undefined) process.exitCode = code;
});
socket.on('close', () => process.stdin.destroy());
process.stdout.on('error', () => process.exit());
say({ args });
process.stdin.on('data', (bytes) => say({ input: pack(bytes.toString()) })).on('end', () => say({ isEnd: true }));
