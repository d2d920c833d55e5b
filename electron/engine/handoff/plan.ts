import { homedir } from 'node:os';
import { errorFrom, type ErrorReport, reportOf } from '../../../shared/model/errors';
import { type Host, hostFacts } from '../../../shared/model/host';
import { isOnPlan } from '../../../shared/model/payment';
import type { SetupAgreement } from '../../../shared/model/setup-agreement';
import type { Spec } from '../../../shared/model/spec';
import { patienceOf, type Terms } from '../../../shared/model/terms';
import { withLifecycle } from '../../../shared/rules/devcontainer/settings';
import { isEnvFile } from '../../../shared/rules/file-kinds';
import { listSome } from '../../../shared/text/quantities';
import type { HandoffPreview } from '../../../shared/view/handoff-views';
import type { Capture } from '../../checkpoint/capture';
import { thisComputer } from '../../store/computer';
import { keysOfSessions, type SessionKeys } from '../../store/keys';
import { allRecords } from '../../store/records';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Devcontainer } from '../devcontainer/plan';
import type { Engine } from '../engine';
import { requireNoHandoff } from '../ownership/settle';
import { planPush } from '../pushing/plan-push';
import { refreshHost } from '../sandboxes/list';
import { likelyModel } from '../setup/key-proof';
import { AgentKeys, HostCheck } from './agent-checks';
import { captureAndPreview, type PreviewedCapture } from './capture-preview';
import type { HandoffContents } from './contents';
import { callsForFallback, hostsToTry, withFallback } from './fallback';
import { hostTerms } from './host-fit';
import type { SetupScope } from './read-setups';
import { specOfSessions } from './session-spec';
import { findWhatMoves, type HandoffRequest } from './subject';

export type { HandoffRequest };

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
  /** What the host is to build the sandbox's image from. */
  devcontainer?: Devcontainer;
  /** What the user agrees to by saying yes to this preview. */
  shown: SetupAgreement;
  prompt: string | undefined;
  historyBytes: number;
  laterWarnings: PreviewedCapture['laterWarnings'];
  terms: Terms;
  preview: HandoffPreview;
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
  const keys = new AgentKeys(engine, subject.terms.auth);
  const withKeys = await keys.withoutKeyless(subject.group).catch(addObstacle);
  const hosts = (await hostsToTry(engine.home, request).catch(request.host ? undefined : addObstacle)) ?? [];
  const hostCheck = hosts[0] && new HostCheck(engine, hosts[0], keys);
  const runnable = withKeys && (await hostCheck?.begin(withKeys).catch(addObstacle));
  const group = runnable ?? withKeys ?? subject.group;
  const { preview, sessions, suspects, shown } = await captureAndPreview(
    engine,
    subject,
    group,
    hosts,
    await keys.ofPlatform(),
  );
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

/** The agent is told only the beginning of a long list, so the most important come first. */
function whatRepoLacks({ checkpoint }: Capture, { staysBehind, missingVariables }: HandoffPreview): string[] {
  const paths = staysBehind.slice(0, 100).map(({ path }) => path);
  const names = missingVariables.map(({ name }) => name);
  return [
    ...(checkpoint.manifest.repos[0].worktreeOf === null ? ['this worktree’s main checkout'] : []),
    ...paths.filter(isEnvFile),
    ...(names.length > 0 ? [`the values of the project’s variables (${listSome(names, 30)})`] : []),
    ...paths.filter((path) => !isEnvFile(path)),
  ];
}

/** Has the host start the warden of the sandbox that will probably be reused, while the repo is being read here. */
async function wakeReturnedSandbox(engine: Engine, host: Host, root: string): Promise<void> {
  try {
    const returned = (await allRecords(engine.home)).find(
      (record) => record.repo?.root === root && record.host === host.name && record.phase === 'home',
    );
    if (returned && hostFacts(host).hasStandingMachine) await engine.hosts.to(host)('status', { id: returned.id });
  } catch (error) {
    logIgnored('start a returned sandbox early')(error);
  }
}

/** Plans the handoff for the first host that has not been passed over. */
export async function planHandoff(engine: Engine, request: HandoffRequest): Promise<HandoffPlan> {
  await hostsToTry(engine.home, request).then(([first]) => engine.hosts.warmUp(first), noop);
  const subject = await findWhatMoves(engine, request);
  const { info, terms, settings } = subject;
  const keys = new AgentKeys(engine, subject.terms.auth);
  const withKeys = await keys.withoutKeyless(subject.group);
  const hosts = await hostsToTry(engine.home, request);
  const [host] = hosts;
  const hostCheck = new HostCheck(engine, host, keys);
  const group = await hostCheck.begin(withKeys);
  // The host may know of a handoff whose record was lost here.
  const listing = refreshHost(engine, host);
  listing.catch(noop);
  if (request.isAgreed) void wakeReturnedSandbox(engine, host, info.root);
  const { contents, capture, sessions, variables, preview, shown, historyBytes, devcontainer, laterWarnings } =
    await captureAndPreview(engine, subject, group, hosts, await keys.ofPlatform());
  await hostCheck.finish(preview, sessions);
  const push = await planPush(engine, subject, host, preview);
  await listing;
  await requireNoHandoff(engine, info.root);

  const missingOfRepo = whatRepoLacks(capture, preview);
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
    // A standby of an earlier release has neither, and can go on serving.
    auth: isOnPlan(terms) ? 'login' : undefined,
    platform: preview.platform ?? undefined,
    prices: settings.prices,
    limits: settings.limits,
    devcontainer: devcontainer?.digest,
    setup: withLifecycle(devcontainer?.digest, subject.setup?.script ?? null),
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
    variables,
    shown,
    setupScope: subject.scope,
    devcontainer,
    prompt: request.prompt,
    preview,
    historyBytes,
    laterWarnings,
    terms: { ...terms, ...push.terms },
  };
}
