import { once } from 'node:events';
import { PassThrough, Writable } from 'node:stream';
import { CommandExitError, type CommandHandle, type Sandbox } from 'e2b';
import type { LidhopError } from '../../../../shared/model/errors';
import { SECOND } from '../../../../shared/text/quantities';
import { logIgnored } from '../../../system/debug-log';
import type { RunningCommand } from '../../shell';

const KILL_MS = 2 * SECOND;

/** The SDK keeps all that a command ever printed, which for a night's checkpoints is too much. */
function dropBufferedOutput(handle: CommandHandle | undefined): void {
  if (handle) Object.assign(handle, { _stdout: '', _stderr: handle.stderr.slice(-4000) });
}

/** A command as a pipe. Its output is decoded as UTF-8 on the way, so it carries only text. */
export async function startCommand(
  sandbox: Sandbox,
  command: string,
  signal: AbortSignal,
  explain: (error: unknown) => LidhopError,
): Promise<RunningCommand> {
  const readable = new PassThrough();
  const started: { handle?: CommandHandle } = {};
  const onStdout = async (text: string): Promise<void> => {
    dropBufferedOutput(started.handle);
    if (!readable.write(text)) await once(readable, 'drain', { signal });
  };
  const handle = await sandbox.commands.run(command, { background: true, stdin: true, timeoutMs: 0, onStdout });
  started.handle = handle;

  // Sending one request at a time keeps the order, and each request takes all that has gathered meanwhile.
  const writable = new Writable({
    writev(chunks, done) {
      handle.sendStdin(Buffer.concat(chunks.map(({ chunk }) => chunk as Buffer))).then(() => done(), done);
    },
  });
  let isOver = false;
  const ended = handle
    .wait()
    .catch((error: unknown) => (error instanceof CommandExitError ? error : Promise.reject(explain(error))))
    .then(
      ({ stderr }) => stderr,
      (error: LidhopError) => error,
    )
    .finally(() => {
      isOver = true;
      readable.end();
    });
  const close = (): void => {
    if (isOver) return;
    isOver = true;
    sandbox.commands.kill(handle.pid, { requestTimeoutMs: KILL_MS }).catch(logIgnored('end a command in an E2B VM'));
    handle.disconnect().catch(logIgnored('disconnect from a command in an E2B VM'));
  };
  writable.on('error', close);
  if (signal.aborted) close();
  signal.addEventListener('abort', close);
  return { readable, writable, close, ended };
}
