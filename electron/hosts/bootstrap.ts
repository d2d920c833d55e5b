import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { LidhopError } from '../../shared/model/errors';
import { HOST_NODE_FLAG, RUNTIME_FOLDER, SET_UP_HINT, SHELL_CHECKS } from '../../shared/rules/host-setup';
import { base64Lines, textPipe } from '../wire/text-pipe';
import type { OpenGate } from './connector';
import type { RunningCommand } from './shell';

/** An SSH command gets no login profile, so version managers' folders are searched too. */
const NODE_PLACES = [
  '"$(command -v node)"',
  ...[
    '.local/bin',
    '.volta/bin',
    '.nvm/versions/node/*/bin',
    '.local/share/fnm/node-versions/*/installation/bin',
    '.local/share/mise/installs/node/*/bin',
    '.asdf/installs/nodejs/*/bin',
  ].map((folder) => `"$HOME"/${folder}/node`),
];

/** Sets `n` to the first Node that is new enough, unless it is set. */
export const FIND_NODE = `[ -n "$n" ] || for c in ${NODE_PLACES.join(' ')}; do case "$([ -x "$c" ] && "$c" -v)" in ${SHELL_CHECKS.nodeVersions}) n="$c"; break;; esac; done`;

export class NoNodeError extends LidhopError {
  constructor() {
    super('host_missing_tool', 'The host has no Node 18.15 or later.', SET_UP_HINT);
  }
}

/** How a shell begins its script, so that Lidhop is kept in the user's home folder and Node is searched for. */
export const IN_HOME = 'd="$HOME/.lidhop"; n=; ';

/**
 * Installs Lidhop's bundle under a name made from its hash, if it isn't there, and starts the gate. The shell sets `d`,
 * the host's folder, and `n`, its Node if it knows one. The script is one line with no backslash, single quote or `!`,
 * so that every login shell passes it to `sh` unharmed.
 */
export function bootstrapScript(hash: string, bytes: number, isText = false): string {
  return [
    `PATH="$d/${RUNTIME_FOLDER}/bin:$PATH"; export PATH`,
    FIND_NODE,
    '[ -n "$n" ] || { echo; echo lidhop:no-node; exit; }',
    `f="$d/bin/keeper-${hash}.cjs"`,
    `[ -f "$f" ] || { echo; echo lidhop:upload; mkdir -p -m 700 "$d" "$d/bin" && head -c ${bytes} | ${isText ? 'base64 -d | ' : ''}gzip -dc >"$f.$$" && mv "$f.$$" "$f" || { rm -f "$f.$$"; exit 1; }; }`,
    `cd /; echo; echo lidhop:ready; exec "$n" ${HOST_NODE_FLAG} "$f" gate "$d"${isText ? ' text' : ''}`,
  ].join('; ');
}

/** Skips whatever the user's shell start-up files print, and leaves the pipe at the first byte after "ready". */
function awaitGate(command: RunningCommand, upload: () => void): Promise<void> {
  return new Promise((resolve, reject) => {
    let unread = Buffer.alloc(0);
    const onData = (chunk: Buffer): void => {
      unread = Buffer.concat([unread.subarray(-4096), chunk]);
      while (unread.includes('\n')) {
        const end = unread.indexOf('\n');
        const line = unread.toString('latin1', 0, end).trimEnd();
        unread = unread.subarray(end + 1);
        if (line === 'lidhop:upload') upload();
        if (line === 'lidhop:no-node') reject(new NoNodeError());
        if (line !== 'lidhop:ready') continue;
        command.readable.off('data', onData).pause();
        if (unread.length > 0) command.readable.unshift(unread);
        return resolve();
      }
    };
    command.readable.on('data', onData).resume();
    void command.ended.then((ending) => {
      const hint = 'Check that its login runs `sh` commands, and that its home folder has space.';
      reject(
        ending instanceof LidhopError
          ? ending
          : new LidhopError('host_unreachable', `Lidhop could not start on the host. ${ending.trim()}`, hint),
      );
    });
  });
}

const hashOf = (bundle: Buffer): string => createHash('sha256').update(bundle).digest('hex').slice(0, 16);

/** Tells one build from another. */
export const bundleName = async (bundleFile: string): Promise<string> => hashOf(await readFile(bundleFile));

/** Starts the gate through a machine's shell, after uploading the gzipped `bundleFile` if the machine lacks it. */
export function bootstrapGate(bundleFile: string): OpenGate {
  return async ({ shell, connection, onUpload }) => {
    const bundle = await readFile(bundleFile);
    const upload = shell.isText ? Buffer.from(base64Lines(bundle)) : bundle;
    const command = await shell.runScript(bootstrapScript(hashOf(bundle), upload.length, shell.isText), connection);
    try {
      await awaitGate(command, () => {
        onUpload();
        command.writable.write(upload);
      });
      return shell.isText ? textPipe(command) : command;
    } catch (error) {
      command.close();
      throw error;
    }
  };
}
