import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import { sessionsOf } from '../../../shared/model/spec';
import type { Strategy } from '../../../shared/rules/return-plan';
import { isAway } from '../../../shared/rules/sandbox-record';
import { type Checkpoint, readCheckpoint } from '../../checkpoint/checkpoint';
import { hasFilesOf } from '../../checkpoint/pack';
import { readHistory } from '../../store/history';
import type { HistoryEntry } from '../../store/history-format';
import { storeOf } from '../../store/repos';
import { readSettings } from '../../store/settings';
import type { Engine } from '../engine';
import { laptopPlaceOf } from '../sessions';
import { assess, type Assessment } from './assess';
import {
  type Conversation,
  hasNewTurns,
  localSessionFiles,
  openSessionWarnings,
  planConversations,
} from './conversations';
import type { FetchedWork } from './fetch';
import type { ReturnSides, ReturnWarning } from './sides';
import { returnsInEffect } from './undo-plan';

export interface ReturnChoices {
  strategy: Strategy;
  /** Moves HEAD to the agent's commits, where that is safe. */
  commits?: boolean;
  /** The user has chosen to go on here, so the sandbox's conversation never replaces this one. */
  keepsLocalSession?: boolean;
}

export type PlacedRecord = SandboxRecord & { repo: RepoPlace };

/** One return, as far as it has been worked out. */
export interface PlannedReturn {
  record: PlacedRecord;
  fetched: FetchedWork;
  sides: ReturnSides;
  assessment: Assessment;
  /** Empty once the conversations are home, and for a session that never started. */
  conversations: Conversation[];
  /** This return's own entry, if an earlier attempt was cut short. */
  unfinished?: HistoryEntry;
}

/** Compares the fetched work and conversations with the laptop's. This changes nothing. */
export async function workOutReturn(
  engine: Engine,
  record: PlacedRecord,
  fetched: FetchedWork,
  choices: ReturnChoices,
): Promise<PlannedReturn> {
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
  // An earlier return's checkpoint is no longer on the host. If it is damaged here, the base is used in its place.
  const read = async (id: string | undefined): Promise<Checkpoint | undefined> => {
    if (id === remote.id) return remote;
    return id && (await hasFilesOf(store, id)) ? readCheckpoint(store, id) : undefined;
  };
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
  const sides: ReturnSides = {
    root,
    store,
    settings,
    base,
    remote,
    earlier,
    applied,
    isForeign: record.isClone ?? false,
  };

  const returned = isAway(record) ? undefined : await read(record.result?.checkpoint);
  const [sessionId] = sessionsOf(spec);
  const place =
    sessionId && (!returned || hasNewTurns(spec.agent, returned, remote)) && laptopPlaceOf(spec, root, sessionId);
  const sessionFiles = place ? await localSessionFiles(spec, root, remote) : [];
  const assessment = await assess(sides, sessionFiles, choices.strategy, choices.commits ?? false);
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
        choices.keepsLocalSession ?? false,
      )
    : [];
  return { record, fetched, sides, assessment, conversations, unfinished };
}

export const warningsOf = ({ fetched, assessment, conversations }: PlannedReturn): ReturnWarning[] => [
  ...fetched.warnings,
  ...assessment.warnings,
  ...openSessionWarnings(conversations),
];
