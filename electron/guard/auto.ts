import { isAbsolute } from 'node:path';
import { AGENT_TITLES, AGENTS } from '../../shared/model/agents';
import { LidhopError, reportOf } from '../../shared/model/errors';
import { LOCAL_CAVEAT } from '../../shared/model/host';
import type { Terms } from '../../shared/model/terms';
import { lidAnswer, type LidFacts, type Protection, unguarded } from '../../shared/rules/protection';
import { HOUR } from '../../shared/text/quantities';
import { autoNotes } from '../../shared/view/auto-notes';
import { LOCAL_AGENTS } from '../agents/local';
import { commonGitDir, findRepo } from '../checkpoint/git/queries';
import type { Engine } from '../engine/engine';
import { hostsToTry } from '../engine/handoff/fallback';
import { type DryRun, type HandoffRequest, previewHandoff } from '../engine/handoff/plan';
import { standingRequest } from '../engine/handoff/rehearse';
import { removeStandby } from '../engine/ownership/settle';
import { knownSandboxes } from '../engine/sandboxes/list';
import { type Consent, readConsents, saveConsent, termsIn } from '../store/consents';
import { markKept } from '../store/fence';
import { readHosts } from '../store/hosts';
import { listKeys } from '../store/keys';
import { allRecords } from '../store/records';
import { readSettings } from '../store/settings';
import { ignore } from '../system/async';
import { exists, relativeInside } from '../system/files';
import { findProgram } from '../system/run';
import { fenceCommands, writeFenceScript } from './fence-script';
import { askGuard, type GuardStatus } from './service';
import { type RepoSession, SessionWatch } from './session-watch';

/** Long enough for a night. The idle stop ends a sandbox whose agent has finished. */
export const NIGHT_MS = 10 * HOUR;

export interface AutoRequest extends HandoffRequest, Partial<Pick<Consent, 'takeover' | 'autoReturn'>> {
  /** It is from a form, which sends only what the user changed. */
  keepsAll?: boolean;
}

export interface AutoOffer extends Pick<DryRun, 'preview' | 'obstacles'> {
  /** What the user is agreeing to, beyond a handoff's preview. */
  notes: string[];
  consent: Consent;
  /** It is on already, so this would change its terms. */
  isOn: boolean;
}

/** On the command line, a flag that is left out takes back what it let in. Only the limits stay as they were agreed. */
function keptLimits(
  { size, deadline, idle, budget, network, allow }: Terms,
  given: Partial<Terms>,
  usual: Terms,
): Terms {
  return { ...usual, size, deadline, idle, budget, network, allow: given.allow || given.network ? usual.allow : allow };
}

/** Where automatic handoff is on already, fills in what a request leaves out from what was agreed. */
async function withEarlier(
  { home }: Engine,
  root: string,
  given: AutoRequest,
  earlier: Consent,
  usual: Terms,
): Promise<AutoRequest> {
  if (!given.keepsAll) return { ...given, defaults: keptLimits(earlier.terms, given.terms, usual) };
  const hosts = await readHosts(home);
  // Naming a host turns the fallback off, so the default one stays unnamed.
  const isOther = earlier.host !== hosts.default && hosts.hosts.some(({ name }) => name === earlier.host);
  return {
    ...given,
    host: given.host ?? (isOther ? earlier.host : undefined),
    prompt: given.prompt ?? earlier.prompt ?? undefined,
    takeover: given.takeover ?? earlier.takeover,
    autoReturn: given.autoReturn ?? earlier.autoReturn,
    defaults: await termsIn(root, earlier),
  };
}

/** What turning automatic handoff on would mean. It changes nothing. */
export async function offerAuto(engine: Engine, given: AutoRequest): Promise<AutoOffer> {
  const { root } = await findRepo(given.cwd);
  const [family, settings] = await Promise.all([commonGitDir(root), readSettings(engine.home)]);
  const earlier = (await readConsents(engine.home)).find((consent) => consent.family === family);
  const filled = earlier ? await withEarlier(engine, root, given, earlier, settings.terms) : given;
  const request = { ...filled, takeover: filled.takeover ?? 'silence', autoReturn: filled.autoReturn ?? false };
  const [host, ...spares] = await hostsToTry(engine.home, request);
  const fallback = spares.filter(({ kind }) => kind !== 'local').map(({ name }) => name);
  if (host.kind === 'local')
    throw new LidhopError('no_host', LOCAL_CAVEAT, 'Add a server with `lidhop host add`, and name it with --host.');
  const flags = { ...request.terms, deadline: request.terms.deadline ?? earlier?.terms.deadline ?? NIGHT_MS };
  const { preview, obstacles, terms, suspects } = await previewHandoff(engine, {
    ...(await standingRequest(engine, request)),
    fallback,
    terms: flags,
  });
  const notes = autoNotes(preview, { ...request, dailyBudget: settings.dailyBudget });
  const consent: Consent = {
    family,
    repo: earlier?.repo ?? root,
    host: host.name,
    fallback,
    terms: {
      ...terms,
      include: terms.include.map((path) => (isAbsolute(path) ? (relativeInside(root, path) ?? path) : path)),
    },
    prompt: request.prompt ?? null,
    takeover: request.takeover,
    autoReturn: request.autoReturn,
    seenSecrets: suspects,
    at: Date.now(),
  };
  return { preview: { ...preview, isLive: false }, obstacles, notes, consent, isOn: earlier !== undefined };
}

/** Returns a warning for each agent that is here and could not be given its fence. */
export async function turnAutoOn(engine: Engine, consent: Consent): Promise<string[]> {
  await writeFenceScript(engine);
  const warnings: string[] = [];
  for (const agent of AGENTS) {
    const adapter = LOCAL_AGENTS[agent];
    if (!(await exists(adapter.home())) && !(await findProgram(agent))) continue;
    await adapter.setFence(fenceCommands(engine.home, agent)).catch((error: unknown) => {
      const { message, hint } = reportOf(error);
      warnings.push(`${AGENT_TITLES[agent]} is not protected: ${message} ${hint}`);
    });
  }
  await saveConsent(engine.home, consent.family, consent);
  await askGuard(engine.home);
  return warnings;
}

export async function removeHooks(): Promise<void> {
  for (const agent of AGENTS) await LOCAL_AGENTS[agent].setFence(null);
}

/** Removes the family's standbys too. Returns a warning for each that could not be told. */
export async function turnAutoOff(engine: Engine, cwd: string): Promise<string[]> {
  // The repo may be gone, and still be listed in the app.
  const family =
    (await readConsents(engine.home)).find(({ repo }) => repo === cwd)?.family ??
    (await commonGitDir((await findRepo(cwd)).root));
  const left = await saveConsent(engine.home, family, undefined);
  await askGuard(engine.home);
  const warnings: string[] = [];
  for (const record of await allRecords(engine.home)) {
    const owner =
      record.phase === 'standby' && record.repo && (await commonGitDir(record.repo.root).catch(() => family));
    if (owner !== family) continue;
    await removeStandby(engine, record).catch(async () => {
      await markKept(engine.home, record.id);
      warnings.push(
        `${record.host} can’t be reached, so ${record.id} may yet take over. It is stopped as soon as the host answers.`,
      );
    });
  }
  if (left.length === 0) await removeHooks();
  return warnings;
}

/** What the guard says of each session, or what having none means for them. */
export function guardFacts(
  status: GuardStatus | undefined,
  sessions: readonly RepoSession[],
  consents: readonly Consent[],
): Pick<LidFacts, 'guard' | 'protections'> {
  if (status) return { guard: { sleepTrouble: status.sleepTrouble }, protections: status.protections };
  const counting = sessions.filter(({ family }) => consents.some((consent) => consent.family === family));
  return { guard: null, protections: counting.map(({ id, repo }) => unguarded({ sessionId: id, repo })) };
}

export interface AutoStatus {
  repo: string;
  on: boolean;
  guardRunning: boolean;
  /** For the whole computer, since the lid is. */
  safeToClose: boolean;
  answer: string;
  fix: string | null;
  /** What a takeover would go ahead in spite of, beside each session's own. */
  warnings: string[];
  host: string | null;
  takeover: Consent['takeover'] | null;
  autoReturn: boolean;
  deadlineSeconds: number | null;
  budgetUsd: number | null;
  /** Those in this repo and its worktrees. */
  sessions: Protection[];
}

export async function autoStatus(engine: Engine, cwd: string): Promise<AutoStatus> {
  const { root } = await findRepo(cwd);
  const watch = new SessionWatch(ignore);
  const [family, consents, sessions, guarded, sandboxes, keys] = await Promise.all([
    commonGitDir(root),
    readConsents(engine.home),
    watch.look().finally(() => watch.close()),
    askGuard(engine.home),
    knownSandboxes(engine, new Map()),
    listKeys(engine.home),
  ]);
  const consent = consents.find((given) => given.family === family);
  const { guard, protections } = guardFacts(guarded, sessions, consents);
  const facts = { sessions, sandboxes, protections, guard, keys, autoRepos: consents, problem: null, isMoving: false };
  const { isSafe, text, fix, warnings } = lidAnswer(facts, Date.now());
  return {
    repo: root,
    on: consent !== undefined,
    guardRunning: guarded !== undefined,
    safeToClose: isSafe,
    answer: text,
    fix,
    warnings,
    host: consent?.host ?? null,
    takeover: consent?.takeover ?? null,
    autoReturn: consent?.autoReturn ?? false,
    deadlineSeconds: consent ? consent.terms.deadline / 1000 : null,
    budgetUsd: consent?.terms.budget ?? null,
    sessions: protections.filter(({ sessionId }) =>
      sessions.some((live) => live.id === sessionId && live.family === family),
    ),
  };
}
