import { realpath } from 'node:fs/promises';
import { type AgentName, DEFAULT_AGENT } from '../../../shared/model/agents';
import type { Terms } from '../../../shared/model/terms';
import { findRepo, type RepoInfo } from '../../checkpoint/git/queries';
import { readSettings, type Settings } from '../../store/settings';
import { noop } from '../../system/async';
import type { Engine } from '../engine';
import { requireNoHandoff } from '../ownership/settle';
import { type ChooseSession, findSession, placeOf } from '../sessions';
import { mainRepoOf } from './contents';
import { type HostChoice, passedOverWarnings, unknownFallbackWarnings } from './fallback';
import { defaultAuth } from './payment';
import type { SetupScope } from './read-setups';
import { type RepoSetupCommand, resolveTerms, type TermsRequest } from './repo-terms';
import { findSessionRepo } from './session-folder';
import { groupAround, type GroupRequest, type SessionGroup, withoutUnendable } from './session-group';

export interface HandoffRequest extends HostChoice, TermsRequest, GroupRequest {
  cwd: string;
  /** The first session's agent. */
  agent?: AgentName;
  /** The first session's next instruction. */
  prompt?: string;
  /** In place of the user's settings. */
  defaults?: Terms;
  chooseSession?: ChooseSession;
  agreement?: SetupScope['agreement'];
  /** The user is to agree to later handoffs of any session in the repo, so the preview has the set-up of them all. */
  isForAnySession?: boolean;
  /** The user has said yes beforehand, so nothing is decided by the preview. */
  isAgreed?: boolean;
}

/** What a request is about. */
export interface HandoffSubject {
  request: HandoffRequest;
  info: RepoInfo;
  settings: Settings;
  terms: Terms;
  setup: RepoSetupCommand | null;
  warnings: string[];
  scope: SetupScope;
  group: SessionGroup;
}

/** Finds the repo, the sessions and the terms. This needs no host. */
export async function findWhatMoves(engine: Engine, request: HandoffRequest): Promise<HandoffSubject> {
  const here = await (request.isNew || request.isStanding ? findRepo : findSessionRepo)(request.cwd);
  const settings = await readSettings(engine.home);
  const finding = request.isNew ? undefined : findSession(here.root, request, request.chooseSession);
  // A missing session is reported last, after a repo that is handed off already or terms that are wrong.
  const info = { ...here, root: (await finding?.catch(noop))?.repo ?? here.root };
  const { root } = info;
  const { terms, setup, warnings } = await resolveTerms(root, request.defaults ?? settings.terms, request);
  terms.auth ??= request.agreement ? 'key' : await defaultAuth(engine.home, request.host);
  warnings.unshift(...passedOverWarnings(request), ...(await unknownFallbackWarnings(engine.home, request)));
  if (!request.isStanding) await requireNoHandoff(engine, root);
  const session = await finding;
  const agent = session?.agent ?? request.agent ?? DEFAULT_AGENT;
  const place = placeOf(session ?? { agent, repo: root, cwd: await realpath(request.cwd), id: '' });
  const found = await groupAround({ agent, place, activity: session?.activity ?? null }, request);
  const group = request.isStanding ? found : await withoutUnendable(found);
  const scope: SetupScope = {
    mainRepo: await mainRepoOf(root),
    namedVariables: terms.env,
    network: { mode: terms.network, allow: terms.allow },
    agreement: request.agreement,
  };
  return { request, info, settings, terms, setup, warnings, scope, group };
}
