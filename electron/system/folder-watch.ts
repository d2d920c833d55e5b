import { type FSWatcher, watch } from 'node:fs';
import type { AsyncSubscription, BackendType } from '@parcel/watcher';
import { hasCode } from '../../shared/model/errors';
import { logIgnored } from './debug-log';

const BACKENDS: Partial<Record<string, BackendType>> = { linux: 'inotify', darwin: 'fs-events', win32: 'windows' };
const POLL_MS = 1500;

/**
 * Calls `onChange` with the paths that change under the folders, and returns a function that stops the watch. If the
 * system can't watch, or runs out of watches, `onChange` is called on a timer instead, with no paths.
 */
export async function watchTrees(
  folders: readonly string[],
  skipped: string[],
  onChange: (paths?: string[]) => void,
): Promise<() => void> {
  const subscriptions: AsyncSubscription[] = [];
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;
  const pollInstead = (error: unknown): void => {
    logIgnored('watch a folder, so it is polled')(error);
    if (!isStopped) timer ??= setInterval(onChange, POLL_MS);
  };
  try {
    const { subscribe } = await import('@parcel/watcher');
    // The skipped paths are given as regular expressions, since a name may hold the characters of a glob.
    const ignored = skipped.map(
      (path) => new RegExp(`^${path.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll('/', '[/\\\\]')}([/\\\\].*)?$`),
    );
    for (const folder of folders)
      subscriptions.push(
        await subscribe(
          folder,
          (error, events) => (error ? pollInstead(error) : onChange(events.map(({ path }) => path))),
          {
            backend: BACKENDS[process.platform],
            ignore: ignored,
          },
        ),
      );
  } catch (error) {
    pollInstead(error);
  }
  return () => {
    isStopped = true;
    clearInterval(timer);
    for (const subscription of subscriptions) subscription.unsubscribe().catch(logIgnored('stop watching a folder'));
  };
}

/**
 * Watches single files, and the entries of single folders. A path that doesn't exist yet is tried again at the next
 * `setPaths`.
 */
export class PathWatch {
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(private readonly onChange: () => void) {}

  setPaths(paths: readonly string[]): void {
    for (const path of this.watchers.keys()) if (!paths.includes(path)) this.drop(path);
    for (const path of paths.filter((wanted) => !this.watchers.has(wanted))) {
      try {
        const watcher = watch(path, (event) => {
          // After a rename the path may name another file, which needs a new watcher.
          if (event === 'rename') this.drop(path);
          this.onChange();
        });
        this.watchers.set(
          path,
          watcher.on('error', (error) => {
            logIgnored(`go on watching ${path}`)(error);
            this.drop(path);
          }),
        );
      } catch (error) {
        if (!hasCode(error, 'ENOENT', 'ENOTDIR')) logIgnored(`watch ${path}`)(error);
      }
    }
  }

  private drop(path: string): void {
    this.watchers.get(path)?.close();
    this.watchers.delete(path);
  }
}
