import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { type AgentName, DEFAULT_AGENT } from '../../../shared/model/agents';
import { errorFrom, type ErrorReport, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts, keepsKeys, rateOf } from '../../../shared/model/host';
import { branchName } from '../../../shared/model/manifest';
import type { SetupAgreement } from '../../../shared/model/setup-agreement';
import type { Spec } from '../../../shared/model/spec';
import { patienceOf, type Terms } from '../../../shared/model/terms';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { listSome } from '../../../shared/text/quantities';
import { mostCost } from '../../../shared/view/describe';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { nameOfItem, rulesIn } from '../../../shared/view/setup-text';
import type { Capture } from '../../checkpoint/capture';
import { findRepo } from '../../checkpoint/git/queries';
import { whilePinned } from '../../checkpoint/store-size';
import { thisComputer } from '../../store/computer';
import { keysOfSessions, type SessionKeys } from '../../store/keys';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { noop } from '../../system/async';
import type { Engine } from '../engine';
import { extraFoldersOf } from '../extra-folders/choose';
import { requireNoHandoff } from '../ownership/settle';
import { planPush } from '../pushing/plan-push';
import { refreshHost } from '../sandboxes/list';
import { type ChooseSession, findSession, placeOf } from '../sessions';
import { likelyModel } from '../setup/key-proof';
import { repairingStore } from '../store-upkeep';
import { AgentKeys, HostCheck } from './agent-checks';
import { compareSetups } from './comparison';
import { captureContents, type HandoffContents, mainRepoOf, repoPlace, sideFilesOf } from './contents';
import { callsForFallback, type HostChoice, hostsToTry, passedOverWarnings, withFallback } from './fallback';
import { cloudWarnings, describeFallbackHost, hostTerms } from './host-fit';
import { describeApprovals, sessionWarnings, takeInventory } from './preview';
import { predictPrograms } from './programs';
import { missingVariablesOf, variablesUsedIn } from './project-variables';
import { agreementOf, type SetupScope, withSetups } from './read-setups';
import { resolveTerms, type TermsRequest } from './repo-terms';
import { selectFiles } from './selection';
import { findSessionRepo } from './session-folder';
import { describeStaying, groupAround, type GroupRequest, type SessionGroup, withoutUnendable } from './session-group';
import { describeSessions, openQuestionOf, specOfSessions } from './session-spec';
import { sessionsToCome } from './sessions-to-come';
import { SetupFileFilter } from './setup-file-filter';
import { settingsVariablesOf, variablesFor } from './variables';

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
}

/** A handoff that has passed every check that can be made beforehand. Nothing has been changed yet. */
export interface HandoffPlan {
  contents: HandoffContents;
  capture: Capture;
  host: Host;
  keys: SessionKeys;
  /** The model that the first session will probably ask for. */
  model: string;
  spec: Omit<Spec, 'id'>;
  /** The part of `spec.missing` that is the same for any sessions. */
  missingOfRepo: string[];
  variables: Record<string, string>;
  setupScope: SetupScope;
  /** What the user agrees to by saying yes to this preview. */
  shown: SetupAgreement;
  prompt: string | undefined;
  historyBytes: number;
  terms: Terms;
  preview: HandoffPreview;
}

/** Finds the repo, the sessions and the terms. This needs no host. */
async function findWhatMoves(engine: Engine, request: HandoffRequest) {
  const here = await (request.isNew || request.isStanding ? findRepo : findSessionRepo)(request.cwd);
  const settings = await readSettings(engine.home);
  const finding = request.isNew ? undefined : findSession(here.root, request, request.chooseSession);
  // A missing session is reported last, after a repo that is handed off already or terms that are wrong.
  const info = { ...here, root: (await finding?.catch(noop))?.repo ?? here.root };
  const { root } = info;
  const { terms, setup, warnings } = await resolveTerms(root, request.defaults ?? settings.terms, request);
  warnings.unshift(...passedOverWarnings(request));
  if (!request.isStanding) await requireNoHandoff(engine, root);
  const session = await finding;
  const agent = session?.agent ?? request.agent ?? DEFAULT_AGENT;
  const place = placeOf(session ?? { agent, repo: root, cwd: await realpath(request.cwd), id: '' });
  const found = await groupAround({ agent, place, activity: session?.activity ?? null }, request);
  const endable = request.isStanding ? found : await withoutUnendable(found);
  const scope: SetupScope = {
    mainRepo: await mainRepoOf(root),
    namedVariables: terms.env,
    network: { mode: terms.network, allow: terms.allow },
    agreement: request.agreement,
  };
  const group = { ...endable, moving: await withSetups(engine, endable.moving, scope) };
  const later = request.isForAnySession ? await sessionsToCome(engine, group.moving, scope) : [];
  // A variable that is not set is reported before a host is asked anything.
  variablesFor(scope, [...group.moving, ...later]);
  return { request, info, settings, terms, setup, warnings, scope, group, later };
}

/** An instruction that the user gives with the handoff takes the place of the first session's question. */
async function describeWithQuestions(engine: Engine, { moving }: SessionGroup, { prompt, isStanding }: HandoffRequest) {
  const sessions = await describeSessions(engine, moving);
  for (const session of sessions.slice(prompt === undefined ? 0 : 1))
    if (session.activity === 'waiting' && !isStanding) session.question = await openQuestionOf(session);
  return sessions;
}

async function captureAndPreview(
  engine: Engine,
  subject: Awaited<ReturnType<typeof findWhatMoves>>,
  group: SessionGroup,
  [host, ...fallbacks]: Host[],
) {
  const { info, settings, terms, setup, scope, later } = subject;
  const { mainRepo } = scope;
  const repo = await repoPlace(info);
  const [selection, store] = await Promise.all([
    selectFiles(repo.root, terms, settings.untrackedFileBytes, engine.home),
    storeOf(engine.home, repo),
  ]);
  const agreement = agreementOf(scope);
  const setupFilter = agreement && new SetupFileFilter(agreement.secretFiles);
  const contents: HandoffContents = { repo, store, sessions: group.moving, selection, settings, mainRepo, setupFilter };
  const sideFiles = await sideFilesOf(contents);

  const describing = describeWithQuestions(engine, group, subject.request);
  const [capture, sessions, programs, used] = await Promise.all([
    // The guard may tidy the store while the user reads the preview.
    repairingStore(engine.home, repo, () =>
      whilePinned(
        store,
        () => captureContents(contents, sideFiles),
        ({ checkpoint }) => checkpoint.id,
      ),
    ),
    describing,
    describing.then((described) => predictPrograms(engine, host, [...described, ...later], setup)),
    variablesUsedIn(repo.root),
  ]);
  const { suspects, sideSuspects, historyBytes, ...inventory } = await takeInventory(contents, capture, sideFiles);
  const everySession = [...sessions, ...later];
  const comparison = await compareSetups(engine, mainRepo, host, everySession, programs);
  const stayingFiles = inventory.staysBehind.map(({ path }) => path);
  const missingVariables = await missingVariablesOf({
    root: repo.root,
    used,
    covered: [
      ...terms.env,
      ...[...comparison.carried, ...comparison.gaps].flatMap(({ kind, name }) => (kind === 'variable' ? name : [])),
    ],
    movingFiles: [...capture.checkpoint.work.keys()].filter((path) => isEnvFile(path) && !stayingFiles.includes(path)),
    stayingFiles,
  });
  const shown: SetupAgreement = {
    droppedRules: rulesIn(comparison.gaps).map(nameOfItem),
    extraFolders: extraFoldersOf(everySession),
    secretFiles: sideSuspects,
    settingsVariables: settingsVariablesOf(everySession),
  };
  const bill = {
    usdPerHour: host ? rateOf(host, terms.size) : 0,
    provider: host ? hostFacts(host).provider : null,
    budgetUsd: terms.budget,
  };
  const next = fallbacks.map((fallback) => describeFallbackHost(fallback, terms)).join(', then ');
  const aboutSessions = await Promise.all(sessions.map((session) => sessionWarnings(contents, session, host)));
  const [first] = sessions;
  const patienceMs = patienceOf(terms);
  const preview: HandoffPreview = {
    ...inventory,
    ...bill,
    mostUsd: mostCost({ ...bill, deadlineMs: terms.deadline }).totalUsd,
    fallback: fallbacks.map(({ name }) => name),
    keepsKey: host !== undefined && keepsKeys(host),
    warnings: [
      ...group.staying.map(describeStaying),
      ...new Set(aboutSessions.flat()),
      ...cloudWarnings(host, terms),
      ...(next ? [`If ${host?.name ?? ''} is unreachable or full, it goes to ${next}.`] : []),
      ...subject.warnings,
      ...inventory.warnings,
    ],
    repo: repo.root,
    branch: branchName(capture.checkpoint.manifest.repos[0].branch),
    agent: first.agent,
    sessionId: first.place.id || null,
    isLive: first.activity !== null,
    sessions: sessions.map(({ agent, place, activity, question }) => ({
      agent,
      sessionId: place.id || null,
      activity,
      question: question ?? null,
    })),
    sessionsStaying: group.staying,
    host: host?.name ?? null,
    variables: terms.env,
    ...comparison,
    missingVariables,
    approvals: describeApprovals(sessions, host),
    setup: setup?.summary ?? null,
    size: terms.size,
    sizeEnforced: false,
    deadlineSeconds: terms.deadline / 1000,
    patienceSeconds: patienceMs && patienceMs / 1000,
    network: { mode: terms.network, allow: terms.allow },
    push: null,
  };
  return { contents, capture, sessions, preview, suspects, shown, historyBytes };
}

export interface DryRun {
  preview: HandoffPreview;
  obstacles: ErrorReport[];
  terms: Terms;
  /** The repo's files that look like secrets. */
  suspects: string[];
  shown: SetupAgreement;
}

/** The preview with what would stop the handoff among its warnings. */
export function withObstacles({ preview, obstacles }: Pick<DryRun, 'preview' | 'obstacles'>): HandoffPreview {
  const stops = obstacles.map(({ message, hint }) => `This would stop the handoff: ${message} ${hint}`);
  return { ...preview, warnings: [...stops, ...preview.warnings] };
}

async function previewOnFirstHost(engine: Engine, request: HandoffRequest): Promise<DryRun> {
  const subject = await findWhatMoves(engine, request);
  const obstacles: ErrorReport[] = [];
  const addObstacle = (error: unknown): undefined => {
    obstacles.push(reportOf(error));
  };
  const keys = new AgentKeys(engine);
  const withKeys = await keys.withoutKeyless(subject.group).catch(addObstacle);
  const hosts = (await hostsToTry(engine.home, request).catch(request.host ? undefined : addObstacle)) ?? [];
  const hostCheck = hosts[0] && new HostCheck(engine, hosts[0], keys);
  const runnable = withKeys && (await hostCheck?.begin(withKeys).catch(addObstacle));
  const group = runnable ?? withKeys ?? subject.group;
  const { preview, sessions, suspects, shown } = await captureAndPreview(engine, subject, group, hosts);
  if (runnable) await hostCheck?.finish(preview, sessions).catch(addObstacle);
  const push = await planPush(engine, subject, hosts[0], preview).catch(addObstacle);
  return { preview, obstacles, terms: { ...subject.terms, ...push?.terms }, suspects, shown };
}

/** Shows what would move, even before there is a key or a host. With `isStanding`, no fallback host is tried. */
export function previewHandoff(engine: Engine, request: HandoffRequest): Promise<DryRun> {
  return withFallback(engine.home, request, async (choice) => {
    const dryRun = await previewOnFirstHost(engine, choice);
    const obstacle = dryRun.obstacles.find(callsForFallback);
    if (obstacle && dryRun.preview.fallback.length > 0 && !request.isStanding) throw errorFrom(obstacle);
    return dryRun;
  });
}

/** Plans the handoff for the first host that has not been passed over. */
export async function planHandoff(engine: Engine, request: HandoffRequest): Promise<HandoffPlan> {
  await hostsToTry(engine.home, request).then(([first]) => engine.hosts.warmUp(first), noop);
  const subject = await findWhatMoves(engine, request);
  const { info, terms, settings } = subject;
  const keys = new AgentKeys(engine);
  const withKeys = await keys.withoutKeyless(subject.group);
  const hosts = await hostsToTry(engine.home, request);
  const [host] = hosts;
  const hostCheck = new HostCheck(engine, host, keys);
  const group = await hostCheck.begin(withKeys);
  // The host may know of a handoff whose record was lost here.
  const listing = refreshHost(engine, host);
  listing.catch(noop);
  const { contents, capture, sessions, preview, shown, historyBytes } = await captureAndPreview(
    engine,
    subject,
    group,
    hosts,
  );
  await hostCheck.finish(preview, sessions);
  const push = await planPush(engine, subject, host, preview);
  await listing;
  await requireNoHandoff(engine, info.root);

  const variableNames = preview.missingVariables.map(({ name }) => name);
  const missingOfRepo = [
    ...(capture.checkpoint.manifest.repos[0].worktreeOf === null ? ['this worktree’s main checkout'] : []),
    ...(variableNames.length > 0 ? [`the values of the project’s variables (${listSome(variableNames, 30)})`] : []),
    ...preview.staysBehind.slice(0, 100).map(({ path }) => path),
  ];
  const spec: HandoffPlan['spec'] = {
    computer: await thisComputer(engine.home),
    repo: info.root,
    laptopHome: homedir(),
    branch: preview.branch,
    objectFormat: contents.repo.format,
    ...specOfSessions(sessions, missingOfRepo),
    ...hostTerms(host, terms.size),
    size: terms.size,
    network: preview.network,
    push: push.access,
    deadlineMs: terms.deadline,
    idleMs: terms.idle,
    patienceMs: patienceOf(terms),
    budgetUsd: terms.budget,
    prices: settings.prices,
    limits: settings.limits,
    setup: subject.setup?.script ?? null,
    automatic: false,
    firstPrompt: null,
  };
  return {
    contents,
    capture,
    host,
    keys: await keysOfSessions(sessions, keys.of, push.token),
    model: likelyModel(spec.agent, sessions[0].facts.model),
    spec,
    missingOfRepo,
    variables: variablesFor(subject.scope, sessions),
    shown,
    setupScope: subject.scope,
    prompt: request.prompt,
    preview,
    historyBytes,
    terms: { ...terms, ...push.terms },
  };
}
