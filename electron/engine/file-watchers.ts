import { PathWatch, watchTrees } from '../system/folder-watch';

export interface PathWatcher {
  /** Watches these files, and the entries of these folders, and nothing else. */
  watchOnly(paths: readonly string[]): void;
}

/** The system's file events, passed in so that a test can replace them. An event is only a hint, and may never come. */
export interface FileWatchers {
  watchTrees: typeof watchTrees;
  watchPaths(onChange: () => void): PathWatcher;
}

export const systemFileWatchers: FileWatchers = {
  watchTrees,
  watchPaths(onChange) {
    const watch = new PathWatch(onChange);
    return { watchOnly: (paths) => watch.setPaths(paths) };
  },
};
