import { realpath } from 'node:fs/promises';
import type { AgentName, Permissions } from '../../../shared/model/agents';
import type { ModelKey } from '../../../shared/model/credential';
import { errorFrom, type ErrorReport, LidhopError, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts, keepsKeys, rateOf } from '../../../shared/model/host';
import { branchName } from '../../../shared/model/manifest';
import type { Spec } from '../../../shared/model/spec';
import type { Terms } from '../../../shared/model/terms';
import { mostCost } from '../../../shared/view/describe';
import type { Preview } from '../../../shared/view/views';
import { findTranscript, type SessionFacts } from '../../agents/definition';
import { LOCAL_AGENTS } from '../../agents/local';
import type { Capture } from '../../checkpoint/capture';
import { findRepo } from '../../checkpoint/git/queries';
import { whilePinned } from '../../checkpoint/store-size';
import { readCachedState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { requireKey } from '../../store/keys';
import { allRecords } from '../../store/records';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { ignore } from '../../system/async';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import { requireNoHandoff } from '../ownership/settle';
import { refreshHost } from '../sandboxes/list';
import { type ChooseSession, findSession, liveSessionsIn, placeOf } from '../sessions';
import { likelyModel } from '../setup/key-proof';
import { repairingStore } from '../store-upkeep';
import { captureContents, type HandoffContents, mainRepoOf, repoPlace, sideFilesOf } from './contents';
import { type HostChoice, hostsToTry, isWorthPassingOn, passedOverWarnings, passingOn } from './fallback';
import { askHost, cloudWarnings, describeSpare, hostTerms } from './host-fit';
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
  /** It is for automatic handoff, so nothing is ended or moved now. */
  isStanding?: boolean;
  chooseSession?: ChooseSession;
}

/** A handoff for which everything that can be checked has been. Nothing has been touched. */
export interface HandoffPlan {
  cargo: HandoffContents;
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
  preview: Preview;
}

function describeApprovals({ restriction }: SessionFacts, host: Host | undefined): string {
  if (restriction) return `${restriction} carries over`;
  return host?.isolation === 'none'
    ? 'as they are now; one that is needed makes the agent wait'
    : 'skipped inside the sandbox';
}

/** The repo, the session and the files: all that needs no host. */
async function gather(engine: Engine, request: HandoffRequest) {
  const [here, settings] = [await findRepo(request.cwd), await readSettings(engine.home)];
  const finding = request.isNew ? undefined : findSession(here.root, request, request.chooseSession);
  // That the repo is away, or that its terms are wrong, is told before a missing session is.
  const info = { ...here, root: (await finding?.catch(ignore))?.repo ?? here.root };
  const { root } = info;
  const { terms, setup, warnings } = await resolveTerms(root, request.defaults ?? settings.terms, request);
  warnings.unshift(...passedOverWarnings(request));
  const variables = variablesNamed(terms.env);
  if (!request.isStanding) await requireNoHandoff(engine, root);
  const session = await finding;
  const agent = session?.agent ?? request.agent ?? 'claude';
  const place = placeOf(session ?? { agent, repo: root, cwd: await realpath(request.cwd), id: '' });
  const endsAgent = session?.activity && !request.isStanding;
  if (endsAgent && [process.env.CLAUDE_CODE_SESSION_ID, process.env.CODEX_THREAD_ID].includes(session.id)) {
    const message = 'This command was started by the session itself, so ending the agent would end the handoff too.';
    throw new LidhopError('local_agent_running', message, 'Run it in another terminal, or from the tray.');
  }
  if (endsAgent) await LOCAL_AGENTS[agent].checkCanEnd(place);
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

async function survey(engine: Engine, gathered: Awaited<ReturnType<typeof gather>>, [host, ...spares]: Host[]) {
  const { info, settings, terms, setup, session, agent, place } = gathered;
  const repo = await repoPlace(info);
  const [selection, store, mainRepo] = await Promise.all([
    selectFiles(repo.root, terms, settings.untrackedFileBytes, engine.home),
    storeOf(engine.home, repo),
    mainRepoOf(repo.root),
  ]);
  const cargo: HandoffContents = { repo, store, agent, place, selection, settings, mainRepo };
  const sideFiles = await sideFilesOf(cargo);
  const transcript = session && (await findTranscript(LOCAL_AGENTS[agent], place));
  const [capture, facts] = await Promise.all([
    // The guard may tidy the store while the user reads the preview.
    repairingStore(engine.home, repo, () =>
      whilePinned(
        store,
        () => captureContents(cargo, sideFiles),
        ({ checkpoint }) => checkpoint.id,
      ),
    ),
    LOCAL_AGENTS[agent].facts(place, transcript, await lastPermissions(engine, place.id)),
  ]);
  const { suspects, historyBytes, ...inventory } = await takeInventory(cargo, capture, sideFiles);
  const bill = {
    usdPerHour: host ? rateOf(host, terms.size) : 0,
    provider: host ? hostFacts(host).provider : null,
    budgetUsd: terms.budget,
  };
  const next = spares.map((spare) => describeSpare(spare, terms)).join(', then ');
  const preview: Preview = {
    ...inventory,
    ...bill,
    mostUsd: mostCost({ ...bill, deadlineMs: terms.deadline }).totalUsd,
    fallback: spares.map(({ name }) => name),
    keepsKey: host !== undefined && keepsKeys(host),
    warnings: [
      ...sessionWarnings(cargo, facts, host),
      ...cloudWarnings(host, terms),
      ...(next ? [`If ${host?.name ?? ''} is unreachable or full, it goes to ${next}.`] : []),
      ...gathered.warnings,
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

    network: { mode: terms.network, allow: terms.allow },
  };
  return { cargo, capture, facts, preview, suspects, historyBytes };
}

export interface DryRun {
  preview: Preview;
  obstacles: ErrorReport[];
  terms: Terms;
  /** The repo's files that look like secrets. */
  suspects: string[];
}

/** The preview with what would stop the handoff among its warnings. */
export function withObstacles({ preview, obstacles }: Pick<DryRun, 'preview' | 'obstacles'>): Preview {
  const stops = obstacles.map(({ message, hint }) => `This would stop the handoff: ${message} ${hint}`);
  return { ...preview, warnings: [...stops, ...preview.warnings] };
}

async function previewOnFirstHost(engine: Engine, request: HandoffRequest): Promise<DryRun> {
  const gathered = await gather(engine, request);
  const obstacles: ErrorReport[] = [];
  const note = (error: unknown): undefined => void obstacles.push(reportOf(error));
  const key = await requireKey(engine.home, gathered.agent).catch(note);
  const hosts = (await hostsToTry(engine.home, request).catch(request.host ? undefined : note)) ?? [];
  const checkHost = hosts[0] && key && askHost(engine, hosts[0], gathered.agent, key);
  const { preview, facts, suspects } = await survey(engine, gathered, hosts);
  await checkHost?.(preview, facts).catch(note);
  return { preview, obstacles, terms: gathered.terms, suspects };
}

/** A dry run shows what would move even before there is a key or a host. A standing one is of the first host only. */
export function previewHandoff(engine: Engine, request: HandoffRequest): Promise<DryRun> {
  return passingOn(engine.home, request, async (wish) => {
    const dryRun = await previewOnFirstHost(engine, wish);
    const obstacle = dryRun.obstacles.find(isWorthPassingOn);
    if (obstacle && dryRun.preview.fallback.length > 0 && !request.isStanding) throw errorFrom(obstacle);
    return dryRun;
  });
}

/** For the first host that has not been passed over. */
export async function planHandoff(engine: Engine, request: HandoffRequest): Promise<HandoffPlan> {
  await hostsToTry(engine.home, request).then(([first]) => engine.hosts.warmUp(first), ignore);
  const gathered = await gather(engine, request);
  const { agent, terms, settings, place, variables } = gathered;
  const key = await requireKey(engine.home, agent);
  const hosts = await hostsToTry(engine.home, request);
  const [host] = hosts;
  const checkHost = askHost(engine, host, agent, key);
  // The host may know of a handoff whose record was lost here.
  const listing = refreshHost(engine, host);
  listing.catch(ignore);
  const { cargo, capture, facts, preview, historyBytes } = await survey(engine, gathered, hosts);
  await checkHost(preview, facts);
  await listing;
  await requireNoHandoff(engine, place.repo);

  const spec: HandoffPlan['spec'] = {
    computer: await thisComputer(engine.home),
    repo: place.repo,
    agentHome: place.home,
    folder: relativeInside(place.repo, place.cwd) ?? '',
    branch: preview.branch,
    objectFormat: cargo.repo.format,
    agent,
    sessionId: preview.sessionId,
    permissions: facts.permissions,
    agentSettings: facts.settings,
    ...hostTerms(host, terms.size),
    size: terms.size,
    network: preview.network,
    deadlineMs: terms.deadline,
    idleMs: terms.idle,
    budgetUsd: terms.budget,
    prices: settings.prices,
    limits: settings.limits,
    setup: gathered.setup?.script ?? null,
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
  return { cargo, capture, host, key, model, spec, variables, prompt: request.prompt, preview, historyBytes, terms };
}
