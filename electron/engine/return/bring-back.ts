import { LidhopError } from '../../../shared/model/errors';
import { isSafePath } from '../../../shared/model/repo-path';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { isAway, type ReturnTarget } from '../../../shared/rules/sandbox-record';
import type { ReturnResult } from '../../../shared/view/return-views';
import { readCheckpoint } from '../../checkpoint/checkpoint';
import { isCleanCheckout } from '../../checkpoint/git/queries';
import { ownCheckpoint } from '../../checkpoint/pack';
import { cacheState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import type { FolderStep, HistoryEntry } from '../../store/history-format';
import { findHost } from '../../store/hosts';
import { readPulled } from '../../store/pulled';
import { readRecord, recordEvent } from '../../store/records';
import { storeOf, withRepoLock } from '../../store/repos';
import { noop } from '../../system/async';
import { markStepReached } from '../../system/steps';
import type { Engine, Progress } from '../engine';
import { settle } from '../ownership/settle';
import { findRecord, handleOf, type SandboxSelector } from '../sandboxes/find';
import { pullAfresh } from '../sandboxes/pull';
import { repairingStore, shrinkStore } from '../store-upkeep';
import { applyEntry, beginEntry } from './apply-entry';
import {
  conflictsOf,
  entryFor,
  keepOnBranch,
  saveOtherVersions,
  saveRefsAndWithheldFiles,
  workCommit,
} from './apply-work';
import { noMoves } from './commits';
import { bringConversationsHome, endOpenSessions } from './conversations';
import { destinationOf, requireClone } from './destination';
import { fetchOrRecall } from './fetch';
import { asideNotice, setAside } from './plan-folders';
import { type PlacedRecord, type PlannedReturn, type ReturnChoices, warningsOf, workOutReturn } from './plan-return';
import { resultOf } from './result';
import { withSignedCommits } from './sign-commits';
import type { ReturnWarning } from './sides';

export interface ReturnRequest extends SandboxSelector, ReturnChoices {
  /** Leaves the sandbox up, with its agent ended. */
  keep?: boolean;
  dryRun?: boolean;
  offline?: boolean;
  /** Changes nothing here if there would be a conflict or a warning to confirm. */
  onlyIfClean?: boolean;
  progress: Progress;
  /** Called only when there is something to warn about, before anything is changed. Throws to decline. */
  confirm(warnings: ReturnWarning[]): Promise<void>;
}

export interface ReturnAttempt {
  /** `held back` by `onlyIfClean`, `result` is a preview. With `nothing new`, an earlier return had brought it all. */
  outcome: 'done' | 'held back' | 'nothing new';
  result: ReturnResult;
}

const targetOf = ({ repo, base, isClone }: PlacedRecord): ReturnTarget => ({ repo, base, isClone });

/** Takes the session back from the sandbox and puts the conversations in place. The files come after. */
async function takeOwnership(engine: Engine, planned: PlannedReturn, request: ReturnRequest): Promise<PlannedReturn> {
  const { record, fetched } = planned;
  markStepReached('return', 'fetched');
  if (fetched.needsRelease) {
    const params = {
      id: record.id,
      computer: await thisComputer(engine.home),
      checkpoint: fetched.checkpoint,
      keep: request.keep ?? false,
    };
    await cacheState(engine.home, await (await handleOf(engine, record)).call('release', params));
  }
  markStepReached('return', 'released');
  await endOpenSessions(planned.conversations);
  // The user may have gone on editing while they were being asked.
  const current = warningsOf(planned).length > 0 ? await workOutReturn(engine, record, fetched, request) : planned;

  const { local } = current.assessment;
  await ownCheckpoint(local.store, local.checkpoint);
  if (!isAway(record) && record.result?.checkpoint === fetched.checkpoint) return current;
  const isOnlyFiles = current.conversations.length === 0 && record.result;
  const ids = isOnlyFiles || (await bringConversationsHome(engine, current.conversations, current.sides.remote));
  markStepReached('return', 'session home');
  const result = { ...ids, checkpoint: fetched.checkpoint, at: engine.clock.now() };
  const saved = await recordEvent(engine.home, record, { type: 'fetched', target: targetOf(record), result });
  return { ...current, record: { ...saved, repo: record.repo } };
}

const newEntry = ({ clock }: Engine, { record, fetched, sides, assessment }: PlannedReturn): Promise<HistoryEntry> =>
  entryFor({ id: record.id, handoffAt: fetched.state.createdAt, at: clock.now() }, record.repo, sides, assessment);

async function deliver(engine: Engine, current: PlannedReturn, request: ReturnRequest): Promise<ReturnResult> {
  const { home, clock } = engine;
  const { record, sides, assessment, unfinished } = current;
  const { local, stayedBehind } = assessment;
  const work = workCommit(record.id, record.result?.at ?? 0, sides, local);
  const saved = await saveRefsAndWithheldFiles(work, sides, assessment);
  if (!unfinished && !assessment.plan.apply) {
    const result = resultOf(current);
    const branch = await keepOnBranch(local, work);
    if (request.strategy === 'branch') await recordEvent(home, record, { type: 'kept aside' });
    return { ...result, refs: saved.refs, warnings: [...result.warnings, ...saved.notices], branch };
  }

  request.progress('Applying the work');
  const { kept } = assessment.plan;
  const { unmergeable } = await conflictsOf(sides, assessment);
  saved.notices.push(...(await saveOtherVersions(sides, [...kept, ...unmergeable.filter(isSafePath)])));
  const signed = unfinished ? current : { ...current, assessment: await withSignedCommits(assessment) };
  const entry = unfinished ?? (await newEntry(engine, signed));
  const onSkipped = async (steps: FolderStep[]): Promise<void> => {
    await setAside(sides, steps);
    saved.notices.push(...steps.flatMap((step) => asideNotice(sides, step)));
  };
  const destination = { home, clock, repo: record.repo, store: local.store, stayedBehind, onSkipped };
  await beginEntry(destination, entry);
  markStepReached('return', 'entry saved');
  const { conflicts } = await applyEntry(destination, entry);
  markStepReached('return', 'verified');
  // The branch has nothing of the extra folders, whose paths lead out of the repo.
  const branch = [...conflicts, ...kept].some(isSafePath) ? await keepOnBranch(local, work) : null;
  const open = conflicts.length > 0 ? { at: clock.now(), paths: conflicts } : undefined;
  await recordEvent(home, record, { type: 'applied', target: targetOf(record), conflicts: open });
  await shrinkStore(home, record.repo);
  const result = resultOf(asApplied(signed));
  return {
    ...result,
    refs: saved.refs,
    warnings: [...result.warnings, ...saved.notices],
    branch,
    conflicts,
    unmergeable,
  };
}

const asApplied = (current: PlannedReturn): PlannedReturn => ({
  ...current,
  assessment: { ...current.assessment, plan: { ...current.assessment.plan, apply: true } },
});

/** For when everything that could be fetched is in the working tree already. The sandbox may still have to be told. */
async function nothingNew(engine: Engine, planned: PlannedReturn, request: ReturnRequest): Promise<ReturnResult> {
  const assessment = {
    ...planned.assessment,
    changes: [],
    folders: [],
    moves: noMoves(planned.sides),
    notices: [],
    warnings: [],
  };
  let current = asApplied({ ...planned, assessment, conversations: [] });
  if (!request.dryRun) {
    if (current.fetched.needsRelease)
      current = { ...current, record: (await takeOwnership(engine, current, request)).record };
    const { record } = current;
    await recordEvent(engine.home, record, { type: 'applied', target: targetOf(record), conflicts: record.conflicts });
  }
  const result = { ...resultOf(current), conflicts: [], changedOnBothSides: [] };
  return result.home ? { ...result, warnings: [`The work from ${result.id} is home already.`] } : result;
}

async function returnTo(
  engine: Engine,
  repo: RepoPlace,
  settled: SandboxRecord,
  request: ReturnRequest,
): Promise<ReturnAttempt> {
  const { dryRun = false, offline = false, progress, strategy } = request;
  const needsNoHost = settled.phase === 'fetched' && strategy !== 'plain';
  const fetched = await fetchOrRecall(engine, { ...settled, repo }, { dryRun, offline, progress, needsNoHost });
  const record = { ...settled, repo, base: settled.base ?? fetched.state.base };
  if (repo.root !== settled.repo?.root && record.base) {
    const store = await storeOf(engine.home, repo);
    await requireClone(store, await readCheckpoint(store, record.base), repo.root);
    // A folder that was moved to another disk still has its uncommitted work; a clone has none of it.
    record.isClone = settled.repo === null || settled.isClone || (await isCleanCheckout(repo.root));
  }

  const planned = await workOutReturn(engine, record, fetched, request);
  const isFetchedAlready = !isAway(record) && record.result?.checkpoint === fetched.checkpoint;
  if (isFetchedAlready && (record.phase === 'home' || planned.sides.applied?.id === fetched.checkpoint))
    return { outcome: 'nothing new', result: await nothingNew(engine, planned, request) };
  const warnings = warningsOf(planned);
  if (dryRun || (request.onlyIfClean && !planned.unfinished)) {
    const preview = { ...resultOf(planned), ...(await conflictsOf(planned.sides, planned.assessment)) };
    if (dryRun) return { outcome: 'done', result: preview };
    if (warnings.length + preview.conflicts.length > 0)
      return { outcome: 'held back', result: { ...preview, applied: false, home: false } };
  }
  if (warnings.length > 0) await request.confirm(warnings);
  return { outcome: 'done', result: await deliver(engine, await takeOwnership(engine, planned, request), request) };
}

/**
 * Brings a sandbox's work and sessions home. Every step can be run again, so the same command finishes a return that was
 * cut short.
 */
export const bringBack = async (engine: Engine, request: ReturnRequest): Promise<ReturnResult> =>
  (await attemptReturn(engine, request)).result;

export async function attemptReturn(engine: Engine, request: ReturnRequest): Promise<ReturnAttempt> {
  const { home } = engine;
  const record = await findRecord(engine, request);
  if (isAway(record) && !request.offline)
    void findHost(home, record.host).then((host) => engine.hosts.warmUp(host), noop);
  const repo = await destinationOf(engine, record, request.cwd);
  return withRepoLock(home, repo.root, async () => {
    const settled = await settle(engine, (await readRecord(home, record.id)) ?? record);
    if (!settled)
      throw new LidhopError(
        'no_sandbox',
        `${record.id} never took the session over. The session and the work are here.`,
        record.phase === 'standby' ? 'Carry on here.' : 'Run `lidhop handoff` again.',
      );
    const refetch = async (): Promise<void> => {
      request.progress('This computer’s copy is damaged. Fetching it again');
      await pullAfresh(engine, await handleOf(engine, { ...settled, repo }), repo);
    };
    return repairingStore(
      home,
      repo,
      async () => returnTo(engine, repo, (await readRecord(home, settled.id)) ?? settled, request),
      {
        needed: async () => [settled.base, (await readPulled(home, settled.id))?.checkpoint],
        refetch: request.offline ? undefined : refetch,
      },
    );
  });
}
