import { type ErrorReport, hasCode, reportOf } from '../../../shared/model/errors';
import {
  CANNOT_MOVE,
  lidAnswer,
  type LidFacts,
  type Protection,
  unguarded,
  type UnprotectedSession,
  unprotectedSessions,
  withoutStandby,
} from '../../../shared/rules/protection';
import { untriedFenceWarning } from '../../../shared/view/fence-text';
import type { SessionView } from '../../../shared/view/handoff-views';
import { commonGitDir, findRepo } from '../../checkpoint/git/queries';
import { type Consent, readConsents } from '../../store/consents';
import { readHosts } from '../../store/hosts';
import { listKeys } from '../../store/keys';
import { noop } from '../../system/async';
import type { Engine } from '../engine';
import { knownSandboxes } from '../sandboxes/list';
import { type RepoSession, SessionWatch } from '../session-watch';
import { askGuard, type GuardStatus } from './guard-client';

/**
 * Every live session, and what the guard says of it. With no guard running, every session that counts on one is
 * unprotected. A session that can't move has its own folder for its repo.
 */
export async function sessionFacts(
  watch: SessionWatch,
  status: GuardStatus | undefined,
  consents: readonly Consent[],
): Promise<Pick<LidFacts, 'guard' | 'protections'> & { sessions: (SessionView & Partial<RepoSession>)[] }> {
  const inRepos = await watch.list();
  const { unmovable } = watch;
  const guarded =
    status?.protections ??
    inRepos
      .filter(({ commonDir }) => consents.some((consent) => consent.commonDir === commonDir))
      .map(({ id, repo }) => unguarded({ sessionId: id, repo }));
  const refused = unmovable.map(({ id, cwd, reason, fix }) =>
    withoutStandby({ sessionId: id, repo: cwd }, { code: CANNOT_MOVE, message: reason, hint: fix }),
  );
  return {
    sessions: [
      ...inRepos,
      ...unmovable.map(({ agent, id, cwd, activity, updatedAt }) => ({
        agent,
        id,
        cwd,
        activity,
        updatedAt,
        repo: cwd,
      })),
    ],
    guard: status ? { sleepTrouble: status.sleepTrouble, fenceWarning: untriedFenceWarning(process.platform) } : null,
    protections: [...guarded, ...refused],
  };
}

/** The answer covers the whole computer, so it is also given in a folder that can't move. */
async function repoAt(cwd: string): Promise<{ root: string; commonDir?: string; refusal?: ErrorReport }> {
  try {
    const { root } = await findRepo(cwd);
    return { root, commonDir: await commonGitDir(root) };
  } catch (error) {
    if (!hasCode(error, CANNOT_MOVE)) throw error;
    return { root: cwd, refusal: reportOf(error) };
  }
}

export interface AutoStatus {
  repo: string;
  on: boolean;
  /** It was agreed to under an earlier release, so the agents' hooks, MCP servers and plugins stay behind. */
  needsRenewal: boolean;
  guardRunning: boolean;
  /** This and `answer` cover every repo on the computer, since closing the lid affects them all. */
  safeToClose: boolean;
  answer: string;
  fix: string | null;
  /** Problems that would not stop a takeover. Each session has its own warnings too. */
  warnings: string[];
  host: string | null;
  takeover: Consent['takeover'] | null;
  autoReturn: boolean;
  deadlineSeconds: number | null;
  budgetUsd: number | null;
  /** The sessions in this repo and its worktrees. */
  sessions: Protection[];
  /** Every live session on the computer that is not protected. */
  unprotected: UnprotectedSession[];
  /** Why this folder can never be protected, if it can't. */
  refusal: string | null;
}

export async function autoStatus(engine: Engine, cwd: string): Promise<AutoStatus> {
  const [{ root, commonDir, refusal }, consents, guardStatus, sandboxes, keys, { hosts }] = await Promise.all([
    repoAt(cwd),
    readConsents(engine.home),
    askGuard(engine.home),
    knownSandboxes(engine, new Map()),
    listKeys(engine.home),
    readHosts(engine.home),
  ]);
  const consent = consents.find((given) => given.commonDir === commonDir);
  const watch = new SessionWatch(engine.clock, noop);
  const { sessions, guard, protections } = await sessionFacts(watch, guardStatus, consents).finally(() =>
    watch.close(),
  );
  const autoRepos = consents.map((given) => ({ ...given, needsRenewal: given.agreement === undefined }));
  const facts = { sessions, sandboxes, protections, guard, keys, hosts, autoRepos, problem: null, isMoving: false };
  const { isSafe, text, fix, warnings } = lidAnswer(facts, engine.clock.now());
  return {
    repo: root,
    on: consent !== undefined,
    needsRenewal: consent !== undefined && consent.agreement === undefined,
    guardRunning: guardStatus !== undefined,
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
      sessions.some((live) => live.id === sessionId && (live.commonDir ?? live.repo) === (commonDir ?? root)),
    ),
    unprotected: unprotectedSessions(facts),
    refusal: refusal?.message ?? null,
  };
}
