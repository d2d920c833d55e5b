import { type FSWatcher, watch } from 'node:fs';
import type { AsyncSubscription, BackendType } from '@parcel/watcher';
import { ignore } from './async';

const BACKENDS: Partial<Record<string, BackendType>> = { linux: 'inotify', darwin: 'fs-events', win32: 'windows' };
const POLL_MS = 1500;

/** Tells of changed paths under some folders. Where the system can't, or runs out of watches, it calls on a timer, with none. */
export async function watchTrees(
  folders: readonly string[],
  skipped: string[],
  onChange: (paths?: string[]) => void,
): Promise<() => void> {
  const subscriptions: AsyncSubscription[] = [];
  let timer: NodeJS.Timeout | undefined;
  let isStopped = false;
  const poll = (): void => void (timer ??= isStopped ? undefined : setInterval(onChange, POLL_MS));
  try {
    const { subscribe } = await import('@parcel/watcher');
    // As expressions, since a name may hold the characters of a glob.
    const ignored = skipped.map(
      (path) => new RegExp(`^${path.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll('/', '[/\\\\]')}([/\\\\].*)?$`),
    );
    for (const folder of folders)
      subscriptions.push(
        await subscribe(folder, (error, events) => (error ? poll() : onChange(events.map(({ path }) => path))), {
          backend: BACKENDS[process.platform],
          ignore: ignored,
        }),
      );
  } catch {
    poll();
  }
  return () => {
    isStopped = true;
    clearInterval(timer);
    for (const subscription of subscriptions) subscription.unsubscribe().catch(ignore);
  };
}

/** Watches single files, and the entries of single folders. One that is not there yet is tried again at the next `keep`. */
export class PathWatch {
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(private readonly onChange: () => void) {}

  keep(paths: readonly string[]): void {
    for (const path of this.watchers.keys()) if (!paths.includes(path)) this.drop(path);
    for (const path of paths.filter((wanted) => !this.watchers.has(wanted))) {
      try {
        const watcher = watch(path, (event) => {
          // It may be another file by now.
          if (event === 'rename') this.drop(path);
          this.onChange();
        });
        this.watchers.set(
          path,
          watcher.on('error', () => this.drop(path)),
        );
      } catch {
        continue;
      }
    }
  }

  private drop(path: string): void {
    this.watchers.get(path)?.close();
    this.watchers.delete(path);
  }
}
