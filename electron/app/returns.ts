import {
  bringBack,
  changesIn,
  diffOfFile,
  everyHistory,
  findRecord,
  markConflictsResolved,
  previewReturn,
  recentRepos,
  returnIfClean,
  undoReturn,
  wayToResume,
} from '../engine';
import { runInTerminal } from '../system/desktop';
import { expandHome } from '../system/files';
import type { App } from './app';
import { needsConfirmation } from './confirmation';
import type { AppHandlers } from './handlers';

type Method =
  | 'previewReturn'
  | 'changes'
  | 'fileDiff'
  | 'bringBack'
  | 'bringBackIfClean'
  | 'resolveConflicts'
  | 'history'
  | 'undo'
  | 'reopen';

/** A sandbox whose repo is not on this computer must not land in whichever folder the app was started from. */
const folderOrRoot = (folder: string | undefined): string => expandHome(folder?.trim() || '/');

export function returnHandlers(app: App): AppHandlers<Method> {
  const { engine } = app;
  /** The folder that each sandbox's return was last previewed in. */
  const previewFolders = new Map<string, string>();
  return {
    previewReturn: ({ id, folder, offline }) =>
      app.perform(id, 'Fetching the work', ({ progress }) => {
        const cwd = folderOrRoot(folder);
        previewFolders.set(id, cwd);
        return previewReturn(engine, { id, cwd, offline }, progress, 'auto');
      }),
    changes: async ({ id }) => changesIn(engine, await findRecord(engine, { id, cwd: '/' })),
    fileDiff: ({ id, path, comparison }) =>
      diffOfFile(engine, { id, cwd: previewFolders.get(id) ?? '/' }, path, comparison),
    bringBack: ({ id, folder, picks, accepted, ...choices }) =>
      app.performMove(id, 'Bringing it back', ({ progress }) =>
        bringBack(engine, {
          ...choices,
          id,
          cwd: folderOrRoot(folder),
          picks: new Map(picks),
          progress,
          async confirm(warnings) {
            const unseen = warnings.filter(({ key }) => !accepted.includes(key)).map(({ text }) => text);
            if (unseen.length > 0) await needsConfirmation(unseen, 'Nothing was applied. Look at it again.');
          },
        }),
      ),
    bringBackIfClean: ({ id }) =>
      app.performMove(id, 'Bringing it back', async ({ progress }) => ({
        isHome: (await returnIfClean(engine, { id, progress })).result.home,
      })),
    resolveConflicts: ({ id }) => app.perform(id, 'Saving', () => markConflictsResolved(engine, id)),
    history: async () =>
      everyHistory(engine, [...app.state.autoRepos.map(({ repo }) => repo), ...(await recentRepos())]),
    undo: ({ repo, entry, accepted }) =>
      app.perform(repo, 'Undoing', () =>
        undoReturn(engine, {
          cwd: repo,
          to: entry,
          async confirm(warnings) {
            if (!accepted) await needsConfirmation(warnings, 'Nothing was undone.');
          },
        }),
      ),
    async reopen({ id, sessionId }) {
      const { command, cwd } = await wayToResume(engine, id, sessionId);
      await runInTerminal(command, cwd, engine.home);
    },
  };
}
