import { realpath } from 'node:fs/promises';
import { type ErrorReport, LidhopError, reportOf } from '../../../shared/errors';
import type { Host } from '../../../shared/host';
import { branchName } from '../../../shared/manifest';
import type { Preflight } from '../../../shared/protocol';
import { formatBytes, GIGABYTE } from '../../../shared/quantities';
import { checkRoom } from '../../../shared/room';
import { type AgentName, type ModelKey, SIZES, type Spec } from '../../../shared/spec';
import type { Terms } from '../../../shared/terms';
import type { Preview } from '../../../shared/views';
import { findTranscript, type SessionFacts } from '../../agents/adapter';
import { LOCAL_AGENTS } from '../../agents/local';
import type { Capture } from '../../git/capture';
import { findRepo } from '../../git/queries';
import { ignore } from '../../system/async';
import { relativeInside } from '../../system/files';
import type { Engine } from '../engine';
import { requireKey } from '../keys';
import { refreshHost } from '../sandboxes/list';
import { type ChooseSession, findSession, liveSessionsIn, placeOf } from '../sessions';
import { thisComputer } from '../store/computer';
import { findHost } from '../store/hosts';
import { storeOf } from '../store/records';
import { readSettings } from '../store/settings';
import { captureCargo, type Cargo, mainRepoOf, repoPlace, sideFilesOf } from './cargo';
import { sessionWarnings, takeInventory } from './preview';
import { resolveTerms, type TrustRepo, variablesNamed } from './repo-terms';
import { selectFiles } from './selection';
import { requireNoHandoff } from './settle';

export interface HandoffRequest {
  cwd: string;
  agent?: AgentName;
  session?: string;
  /** Starts a new session of `agent` instead of moving one. */
  isNew?: boolean;
  prompt?: string;
  host?: string;
  terms: Partial<Terms>;
  /** In place of the user's settings. */
  defaults?: Terms;
  /** It is for automatic handoff, so nothing is ended or moved now. */
  isStanding?: boolean;
  chooseSession?: ChooseSession;
  trustRepo?: TrustRepo;
}

/** A handoff for which everything that can be checked has been. Nothing has been touched. */
export interface HandoffPlan {
  cargo: Cargo;
  capture: Capture;
  host: Host;
  key: ModelKey;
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
  const [info, settings] = [await findRepo(request.cwd), await readSettings(engine.home)];
  const { root } = info;
  const { terms, setup, warnings } = await resolveTerms(
    root,
    request.defaults ?? settings.terms,
    request.terms,
    request.trustRepo,
  );
  const variables = variablesNamed(terms.env);
  if (!request.isStanding) await requireNoHandoff(engine, root);
  const session = request.isNew ? undefined : await findSession(root, request, request.chooseSession);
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

async function survey(engine: Engine, gathered: Awaited<ReturnType<typeof gather>>, host: Host | undefined) {
  const { info, settings, terms, setup, session, agent, place } = gathered;
  const repo = await repoPlace(info);
  const [selection, store, mainRepo] = await Promise.all([
    selectFiles(repo.root, terms, settings.untrackedFileBytes, engine.home),
    storeOf(engine.home, repo),
    mainRepoOf(repo.root),
  ]);
  const cargo: Cargo = { repo, store, agent, place, selection, settings, mainRepo };
  const sideFiles = await sideFilesOf(cargo);
  const transcript = session && (await findTranscript(LOCAL_AGENTS[agent], place));
  const [capture, facts] = await Promise.all([
    captureCargo(cargo, sideFiles),
    LOCAL_AGENTS[agent].facts(place, transcript),
  ]);
  const { suspects, historyBytes, ...inventory } = await takeInventory(cargo, capture, sideFiles);
  const preview: Preview = {
    ...inventory,
    warnings: [...sessionWarnings(cargo, facts, host), ...gathered.warnings, ...inventory.warnings],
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
    usdPerHour: host?.usdPerHour ?? 0,
    budgetUsd: terms.budget,
    network: { mode: terms.network, allow: terms.allow },
  };
  return { cargo, capture, facts, preview, suspects, historyBytes };
}

export function requireEnforceable(host: Host, { mode }: Spec['network']): void {
  if (host.isolation !== 'none' || mode === 'open') return;
  throw new LidhopError(
    'isolation_unavailable',
    `${host.name} does not isolate, so it can’t enforce the network "${mode}".`,
    'Use a host with bubblewrap, or --network open.',
  );
}

/** Asks the host while the repo is being read. The function that it returns waits for the answer, and weighs it. */
function askHost(
  engine: Engine,
  host: Host,
  agent: AgentName,
  key: ModelKey,
): (preview: Preview, facts: SessionFacts) => Promise<void> {
  const asking = engine.links.to(host)('preflight', { agent, isolation: host.isolation, key });
  asking.catch(ignore);
  return async (preview, { version }) => {
    requireEnforceable(host, preview.network);
    weighHost(host, await asking, preview, version);
  };
}

function weighHost(host: Host, answer: Preflight, preview: Preview, version: string | null): void {
  const { agent, bytes, size } = preview;
  const { freeMemory, freeDisk, sizeEnforceable, agentVersion } = answer;
  checkRoom(freeMemory, freeDisk, bytes);
  preview.sizeEnforced = sizeEnforceable;
  if (version && agentVersion.localeCompare(version, 'en', { numeric: true }) < 0) {
    preview.warnings.push(
      `${host.name} has ${agent} ${agentVersion}, older than this session’s ${version}. \`lidhop host setup\` brings it level.`,
    );
  }
  if (freeMemory < SIZES[size].gibibytes * GIGABYTE)
    preview.warnings.push(`${host.name} has ${formatBytes(freeMemory)} of memory free, less than the size ${size}.`);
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

/** A dry run shows what would move even before there is a key or a host. */
export async function previewHandoff(engine: Engine, request: HandoffRequest): Promise<DryRun> {
  const gathered = await gather(engine, request);
  const obstacles: ErrorReport[] = [];
  const note = (error: unknown): undefined => void obstacles.push(reportOf(error));
  const key = await requireKey(engine.home, gathered.agent).catch(note);
  const host = await (request.host
    ? findHost(engine.home, request.host)
    : findHost(engine.home, undefined).catch(note));
  const checkHost = host && key && askHost(engine, host, gathered.agent, key);
  const { preview, facts, suspects } = await survey(engine, gathered, host);
  await checkHost?.(preview, facts).catch(note);
  return { preview, obstacles, terms: gathered.terms, suspects };
}

export async function planHandoff(engine: Engine, request: HandoffRequest): Promise<HandoffPlan> {
  await findHost(engine.home, request.host).then((host) => engine.links.warmUp(host), ignore);
  const gathered = await gather(engine, request);
  const { agent, terms, settings, place, variables } = gathered;
  const key = await requireKey(engine.home, agent);
  const host = await findHost(engine.home, request.host);
  const checkHost = askHost(engine, host, agent, key);
  // The host may know of a handoff whose record was lost here.
  const listing = refreshHost(engine, host);
  listing.catch(ignore);
  const { cargo, capture, facts, preview, historyBytes } = await survey(engine, gathered, host);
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
    isolation: host.isolation,
    size: terms.size,
    network: preview.network,
    deadlineMs: terms.deadline,
    idleMs: terms.idle,
    budgetUsd: terms.budget,
    usdPerHour: host.usdPerHour,
    prices: settings.prices,
    limits: settings.limits,
    setup: gathered.setup?.script ?? null,
    automatic: false,
    firstPrompt: null,
    missing: [
      ...facts.mcpServers.map((name) => `the MCP server ${name}`),
      ...facts.extraFolders.map((folder) => `the folder ${folder}`),
      ...preview.staysBehind.slice(0, 100).map(({ path }) => path),
    ],
  };
  return { cargo, capture, host, key, spec, variables, prompt: request.prompt, preview, historyBytes, terms };
}
