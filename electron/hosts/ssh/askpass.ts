import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { shellQuote } from '../../../shared/text/shell-quote';
import { logIgnored } from '../../system/debug-log';
import { listenOnSocket } from '../../system/sockets';

const CLIENT = `const s = require('net').connect('socket'); let got = false;
s.on('data', () => (got = true)).on('end', () => (process.exitCode = got ? 0 : 1)).end(process.argv[1] || '').pipe(process.stdout);`;

export interface Askpass {
  env: Record<string, string>;
  close(): Promise<void>;
}

/** Passes OpenSSH's questions, its jump hosts' too, to whichever front is in use. An answer of null declines. */
export async function startAskpass(
  scratchFolder: string,
  answer: (prompt: string) => Promise<string | null>,
): Promise<Askpass> {
  // On Windows, OpenSSH asks on the console itself.
  if (process.platform === 'win32') return { env: {}, close: () => Promise.resolve() };
  const folder = await mkdtemp(join(scratchFolder, 'askpass-'));
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let prompt = '';
    socket
      .setEncoding('utf8')
      .on('data', (text: string) => (prompt += text))
      .on('error', logIgnored('answer a question of ssh’s'));
    socket.on(
      'end',
      () =>
        void answer(prompt)
          .catch(logIgnored('ask the user for ssh'))
          .then((text) => socket.end(typeof text !== 'string' ? '' : `${text}\n`)),
    );
  });
  await listenOnSocket(server.unref(), join(folder, 'socket'));
  const program = join(folder, 'askpass');
  const script = `#!/bin/sh\ncd ${shellQuote(folder)} && ELECTRON_RUN_AS_NODE=1 exec ${shellQuote(process.execPath, '-e', CLIENT)} -- "$1"\n`;
  await writeFile(program, script, { mode: 0o700 });
  return {
    env: { SSH_ASKPASS: program, SSH_ASKPASS_REQUIRE: 'force' },
    async close() {
      server.close();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
