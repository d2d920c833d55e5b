import { lidAnswer, type LidFacts, type Protection, unguarded } from '../../../shared/rules/protection';
import { commonGitDir, findRepo } from '../../checkpoint/git/queries';
import { type Consent, readConsents } from '../../store/consents';
import { listKeys } from '../../store/keys';
import { noop } from '../../system/async';
import type { Engine } from '../engine';
import { knownSandboxes } from '../sandboxes/list';
import { type RepoSession, SessionWatch } from '../session-watch';
import { askGuard, type GuardStatus } from './guard-client';

/** What the guard says of each session. With no guard running, every session that counts on one is unprotected. */
export function guardFacts(
  status: GuardStatus | undefined,
  sessions: readonly RepoSession[],
  consents: readonly Consent[],
): Pick<LidFacts, 'guard' | 'protections'> {
  if (status) return { guard: { sleepTrouble: status.sleepTrouble }, protections: status.protections };
  const inAutoRepos = sessions.filter(({ commonDir }) => consents.some((consent) => consent.commonDir === commonDir));
  return { guard: null, protections: inAutoRepos.map(({ id, repo }) => unguarded({ sessionId: id, repo })) };
}

export interface AutoStatus {
  repo: string;
  on: boolean;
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
}

export async function autoStatus(engine: Engine, cwd: string): Promise<AutoStatus> {
  const { root } = await findRepo(cwd);
  const watch = new SessionWatch(engine.clock, noop);
  const [commonDir, consents, sessions, guardStatus, sandboxes, keys] = await Promise.all([
    commonGitDir(root),
    readConsents(engine.home),
    watch.list().finally(() => watch.close()),
    askGuard(engine.home),
    knownSandboxes(engine, new Map()),
    listKeys(engine.home),
  ]);
  const consent = consents.find((given) => given.commonDir === commonDir);
  const { guard, protections } = guardFacts(guardStatus, sessions, consents);
  const facts = { sessions, sandboxes, protections, guard, keys, autoRepos: consents, problem: null, isMoving: false };
  const { isSafe, text, fix, warnings } = lidAnswer(facts, engine.clock.now());
  return {
    repo: root,
    on: consent !== undefined,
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
      sessions.some((live) => live.id === sessionId && live.commonDir === commonDir),
    ),
  };
}
