import { LidhopError } from '../../../shared/model/errors';
import { formatBytes } from '../../../shared/text/quantities';
import type { CommandDefinition } from '../command';
import { print, showStatusLine, warn } from '../terminal';

/** `ID:PATH`, or `:PATH` for this repo's sandbox. An id has two characters or more, so `C:\x` is a local path. */
function parseSandboxPath(text: string): { id: string | undefined; path: string } | undefined {
  const [, id, path] = /^([a-z][a-z0-9-]+)?:(.*)$/s.exec(text) ?? [];
  return path === undefined ? undefined : { id, path: path || '.' };
}

export const cp: CommandDefinition = {
  syntax: 'cp <source> <destination>',
  description: 'copy files or folders; one side is ID:PATH',
  examples: ['cp calm-otter:coverage ./coverage'],
  async run(context, source: string, destination: string) {
    const { copyFromSandbox, copyToSandbox } = await import('../../engine');
    const from = parseSandboxPath(source);
    const to = parseSandboxPath(destination);
    const remote = from ?? to;
    if (!remote || (from && to)) {
      throw new LidhopError(
        'usage',
        'Exactly one side must be in a sandbox.',
        'Write it as ID:PATH, and a local name with a colon as ./NAME.',
      );
    }
    const sandbox = await context.findSandbox(remote.id);
    const result = await (from
      ? copyFromSandbox(context.engine, sandbox, remote.path, destination, showStatusLine)
      : copyToSandbox(sandbox, source, remote.path, showStatusLine));
    for (const notice of result.notices) warn(notice);
    context.output(result, () =>
      print(`Copied ${source} to ${destination} (${formatBytes(result.bytes)} compressed).`),
    );
  },
};
