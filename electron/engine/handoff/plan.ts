import { realpath } from 'node:fs/promises';
import { type AgentName, DEFAULT_AGENT, type Permissions } from '../../../shared/model/agents';
import type { ModelKey } from '../../../shared/model/credential';
import { errorFrom, type ErrorReport, LidhopError, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts, keepsKeys, rateOf } from '../../../shared/model/host';
import { branchName } from '../../../shared/model/manifest';
import type { Spec } from '../../../shared/model/spec';
import type { Terms } from '../../../shared/model/terms';
import { mostCost } from '../../../shared/view/describe';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import type { SessionFacts } from '../../agents/definition';
import { AGENT_DEFINITIONS, SESSION_VARIABLES } from '../../agents/registry';
import type { Capture } from '../../checkpoint/capture';
import { findRepo } from '../../checkpoint/git/queries';
import { whilePinned } from '../../checkpoint/store-size';
import { readCachedState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { requireKey } from '../../store/keys';
import { allRecords } from '../../store/records';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { noop } from '../../system/async';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import { requireNoHandoff } from '../ownership/settle';
import { refreshHost } from '../sandboxes/list';
import { type ChooseSession, findSession, liveSessionsIn, placeOf } from '../sessions';
import { likelyModel } from '../setup/key-proof';
import { repairingStore } from '../store-upkeep';
import { captureContents, type HandoffContents, mainRepoOf, repoPlace, sideFilesOf } from './contents';
import { callsForFallback, type HostChoice, hostsToTry, passedOverWarnings, withFallback } from './fallback';
import { cloudWarnings, describeFallbackHost, hostTerms, startPreflight } from './host-fit';
import { sessionWarnings, takeInventory } from './preview';
import { resolveTerms, type TermsRequest, variablesNamed } from './repo-terms';
import { selectFiles } from './selection';

export interface HandoffRequest extends HostChoice, TermsRequest {
  cwd: string;
  agent?: AgentName;
  session?: string;
  /** Starts a new session of `agent` instead of moving one. */
  isNew?: boolean;
  prompt?: string;

  /** In place of the user's settings. */
  defaults?: Terms;
  /** The plan is for later, as automatic handoff's is, so nothing is ended or moved now. */
  isStanding?: boolean;
  chooseSession?: ChooseSession;
}

/** A handoff that has passed every check that can be made beforehand. Nothing has been changed yet. */
export interface HandoffPlan {
  contents: HandoffContents;
  capture: Capture;
  host: Host;
  key: ModelKey;
  /** The model that the agent will probably ask for. */
  model: string;
  spec: Omit<Spec, 'id'>;
  variables: Record<string, string>;
  prompt: string | undefined;
  historyBytes: number;
  terms: Terms;
  preview: HandoffPreview;
}

function describeApprovals({ restriction }: SessionFacts, host: Host | undefined): string {
  if (restriction) return `${restriction} carries over`;
  return host?.isolation === 'none'
    ? 'as they are now; one that is needed makes the agent wait'
    : 'skipped inside the sandbox';
}

/** Finds the repo, the session and the terms. This needs no host. */
async function findWhatMoves(engine: Engine, request: HandoffRequest) {
  const here = await findRepo(request.cwd);
  const settings = await readSettings(engine.home);
  const finding = request.isNew ? undefined : findSession(here.root, request, request.chooseSession);
  // A missing session is reported last, after a repo that is handed off already or terms that are wrong.
  const info = { ...here, root: (await finding?.catch(noop))?.repo ?? here.root };
  const { root } = info;
  const { terms, setup, warnings } = await resolveTerms(root, request.defaults ?? settings.terms, request);
  warnings.unshift(...passedOverWarnings(request));
  const variables = variablesNamed(terms.env);
  if (!request.isStanding) await requireNoHandoff(engine, root);
  const session = await finding;
  const agent = session?.agent ?? request.agent ?? DEFAULT_AGENT;
  const place = placeOf(session ?? { agent, repo: root, cwd: await realpath(request.cwd), id: '' });
  const endsAgent = session?.activity && !request.isStanding;
  if (endsAgent && SESSION_VARIABLES.some((name) => process.env[name] === session.id)) {
    const message = 'This command was started by the session itself, so ending the agent would end the handoff too.';
    throw new LidhopError('local_agent_running', message, 'Run it in another terminal, or from the tray.');
  }
  if (endsAgent) await AGENT_DEFINITIONS[agent].checkCanEnd(place);
  const others = (await liveSessionsIn(root)).filter(({ id, activity }) => id !== place.id && activity === 'working');
  if (others.length > 0)
    warnings.push('Another session is at work in this repo. It stays here, and its edits will count as local changes.');
  return { info, settings, terms, setup, warnings, variables, session, agent, place };
}

/** A session that came home and was not opened since has no process to read its command line from. */
async function lastPermissions({ home }: Engine, sessionId: string): Promise<Permissions | undefined> {
  const last = (await allRecords(home)).find(({ result }) =>
    [result?.sessionId, result?.currentSessionId].includes(sessionId),
  );
  return last && (await readCachedState(home, last.id))?.state.spec.permissions;
}

async function captureAndPreview(
  engine: Engine,
  subject: Awaited<ReturnType<typeof findWhatMoves>>,
  [host, ...fallbacks]: Host[],
) {
  const { info, settings, terms, setup, session, agent, place } = subject;
  const repo = await repoPlace(info);
  const [selection, store, mainRepo] = await Promise.all([
    selectFiles(repo.root, terms, settings.untrackedFileBytes, engine.home),
    storeOf(engine.home, repo),
    mainRepoOf(repo.root),
  ]);
  const contents: HandoffContents = { repo, store, agent, place, selection, settings, mainRepo };
  const sideFiles = await sideFilesOf(contents);

  const [capture, facts] = await Promise.all([
    // The guard may tidy the store while the user reads the preview.
    repairingStore(engine.home, repo, () =>
      whilePinned(
        store,
        () => captureContents(contents, sideFiles),
        ({ checkpoint }) => checkpoint.id,
      ),
    ),
    AGENT_DEFINITIONS[agent].readFacts(place, await lastPermissions(engine, place.id)),
  ]);
  const { suspects, historyBytes, ...inventory } = await takeInventory(contents, capture, sideFiles);
  const bill = {
    usdPerHour: host ? rateOf(host, terms.size) : 0,
    provider: host ? hostFacts(host).provider : null,
    budgetUsd: terms.budget,
  };
  const next = fallbacks.map((fallback) => describeFallbackHost(fallback, terms)).join(', then ');
  const preview: HandoffPreview = {
    ...inventory,
    ...bill,
    mostUsd: mostCost({ ...bill, deadlineMs: terms.deadline }).totalUsd,
    fallback: fallbacks.map(({ name }) => name),
    keepsKey: host !== undefined && keepsKeys(host),
    warnings: [
      ...(await sessionWarnings(contents, facts, host)),
      ...cloudWarnings(host, terms),
      ...(next ? [`If ${host?.name ?? ''} is unreachable or full, it goes to ${next}.`] : []),
      ...subject.warnings,
      ...inventory.warnings,
    ],
    repo: repo.root,
    branch: branchName(capture.checkpoint.manifest.repos[0].branch),
    agent,
    sessionId: session?.id ?? null,
    isLive: Boolean(session?.activity),
    host: host?.name ?? null,
    variables: terms.env,
    approvals: describeApprovals(facts, host),
    setup: setup?.summary ?? null,
    size: terms.size,
    sizeEnforced: false,
    deadlineSeconds: terms.deadline / 1000,
    patienceSeconds: terms.patience && terms.patience / 1000,
    network: { mode: terms.network, allow: terms.allow },
  };
  return { contents, capture, facts, preview, suspects, historyBytes };
}

export interface DryRun {
  preview: HandoffPreview;
  obstacles: ErrorReport[];
  terms: Terms;
  /** The repo's files that look like secrets. */
  suspects: string[];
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
  const key = await requireKey(engine.home, subject.agent).catch(addObstacle);
  const hosts = (await hostsToTry(engine.home, request).catch(request.host ? undefined : addObstacle)) ?? [];
  const checkHost = hosts[0] && key && startPreflight(engine, hosts[0], subject.agent, key);
  const { preview, facts, suspects } = await captureAndPreview(engine, subject, hosts);
  await checkHost?.(preview, facts).catch(addObstacle);
  return { preview, obstacles, terms: subject.terms, suspects };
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
  const { agent, terms, settings, place, variables } = subject;
  const key = await requireKey(engine.home, agent);
  const hosts = await hostsToTry(engine.home, request);
  const [host] = hosts;
  const checkHost = startPreflight(engine, host, agent, key);
  // The host may know of a handoff whose record was lost here.
  const listing = refreshHost(engine, host);
  listing.catch(noop);
  const { contents, capture, facts, preview, historyBytes } = await captureAndPreview(engine, subject, hosts);
  await checkHost(preview, facts);
  await listing;
  await requireNoHandoff(engine, place.repo);

  const spec: HandoffPlan['spec'] = {
    computer: await thisComputer(engine.home),
    repo: place.repo,
    agentHome: place.home,
    folder: relativeInside(place.repo, place.cwd) ?? '',
    branch: preview.branch,
    objectFormat: contents.repo.format,
    agent,
    sessionId: preview.sessionId,
    permissions: facts.permissions,
    agentSettings: facts.settings,
    ...hostTerms(host, terms.size),
    size: terms.size,
    network: preview.network,
    deadlineMs: terms.deadline,
    idleMs: terms.idle,
    patienceMs: terms.patience,
    budgetUsd: terms.budget,
    prices: settings.prices,
    limits: settings.limits,
    setup: subject.setup?.script ?? null,
    automatic: false,
    firstPrompt: null,
    missing: [
      ...(capture.checkpoint.manifest.repos[0].worktreeOf === null ? ['this worktree’s main checkout'] : []),
      ...facts.mcpServers.map((name) => `the MCP server ${name}`),
      ...facts.extraFolders.map((folder) => `the folder ${folder}`),
      ...preview.staysBehind.slice(0, 100).map(({ path }) => path),
    ],
  };
  const model = likelyModel(agent, facts.model);
  return {
    contents,
    capture,
    host,
    key,
    model,
    spec,
    variables,
    prompt: request.prompt,
    preview,
    historyBytes,
    terms,
  };
}
