import { resolve } from 'node:path';
import type { SetupGap } from '../../shared/model/agent-setup';
import type { AgentName } from '../../shared/model/agents';
import type { ErrorReport } from '../../shared/model/errors';
import { parseTerms } from '../../shared/model/terms';
import type { AppParams, HandoffProposal } from '../../shared/protocol/app-api';
import { keyProblem } from '../../shared/rules/key-problem';
import { clipMiddle } from '../../shared/text/plain-text';
import type { HandoffPreview } from '../../shared/view/handoff-views';
import { describeDroppedRules, rulesBeyond } from '../../shared/view/setup-text';
import {
  allowSelfHandoff,
  type AutoOffer,
  denySelfHandoff,
  type Engine,
  findHost,
  type HandoffRequest,
  listKeys,
  offerAuto,
  previewHandoff,
  retryRefusedKeys,
  runHandoff,
  runRehearsal,
  selfHandoffStatus,
  standingRequest,
  turnAutoOff,
  turnAutoOn,
} from '../engine';
import { noop } from '../system/async';
import { expandHome } from '../system/files';
import type { App } from './app';
import { needsConfirmation } from './confirmation';
import type { AppHandlers } from './handlers';

const LONGEST_OUTPUT = 20_000;

type Method =
  | 'previewAuto'
  | 'turnAutoOn'
  | 'turnAutoOff'
  | 'selfHandoffStatus'
  | 'allowSelfHandoff'
  | 'denySelfHandoff'
  | 'previewRehearsal'
  | 'rehearse'
  | 'previewHandoff'
  | 'handOff';
type Choices = Pick<AppParams<'previewAuto'>, 'repo' | 'host' | 'terms' | 'trustsRepo'>;

/** What the repo's own file asks for beyond the user's defaults is added to `repoExtras`, once the engine has read it. */
function requestOf({ repo, host, terms, trustsRepo }: Choices, repoExtras: string[] = []): HandoffRequest {
  const cwd = expandHome(repo.trim());
  const include = terms.include?.map((path) => (path.startsWith('~/') ? path : resolve(cwd, path)));
  return {
    cwd,
    host,
    terms: parseTerms({ ...terms, include }),
    replacesLists: true,
    offersRepoTrust: true,
    trustRepo(extras) {
      repoExtras.push(...extras);
      return Promise.resolve(trustsRepo);
    },
  };
}

function handoffRequestOf(
  { agent, session, isAlone, ...choices }: AppParams<'previewHandoff'>,
  repoExtras?: string[],
): HandoffRequest {
  return { ...requestOf(choices, repoExtras), agent, session, isNew: !session, only: isAlone ? 'session' : undefined };
}

/** `ticked` are the rules that the dialog showed, and that the user agreed to go without. */
async function requireTicked(gaps: readonly SetupGap[], ticked: readonly string[] = []): Promise<void> {
  const rules = rulesBeyond(gaps, ticked);
  if (rules.length > 0)
    await needsConfirmation([describeDroppedRules(rules)], 'Nothing has moved. Agree to that below, or correct it.');
}

/** A key that was refused is tried once more, since the user may have put that right at the vendor's. */
async function refusedKey(engine: Engine, { host, agent, auth }: HandoffPreview): Promise<ErrorReport | null> {
  const problemOf = async (name: AgentName): Promise<ErrorReport | null> =>
    keyProblem(await listKeys(engine.home), { auth }, name);
  const problem = await problemOf(agent);
  if (!problem || problem.code === 'no_key' || host === null) return null;
  await retryRefusedKeys(engine, await findHost(engine.home, host));
  return problemOf(agent);
}

export function handoffHandlers(app: App): AppHandlers<Method> {
  const { engine, sshPrompts } = app;
  const autoOffer = (choices: AppParams<'previewAuto'>, repoExtras?: string[]): Promise<AutoOffer> =>
    offerAuto(engine, {
      ...requestOf(choices, repoExtras),
      prompt: choices.prompt?.trim(),
      takeover: choices.takeover,
      autoReturn: choices.autoReturn,
      keepsAll: true,
    });
  const propose = <Draft extends Pick<HandoffProposal, 'preview' | 'obstacles' | 'terms'>>(
    draft: (repoExtras: string[]) => Promise<Draft>,
  ): Promise<[HandoffProposal, Draft]> =>
    sshPrompts.allowDuring(async () => {
      const repoExtras: string[] = [];
      const drafted = await draft(repoExtras);
      const { preview, obstacles, terms } = drafted;
      const refusal = obstacles.length === 0 ? await refusedKey(engine, preview) : null;
      return [{ preview, terms, repoExtras, obstacles: refusal ? [refusal] : obstacles }, drafted];
    });
  return {
    async previewAuto(choices) {
      const [proposal, { isOn, consent }] = await propose(async (repoExtras) => {
        const offer = await autoOffer(choices, repoExtras);
        return { ...offer, terms: offer.consent.terms };
      });
      return {
        ...proposal,
        isOn,
        takeover: consent.takeover,
        autoReturn: consent.autoReturn,
        prompt: consent.prompt ?? '',
      };
    },
    turnAutoOn: ({ droppedRules, ...choices }) =>
      app.perform(choices.repo, 'Turning on', async () => {
        const { consent, preview } = await autoOffer(choices);
        await requireTicked(preview.gaps, droppedRules);
        return turnAutoOn(engine, consent);
      }),
    turnAutoOff: ({ repo }) => app.perform(repo, 'Turning off', () => turnAutoOff(engine, repo)),

    selfHandoffStatus: ({ repo }) => selfHandoffStatus(engine, repo),
    allowSelfHandoff: ({ repo, accepted }) =>
      app.perform(repo, 'Looking at the repo', () =>
        allowSelfHandoff(engine, { cwd: repo }, async (question) => {
          if (!accepted) await needsConfirmation([question], 'Nothing has changed.');
        }),
      ),
    denySelfHandoff: ({ repo }) => app.perform(repo, 'Saving', () => denySelfHandoff(engine, repo)),

    async previewRehearsal(choices) {
      const [proposal] = await propose(async (repoExtras) =>
        previewHandoff(engine, await standingRequest(engine, requestOf(choices, repoExtras))),
      );
      return proposal;
    },
    rehearse: ({ command, ...choices }) =>
      app.perform(choices.repo, 'Rehearsing', async (watcher) => {
        const decoder = new TextDecoder();
        let output = '';
        const write = (_stream: number, bytes: Buffer): Promise<void> => {
          output = clipMiddle(output + decoder.decode(bytes, { stream: true }), LONGEST_OUTPUT);
          return Promise.resolve();
        };
        const request = await standingRequest(engine, requestOf(choices));
        const userCommand = command.trim() === '' ? undefined : { words: ['sh', '-c', command], write };
        const { checks, missing } = await runRehearsal(engine, request, userCommand, { watcher, confirm: noop });
        return { checks, missing, output };
      }),

    async previewHandoff(choices) {
      const [proposal] = await propose((repoExtras) => previewHandoff(engine, handoffRequestOf(choices, repoExtras)));
      return proposal;
    },
    handOff: ({ prompt, droppedRules, ...choices }) =>
      app.performMove(choices.session ?? choices.repo, choices.session ? 'Handing off' : 'Starting', (watcher) => {
        const request = { ...handoffRequestOf(choices), prompt: prompt.trim() || undefined };
        const confirmRules = (gaps: SetupGap[]): Promise<void> => requireTicked(gaps, droppedRules);
        return runHandoff(engine, request, {
          watcher: { ...watcher, confirmRules },
          confirm({ gaps }) {
            watcher.signal?.throwIfAborted();
            return confirmRules(gaps);
          },
        });
      }),
  };
}
