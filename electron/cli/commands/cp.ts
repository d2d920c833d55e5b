import { LidhopError } from '../../../shared/model/errors';
import { formatBytes } from '../../../shared/text/quantities';
import { copyFromSandbox, copyToSandbox } from '../../engine/sandboxes/access';
import type { Context } from '../context';
import { print, showStatus, warn } from '../terminal';

/** `ID:PATH`, or `:PATH` for this repo's sandbox. An id has two characters or more, so `C:\x` is a local path. */
function inSandbox(text: string): { id: string | undefined; path: string } | undefined {
  const [, id, path] = /^([a-z][a-z0-9-]+)?:(.*)$/s.exec(text) ?? [];
  return path === undefined ? undefined : { id, path: path || '.' };
}

export async function cp(context: Context, source: string, destination: string): Promise<void> {
  const [from, to] = [inSandbox(source), inSandbox(destination)];
  const remote = from ?? to;
  if (!remote || (from && to)) {
    throw new LidhopError(
      'usage',
      'Exactly one side must be in a sandbox.',
      'Write it as ID:PATH, and a local name with a colon as ./NAME.',
    );
  }
  const found = await context.sandbox(remote.id);
  const result = await (from
    ? copyFromSandbox(context.engine, found, remote.path, destination, showStatus)
    : copyToSandbox(found, source, remote.path, showStatus));
  result.notices.forEach((text) => warn(text));
  context.output(result, () => print(`Copied ${source} to ${destination} (${formatBytes(result.bytes)} compressed).`));
}
