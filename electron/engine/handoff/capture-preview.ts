import type { SetupItem } from '../../../shared/model/agent-setup';
import type { ModelKey } from '../../../shared/model/credential';
import { type Host, hostFacts, keepsKeys, rateOf } from '../../../shared/model/host';
import { branchName } from '../../../shared/model/manifest';
import { canNotify, cannotNotify } from '../../../shared/model/notify';
import type { SetupAgreement } from '../../../shared/model/setup-agreement';
import { patienceOf } from '../../../shared/model/terms';
import { formatDuration } from '../../../shared/text/quantities';
import { mostCost } from '../../../shared/view/describe';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import { nameOfItem, rulesIn } from '../../../shared/view/setup-text';
import type { Capture } from '../../checkpoint/capture';
import { whilePinned } from '../../checkpoint/store-size';
import { expiryOf } from '../../models/credential';
import { platformOfKeys } from '../../store/keys';
import { listNotifyTargets } from '../../store/notify-targets';
import { storeOf } from '../../store/repos';
import { readUsedVariables, saveUsedVariables } from '../../store/used-variables';
import { finishesWithin, noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { type Devcontainer, planDevcontainer } from '../devcontainer/plan';
import type { Engine } from '../engine';
import { extraFoldersOf } from '../extra-folders/choose';
import { repairingStore } from '../store-upkeep';
import { searchForEnvFiles } from './committed-env';
import { compareSetups } from './comparison';
import { captureContents, type HandoffContents, repoPlace, sideFilesOf } from './contents';
import { isWorthCaching } from './history';
import { cloudWarnings, describeFallbackHost } from './host-fit';
import { describeApprovals, sessionWarnings, takeInventory } from './preview';
import { predictPrograms } from './programs';
import { missingVariablesOf } from './project-variables';
import { agreementOf, withSetups } from './read-setups';
import { selectFiles } from './selection';
import { describeStaying, type Member, type SessionGroup } from './session-group';
import { type DescribedSessions, describeSessions, openQuestionOf } from './session-spec';
import { sessionsToCome } from './sessions-to-come';
import { SetupFileFilter } from './setup-file-filter';
import type { HandoffRequest, HandoffSubject } from './subject';
import { variablesUsedIn } from './variable-search';
import { settingsVariablesOf, variablesFor } from './variables';

export interface PreviewedCapture {
  contents: HandoffContents;
  capture: Capture;
  sessions: DescribedSessions<Member>;
  variables: Record<string, string>;
  preview: HandoffPreview;
  /** The repo's files that look like secrets. */
  suspects: string[];
  /** What the user agrees to by saying yes to this preview. */
  shown: SetupAgreement;
  historyBytes: number;
  devcontainer?: Devcontainer;
  /** What a preview that nobody is asked about did not wait for. */
  laterWarnings: Promise<string[] | undefined>;
}

const LARGE_REPO_FILES = 2000;

const expiryWarning = (leftMs: number): string =>
  `The saved credential is a temporary one, and ends in ${formatDuration(leftMs)}, before the deadline. The agent can’t go on after that.`;

const variablesAmong = (items: readonly SetupItem[]): string[] =>
  items.flatMap(({ kind, name }) => (kind === 'variable' ? name : []));

/** An instruction that the user gives with the handoff takes the place of the first session's question. */
async function describeWithQuestions(
  engine: Engine,
  moving: SessionGroup['moving'],
  { prompt, isStanding }: HandoffRequest,
) {
  const sessions = await describeSessions(engine, moving);
  for (const session of sessions.slice(prompt === undefined ? 0 : 1))
    if (session.activity === 'waiting' && !isStanding) session.question = await openQuestionOf(session);
  return sessions;
}

/** Takes the first checkpoint of `group`, and describes its handoff to the first of the hosts. */
export async function captureAndPreview(
  engine: Engine,
  subject: HandoffSubject,
  group: SessionGroup,
  [host, ...fallbacks]: Host[],
  platformKey: ModelKey | undefined,
): Promise<PreviewedCapture> {
  const { info, settings, terms, setup, scope, request } = subject;
  const { mainRepo } = scope;
  const repo = await repoPlace(info);
  const store = await storeOf(engine.home, repo);
  const [{ selection, repos }, moving, later, usedBefore] = await Promise.all([
    selectFiles(repo.root, store, terms, settings, engine.home),
    withSetups(engine, group.moving, scope),
    request.isForAnySession ? sessionsToCome(engine, group.moving, scope) : [],
    readUsedVariables(engine.home, repo.root, engine.clock.now()),
  ]);
  const variables = variablesFor(scope, [...moving, ...later]);
  const agreement = agreementOf(scope);
  const setupFilter = agreement && new SetupFileFilter(agreement.secretFiles);
  const contents: HandoffContents = { repo, store, sessions: moving, selection, settings, mainRepo, setupFilter };
  const sideFiles = await sideFilesOf(contents);

  const envSearch = searchForEnvFiles(engine.home, repo.root, repos);
  envSearch.catch(noop);
  // A second attempt reads the repos again.
  const readings = [repos];
  const describing = describeWithQuestions(engine, moving, request);
  const [capture, sessions, programs, used] = await Promise.all([
    // The guard may tidy the store while the user reads the preview.
    repairingStore(engine.home, repo, () =>
      whilePinned(
        store,
        () => captureContents(contents, sideFiles, { repos: readings.pop() }),
        ({ checkpoint }) => checkpoint.id,
      ),
    ),
    describing,
    describing.then((described) => predictPrograms(engine, host, [...described, ...later], setup)),
    usedBefore ?? variablesUsedIn(repo.root),
  ]);
  if (!usedBefore && capture.checkpoint.work.size > LARGE_REPO_FILES)
    await saveUsedVariables(engine.home, repo.root, used, engine.clock.now());
  const { suspects, sideSuspects, historyBytes, ...inventory } = await takeInventory(contents, capture, sideFiles);
  const mustSeeAll = !request.isAgreed || !isWorthCaching(historyBytes);
  const isSearched = mustSeeAll || (await finishesWithin(envSearch, 0));
  const committedEnv = isSearched ? await envSearch : [];
  const everySession = [...sessions, ...later];
  const comparison = await compareSetups(engine, mainRepo, host, everySession, programs);
  const missingVariables = await missingVariablesOf({
    root: repo.root,
    used,
    covered: [...terms.env, ...variablesAmong([...comparison.carried, ...comparison.gaps])],
    files: capture.checkpoint.work.keys(),
    stayingFiles: inventory.staysBehind.map(({ path }) => path),
  });
  const shown: SetupAgreement = {
    droppedRules: rulesIn(comparison.gaps).map(nameOfItem),
    extraFolders: extraFoldersOf(everySession),
    secretFiles: sideSuspects,
    settingsVariables: settingsVariablesOf(everySession),
  };
  // An earlier release's preview said nothing of devcontainer.json.
  const { devcontainer, notes } =
    scope.agreement === 'earlier release' ? { notes: [] } : await planDevcontainer(host, repo.root, capture);
  const bill = {
    usdPerHour: host ? rateOf(host, terms.size) : 0,
    provider: host ? hostFacts(host).provider : null,
    budgetUsd: terms.budget,
    auth: terms.auth ?? 'key',
    platform: (platformKey && platformOfKeys({ key: platformKey, otherKeys: {} })) ?? null,
  };
  const credentialLeftMs = ((platformKey && expiryOf(platformKey)) ?? Infinity) - engine.clock.now();
  const next = fallbacks.map((fallback) => describeFallbackHost(fallback, terms)).join(', then ');
  const aboutSessions = await Promise.all(sessions.map((session) => sessionWarnings(contents, session, host, bill)));
  const [first] = sessions;
  const targets = (await listNotifyTargets(engine.home)).map(({ name }) => name);
  const isSilent = host !== undefined && !canNotify(host);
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
      ...(credentialLeftMs < terms.deadline ? [expiryWarning(credentialLeftMs)] : []),
      ...cloudWarnings(host, terms),
      ...(isSilent && targets.length > 0 ? [cannotNotify(host)] : []),
      ...(next ? [`If ${host?.name ?? ''} is unreachable or full, it goes to ${next}.`] : []),
      ...notes,
      ...subject.warnings,
      ...committedEnv,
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
    notifies: isSilent ? [] : targets,
  };
  const laterWarnings = isSearched ? Promise.resolve([]) : envSearch.catch(logIgnored('search the history'));
  return {
    contents,
    capture,
    sessions,
    variables,
    preview,
    suspects,
    shown,
    historyBytes,
    devcontainer,
    laterWarnings,
  };
}
