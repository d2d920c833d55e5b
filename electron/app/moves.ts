import { LidhopError } from '../../shared/model/errors';
import { parseTerms } from '../../shared/model/terms';
import type { AppParams, Offer } from '../../shared/protocol/app-api';
import { passingOn } from '../engine/handoff/fallback';
import { handOff } from '../engine/handoff/hand-off';
import { type HandoffRequest, planHandoff, previewHandoff } from '../engine/handoff/plan';
import { recentRepos } from '../engine/overview';
import { bringBack } from '../engine/return/bring-back';
import { destinationOf } from '../engine/return/destination';
import { everyHistory } from '../engine/return/history';
import { changeInSandbox, wayToResume } from '../engine/return/review';
import type { Warning } from '../engine/return/sides';
import { undoReturn } from '../engine/return/undo';
import { findRecord } from '../engine/sandboxes/find';
import { type AutoOffer, offerAuto, turnAutoOff, turnAutoOn } from '../guard/auto';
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

/** `wider` is filled in while the request is being worked out. */
function requestOf({ repo, host, terms, trustsRepo }: Choices, wider: string[] = []): HandoffRequest {
  const trustRepo = (asked: string[]): Promise<boolean> => (wider.push(...asked), Promise.resolve(trustsRepo));
  return { cwd: expandHome(repo.trim()), host, terms: parseTerms(terms), replacesAllow: true, trustRepo };
}

/** The dialog has a box for this, in place of the flag that the warning names. */
function asOffer({ preview, obstacles }: Omit<Offer, 'wider'>, wider: string[]): Offer {
  return {
    preview: { ...preview, warnings: preview.warnings.filter((text) => !text.includes('--trust-repo')) },
    wider,
    obstacles,
  };
}

/** A sandbox whose repo is not on this computer must not land in whichever folder the app was started from. */
const placeOf = (folder: string | undefined): string => expandHome(folder?.trim() || '/');

export function moveHandlers(app: App): AppHandlers<Method> {
  const { engine, questions } = app;
  const folders = new Map<string, string>();
  const offer = (choices: AppParams<'previewAuto'>, wider?: string[]): Promise<AutoOffer> =>
    offerAuto(engine, {
      ...requestOf(choices, wider),
      takeover: choices.takeover,
      autoReturn: choices.autoReturn,
      keepsAll: true,
    });
  return {
    async previewAuto(choices) {
      const wider: string[] = [];
      const { consent, isOn, ...dryRun } = await questions.whileAsking(() => offer(choices, wider));
      return { ...asOffer(dryRun, wider), isOn, takeover: consent.takeover, autoReturn: consent.autoReturn };
    },
    turnAutoOn: (choices) =>
      app.perform(choices.repo, 'Turning on', async () => turnAutoOn(engine, (await offer(choices)).consent)),
    turnAutoOff: ({ repo }) => app.perform(repo, 'Turning off', () => turnAutoOff(engine, repo)),

    async previewHandoff({ agent, session, ...choices }) {
      const wider: string[] = [];
      return asOffer(
        await questions.whileAsking(() => previewHandoff(engine, { ...requestOf(choices, wider), agent, session })),
        wider,
      );
    },
    handOff: ({ agent, session, prompt, ...choices }) =>
      app.perform(
        session,
        'Handing off',
        (watcher) => {
          const request = { ...requestOf(choices), agent, session, prompt: prompt.trim() || undefined };
          return passingOn(engine.home, request, async (wish) => {
            const plan = await planHandoff(engine, wish);
            watcher.signal?.throwIfAborted();
            return handOff(engine, plan, watcher);
          });
        },
        true,
      ),

    previewReturn: ({ id, folder }) =>
      app.perform(id, 'Fetching the work', async ({ progress }) => {
        folders.set(id, placeOf(folder));
        const request = { id, cwd: placeOf(folder), dryRun: true, progress, confirm: () => Promise.resolve() };
        const plain = await bringBack(engine, { ...request, strategy: 'plain' });
        if (plain.applied) return plain;
        const merged = await bringBack(engine, { ...request, strategy: 'merge' });
        return { ...merged, applied: false };
      }),
    async fileDiff({ id, path }) {
      const cwd = folders.get(id) ?? '/';
      return changeInSandbox(engine, id, path, await destinationOf(engine, await findRecord(engine, { id, cwd }), cwd));
    },
    bringBack: ({ id, folder, strategy, accepted }) =>
      app.perform(
        id,
        'Bringing it back',
        ({ progress }) => {
          const confirm = (warnings: Warning[]): Promise<void> => {
            const unseen = warnings.filter(({ key }) => !accepted.includes(key)).map(({ text }) => text);
            return unseen.length === 0
              ? Promise.resolve()
              : Promise.reject(
                  new LidhopError('needs_confirmation', unseen.join(' '), 'Nothing was applied. Look at it again.'),
                );
          };
          return bringBack(engine, { id, cwd: placeOf(folder), strategy, progress, confirm });
        },
        true,
      ),
    history: async () =>
      everyHistory(engine, [...app.state.autoRepos.map(({ repo }) => repo), ...(await recentRepos())]),
    undo: ({ repo, entry, accepted }) =>
      app.perform(repo, 'Undoing', () => {
        const confirm = (warnings: string[]): Promise<void> =>
          accepted
            ? Promise.resolve()
            : Promise.reject(new LidhopError('needs_confirmation', warnings.join(' '), 'Nothing was undone.'));
        return undoReturn(engine, { cwd: repo, to: entry, confirm });
      }),
    async reopen({ id }) {
      const { command, cwd } = await wayToResume(engine, id);
      await runInTerminal(command, cwd, engine.home);
    },
  };
}
