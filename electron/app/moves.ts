import type { SetupGap } from '../../shared/model/agent-setup';
import { LidhopError } from '../../shared/model/errors';
import { parseTerms } from '../../shared/model/terms';
import type { AppParams } from '../../shared/protocol/app-api';
import { describeDroppedRules, rulesBeyond } from '../../shared/view/setup-text';
import {
  type AutoOffer,
  bringBack,
  diffInSandbox,
  everyHistory,
  type HandoffRequest,
  offerAuto,
  previewHandoff,
  previewReturn,
  recentRepos,
  runHandoff,
  turnAutoOff,
  turnAutoOn,
  undoReturn,
  wayToResume,
} from '../engine';
import { runInTerminal } from '../system/desktop';
import { expandHome } from '../system/files';
import type { App } from './app';
import type { AppHandlers } from './handlers';

type Method =
  | 'previewAuto'
  | 'turnAutoOn'
  | 'turnAutoOff'
  | 'previewHandoff'
  | 'handOff'
  | 'previewReturn'
  | 'fileDiff'
  | 'bringBack'
  | 'history'
  | 'undo'
  | 'reopen';
type Choices = Pick<AppParams<'previewAuto'>, 'repo' | 'host' | 'terms' | 'trustsRepo'>;

/** What the repo's own file asks for beyond the user's defaults is added to `repoExtras`, once the engine has read it. */
function requestOf({ repo, host, terms, trustsRepo }: Choices, repoExtras: string[] = []): HandoffRequest {
  return {
    cwd: expandHome(repo.trim()),
    host,
    terms: parseTerms(terms),
    replacesAllow: true,
    offersRepoTrust: true,
    trustRepo(extras) {
      repoExtras.push(...extras);
      return Promise.resolve(trustsRepo);
    },
  };
}

/** A sandbox whose repo is not on this computer must not land in whichever folder the app was started from. */
const folderOrRoot = (folder: string | undefined): string => expandHome(folder?.trim() || '/');

/** The window can't ask in the middle of an action. It shows the warnings, and the user starts the action again. */
const needsConfirmation = (warnings: string[], hint: string): Promise<never> =>
  Promise.reject(new LidhopError('needs_confirmation', warnings.join(' '), hint));

/** `ticked` are the rules that the dialog showed, and that the user agreed to go without. */
async function requireTicked(gaps: readonly SetupGap[], ticked: readonly string[] = []): Promise<void> {
  const rules = rulesBeyond(gaps, ticked);
  if (rules.length > 0)
    await needsConfirmation([describeDroppedRules(rules)], 'Nothing has moved. Agree to that below, or correct it.');
}

export function moveHandlers(app: App): AppHandlers<Method> {
  const { engine, sshPrompts } = app;
  /** The folder that each sandbox's return was last previewed in. */
  const previewFolders = new Map<string, string>();
  const autoOffer = (choices: AppParams<'previewAuto'>, repoExtras?: string[]): Promise<AutoOffer> =>
    offerAuto(engine, {
      ...requestOf(choices, repoExtras),
      takeover: choices.takeover,
      autoReturn: choices.autoReturn,
      keepsAll: true,
    });
  return {
    async previewAuto(choices) {
      const repoExtras: string[] = [];
      const { consent, isOn, preview, obstacles } = await sshPrompts.allowDuring(() => autoOffer(choices, repoExtras));
      return { preview, obstacles, repoExtras, isOn, takeover: consent.takeover, autoReturn: consent.autoReturn };
    },
    turnAutoOn: ({ droppedRules, ...choices }) =>
      app.perform(choices.repo, 'Turning on', async () => {
        const { consent, preview } = await autoOffer(choices);
        await requireTicked(preview.gaps, droppedRules);
        return turnAutoOn(engine, consent);
      }),
    turnAutoOff: ({ repo }) => app.perform(repo, 'Turning off', () => turnAutoOff(engine, repo)),

    async previewHandoff({ agent, session, ...choices }) {
      const repoExtras: string[] = [];
      const request = { ...requestOf(choices, repoExtras), agent, session };
      const { preview, obstacles } = await sshPrompts.allowDuring(() => previewHandoff(engine, request));
      return { preview, obstacles, repoExtras };
    },
    handOff: ({ agent, session, prompt, droppedRules, ...choices }) =>
      app.performMove(session, 'Handing off', (watcher) => {
        const request = { ...requestOf(choices), agent, session, prompt: prompt.trim() || undefined };
        const confirmRules = (gaps: SetupGap[]): Promise<void> => requireTicked(gaps, droppedRules);
        return runHandoff(engine, request, {
          watcher: { ...watcher, confirmRules },
          confirm({ gaps }) {
            watcher.signal?.throwIfAborted();
            return confirmRules(gaps);
          },
        });
      }),

    previewReturn: ({ id, folder }) =>
      app.perform(id, 'Fetching the work', ({ progress }) => {
        const cwd = folderOrRoot(folder);
        previewFolders.set(id, cwd);
        return previewReturn(engine, { id, cwd }, progress, 'auto');
      }),
    fileDiff: ({ id, path }) => diffInSandbox(engine, { id, cwd: previewFolders.get(id) ?? '/' }, path),
    bringBack: ({ id, folder, strategy, accepted }) =>
      app.performMove(id, 'Bringing it back', ({ progress }) =>
        bringBack(engine, {
          id,
          cwd: folderOrRoot(folder),
          strategy,
          progress,
          async confirm(warnings) {
            const unseen = warnings.filter(({ key }) => !accepted.includes(key)).map(({ text }) => text);
            if (unseen.length > 0) await needsConfirmation(unseen, 'Nothing was applied. Look at it again.');
          },
        }),
      ),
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
