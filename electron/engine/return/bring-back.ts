import { LidhopError } from '../../../shared/model/errors';
import { describeLeftovers } from '../../../shared/model/leftovers';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { describeChange } from '../../../shared/model/tree';
import { leftInSandbox } from '../../../shared/model/warden-state';
import type { Strategy } from '../../../shared/rules/return-plan';
import { isAway, type ReturnTarget } from '../../../shared/rules/sandbox-record';
import type { ReturnResult } from '../../../shared/view/views';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { isCleanCheckout } from '../../checkpoint/git/queries';
import { hasFilesOf, ownCheckpoint } from '../../checkpoint/pack';
import { cacheState } from '../../store/cached-state';
import { thisComputer } from '../../store/computer';
import { readHistory } from '../../store/history';
import type { HistoryEntry } from '../../store/history-format';
import { findHost } from '../../store/hosts';
import { readPulled } from '../../store/pulled';
import { readRecord, recordEvent } from '../../store/records';
import { storeOf, withRepoLock } from '../../store/repos';
import { readSettings } from '../../store/settings';
import { ignore } from '../../system/async';
import type { Engine, Progress } from '../engine';
import { settle } from '../ownership/settle';
import { findRecord, handleOf, type SandboxSelector } from '../sandboxes/find';
import { pullAfresh } from '../sandboxes/pull';
import { homePlace } from '../sessions';
import { reached } from '../steps';
import { repairingStore, shrinkStore } from '../store-upkeep';
import { applyEntry, beginEntry } from './apply-entry';
import { entryFor, keepOnBranch, keepTheRest, workCommit } from './apply-work';
import { assess, type Assessment } from './assess';
import {
  bringConversationsHome,
  type Conversation,
  endOpenSessions,
  hasNewTurns,
  localSessionFiles,
  openSessionWarnings,
  planConversations,
  waysToResume,
} from './conversations';
import { destinationOf, requireClone } from './destination';
import { type Fetched, fetchOrRecall } from './fetch';
import type { Sides, Warning } from './sides';
import { returnsInEffect } from './undo-plan';

export interface ReturnRequest extends SandboxSelector {
  strategy: Strategy;
  commits?: boolean;
  /** Leaves the sandbox up, with its agent ended. */
  keep?: boolean;
  /** The user has chosen to go on here, so the sandbox's conversation never replaces this one. */
  keepsLocalSession?: boolean;
  dryRun?: boolean;
  offline?: boolean;
  progress: Progress;
  /** Called only when there is something to warn about, before anything is changed. Throws to decline. */
  confirm(warnings: Warning[]): Promise<void>;
}

type PlacedRecord = SandboxRecord & { repo: RepoPlace };

/** One return, as far as it has been worked out. */
interface Trip {
  record: PlacedRecord;
  fetched: Fetched;
  sides: Sides;
  assessment: Assessment;
  /** None once they are home, and for a session that never started. */
  conversations: Conversation[];
  /** This return's own entry, if an earlier attempt was cut short. */
  unfinished?: HistoryEntry;
}

async function workOut(engine: Engine, record: PlacedRecord, fetched: Fetched, request: ReturnRequest): Promise<Trip> {
  const { home } = engine;
  const { root } = record.repo;
  const { spec, createdAt, hasForeignItems = false } = fetched.state;
  const [store, settings, history] = await Promise.all([
    storeOf(home, record.repo),
    readSettings(home),
    readHistory(home, root),
  ]);
  const [base, remote] = await Promise.all([
    readCheckpoint(store, record.base ?? fetched.checkpoint),
    readCheckpoint(store, fetched.checkpoint, settings.limits.files),
  ]);
  // An earlier return's checkpoint is no longer on the host. If damage has taken it, what was handed off does instead.
  const read = async (id: string | undefined): Promise<Checkpoint | undefined> =>
    id === remote.id ? remote : id && (await hasFilesOf(store, id)) ? readCheckpoint(store, id) : undefined;
  // An earlier release's entry doesn't say which handoff it was of.
  const earlier = returnsInEffect(history).filter(
    ({ sandbox, handoffAt, source }) =>
      sandbox === record.id &&
      (handoffAt === undefined ? source === record.result?.checkpoint : handoffAt === createdAt),
  );
  const applied = await read(earlier.findLast(({ isFinished }) => isFinished)?.source);
  const unfinished = earlier.find(
    (entry) => entry === history.at(-1) && !entry.isFinished && entry.source === remote.id,
  );
  const sides: Sides = { root, store, settings, base, remote, earlier, applied, isForeign: record.isClone ?? false };

  const returned = isAway(record) ? undefined : await read(record.result?.checkpoint);
  const place = spec.sessionId && (!returned || hasNewTurns(returned, remote)) && homePlace(spec, root, spec.sessionId);
  const sessionFiles = place ? await localSessionFiles(spec, root, remote) : [];
  const assessment = await assess(sides, sessionFiles, request.strategy, request.commits ?? false);
  const { local, worktrees } = assessment;
  const conversations = place
    ? await planConversations(
        {
          store: local.store,
          spec,
          place,
          base,
          returned,
          local: local.checkpoint,
          remote,
          hasForeignItems,
          worktrees,
        },
        request.keepsLocalSession ?? false,
      )
    : [];
  return { record, fetched, sides, assessment, conversations, unfinished };
}

const warningsOf = ({ fetched, assessment, conversations }: Trip): Warning[] => [
  ...fetched.warnings,
  ...assessment.warnings,
  ...openSessionWarnings(conversations),
];

function resultOf(trip: Trip): ReturnResult {
  const { record, fetched, assessment } = trip;
  const { plan } = assessment;
  const { state } = fetched;
  const left = leftInSandbox(state, fetched.checkpoint).filter(({ reason }) => reason !== 'changed');
  const warnings = warningsOf(trip);
  const goesOnThere = !fetched.needsRelease && state.ownership.owner === 'sandbox' && state.state !== 'lost';
  return {
    id: record.id,
    applied: plan.apply,
    branch: null,
    mergeCommand: plan.apply ? null : `lidhop back ${record.id} --merge`,
    ...waysToResume(state.spec, record.repo.root, record.result),
    files: assessment.changes.map(describeChange),
    conflicts: plan.conflicts,
    refs: [],
    warnings: [
      ...fetched.notices,
      ...warnings.map(({ text }) => text),
      ...assessment.notices,
      ...describeLeftovers(
        record.id,
        left.filter(({ reason }) => reason !== 'not-saved'),
      ),
    ],
    summary: state.summary,
    worktrees: assessment.worktrees.map(({ path }) => path),
    home: plan.apply && left.length === 0 && !goesOnThere,
    leftInSandbox: left,
    ignoredInSandbox: state.state === 'lost' ? [] : (state.leftovers?.ignored ?? []),
    warningKeys: warnings.map(({ key }) => key),
  };
}

const targetOf = ({ repo, base, isClone }: PlacedRecord): ReturnTarget => ({ repo, base, isClone });

/** Takes the session back from the sandbox and puts the conversations in place. The files come after. */
async function takeOwnership(engine: Engine, planned: Trip, request: ReturnRequest): Promise<Trip> {
  const { record, fetched } = planned;
  reached('return', 'fetched');
  if (fetched.needsRelease) {
    const params = {
      id: record.id,
      computer: await thisComputer(engine.home),
      checkpoint: fetched.checkpoint,
      keep: request.keep ?? false,
    };
    await cacheState(engine.home, await (await handleOf(engine, record)).call('release', params));
  }
  reached('return', 'released');
  await endOpenSessions(planned.conversations);
  // The user may have gone on editing while they were being asked.
  const trip = warningsOf(planned).length > 0 ? await workOut(engine, record, fetched, request) : planned;

  const { local } = trip.assessment;
  await ownCheckpoint(local.store, local.checkpoint);
  if (!isAway(record) && record.result?.checkpoint === fetched.checkpoint) return trip;
  const isOnlyFiles = trip.conversations.length === 0 && record.result;
  const ids = isOnlyFiles || (await bringConversationsHome(trip.conversations, trip.sides.remote));
  reached('return', 'session home');
  const result = { ...ids, checkpoint: fetched.checkpoint, at: Date.now() };
  const saved = await recordEvent(engine.home, record, { type: 'fetched', target: targetOf(record), result });
  return { ...trip, record: { ...saved, repo: record.repo } };
}

const newEntry = ({ record, fetched, sides, assessment }: Trip): Promise<HistoryEntry> =>
  entryFor({ id: record.id, handoffAt: fetched.state.createdAt }, record.repo, sides, assessment);

async function deliver({ home }: Engine, trip: Trip, progress: Progress): Promise<ReturnResult> {
  const { record, sides, assessment, unfinished } = trip;
  const { local, stayedBehind } = assessment;
  const work = workCommit(record.id, record.result?.at ?? 0, sides, local);
  const kept = await keepTheRest(work, sides, assessment);
  if (!unfinished && !assessment.plan.apply) {
    const result = resultOf(trip);
    return {
      ...result,
      refs: kept.refs,
      warnings: [...result.warnings, ...kept.notices],
      branch: await keepOnBranch(local, work),
    };
  }

  progress('Applying the work');
  const entry = unfinished ?? (await newEntry(trip));
  const destination = { home, repo: record.repo, store: local.store, stayedBehind };
  await beginEntry(destination, entry);
  reached('return', 'entry saved');
  const { conflicts } = await applyEntry(destination, entry);
  reached('return', 'verified');
  const branch = conflicts.length > 0 ? await keepOnBranch(local, work) : null;
  await recordEvent(home, record, { type: 'applied', target: targetOf(record) });
  await shrinkStore(home, record.repo);
  const result = resultOf(asApplied(trip));
  return { ...result, refs: kept.refs, warnings: [...result.warnings, ...kept.notices], branch, conflicts };
}

const asApplied = (trip: Trip): Trip => ({
  ...trip,
  assessment: { ...trip.assessment, plan: { ...trip.assessment.plan, apply: true } },
});

/** Everything that could be fetched is in the working tree. The sandbox may still have to hear of that. */
async function nothingNew(engine: Engine, planned: Trip, request: ReturnRequest): Promise<ReturnResult> {
  const assessment = { ...planned.assessment, changes: [], notices: [], warnings: [] };
  let trip = asApplied({ ...planned, assessment, conversations: [] });
  if (!request.dryRun) {
    if (trip.fetched.needsRelease) trip = { ...trip, record: (await takeOwnership(engine, trip, request)).record };
    await recordEvent(engine.home, trip.record, { type: 'applied', target: targetOf(trip.record) });
  }
  const result = { ...resultOf(trip), conflicts: [] };
  return result.home ? { ...result, warnings: [`The work from ${result.id} is home already.`] } : result;
}

async function returnTo(
  engine: Engine,
  repo: RepoPlace,
  settled: SandboxRecord,
  request: ReturnRequest,
): Promise<ReturnResult> {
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

  const planned = await workOut(engine, record, fetched, request);
  const isFetchedAlready = !isAway(record) && record.result?.checkpoint === fetched.checkpoint;
  if (isFetchedAlready && (record.phase === 'home' || planned.sides.applied?.id === fetched.checkpoint))
    return nothingNew(engine, planned, request);
  if (dryRun) return { ...resultOf(planned), conflicts: (await newEntry(planned)).conflicts };
  if (warningsOf(planned).length > 0) await request.confirm(warningsOf(planned));
  return deliver(engine, await takeOwnership(engine, planned, request), progress);
}

/** The return. Every step can be run again, so one that is cut short is finished by the same command. */
export async function bringBack(engine: Engine, request: ReturnRequest): Promise<ReturnResult> {
  const { home } = engine;
  const found = await findRecord(engine, request);
  if (isAway(found) && !request.offline)
    void findHost(home, found.host).then((host) => engine.hosts.warmUp(host), ignore);
  const repo = await destinationOf(engine, found, request.cwd);
  return withRepoLock(home, repo.root, async () => {
    const settled = await settle(engine, (await readRecord(home, found.id)) ?? found);
    if (!settled)
      throw new LidhopError(
        'no_sandbox',
        `${found.id} never took the session over. The session and the work are here.`,
        found.phase === 'standby' ? 'Carry on here.' : 'Run `lidhop handoff` again.',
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
