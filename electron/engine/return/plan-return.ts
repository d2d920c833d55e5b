import { join } from 'node:path';
import type { RepoPlace, SandboxRecord } from '../../../shared/model/sandbox-record';
import type { StepsTaken } from '../../../shared/rules/repeated-steps';
import type { Strategy } from '../../../shared/rules/return-plan';
import { isAway } from '../../../shared/rules/sandbox-record';
import type { Capture } from '../../checkpoint/capture';
import { type Checkpoint, readCheckpoint, readCheckpointAfter } from '../../checkpoint/checkpoint';
import { hasFilesOf } from '../../checkpoint/pack';
import { readHistory } from '../../store/history';
import type { HistoryEntry } from '../../store/history-format';
import { storeOf } from '../../store/repos';
import { readSentFolders } from '../../store/sent-folders';
import { readSettings } from '../../store/settings';
import { mapLimited } from '../../system/async';
import type { Engine } from '../engine';
import { assess, type Assessment } from './assess';
import {
  asOnlySession,
  conversationsIn,
  hasNewTurns,
  localSessionFiles,
  type StoredConversation,
} from './conversation-files';
import { type Conversation, openSessionWarnings, planConversations } from './conversations';
import type { FetchedWork } from './fetch';
import { type HandedOffSession, handedOffSessions } from './handed-off';
import { homeNotice } from './home-notice';
import { type SessionSides, stepsOf } from './session';
import type { ReturnSides, ReturnWarning } from './sides';
import { returnsInEffect } from './undo-plan';

export interface ReturnChoices {
  strategy: Strategy;
  picks?: ReturnSides['picks'];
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
  sessions: HandedOffSession[];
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
  const [store, settings, history, sessions] = await Promise.all([
    storeOf(home, record.repo),
    readSettings(home),
    readHistory(home, root),
    handedOffSessions(engine, record, root, fetched.state),
  ]);
  const base = await readCheckpoint(store, record.base ?? fetched.checkpoint);
  const remote = await readCheckpointAfter(store, fetched.checkpoint, base, settings.limits.files);
  // An earlier return's checkpoint is no longer on the host. If it is damaged here, the base is used in its place.
  const read = async (id: string | undefined): Promise<Checkpoint | undefined> => {
    if (id === remote.id) return remote;
    return id && (await hasFilesOf(store, id)) ? readCheckpointAfter(store, id, remote) : undefined;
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
    checkpoints: fetched.state.checkpoints,
    earlier,
    applied,
    picks: choices.picks,
    sentFolders: await readSentFolders(home, record.id),
    asideFolder: join(home, 'set-aside', `${record.id}-${remote.id.slice(0, 8)}`),
    isForeign: record.isClone ?? false,
  };

  const returned = isAway(record) ? undefined : await read(record.result?.checkpoint);
  const stored = !returned || hasNewTurns(spec.agent, returned, remote) ? conversationsIn(remote, sessions) : [];
  const sidesOf = (conversation: StoredConversation, local: Capture, outcome?: Assessment): SessionSides => {
    const { owner, place } = conversation;
    return {
      store: local.store,
      agent: owner.agent,
      place,
      permissions: owner.launch.permissions,
      base: asOnlySession(base, conversation),
      returned: returned && asOnlySession(returned, conversation),
      local: asOnlySession(local.checkpoint, conversation),
      remote: asOnlySession(remote, conversation),
      hasForeignItems,
      worktrees: outcome?.worktrees ?? [],
      notice: homeNotice(owner, outcome?.plan.apply ?? true),
      labels: { local: 'on this computer', remote: `in ${record.id}` },
      asideFolder: join(sides.asideFolder, place.id),
    };
  };
  const stepsIn = async (local: Capture): Promise<StepsTaken> => {
    const at = async (end: keyof StepsTaken): Promise<StepsTaken['local']> =>
      (await mapLimited(stored, (conversation) => stepsOf(sidesOf(conversation, local), end), 2)).flat();
    return { local: await at('local'), remote: await at('remote') };
  };
  const { strategy, commits = false, keepsLocalSession = false } = choices;
  const assessment = await assess({ ...sides, stepsIn }, await localSessionFiles(stored), strategy, commits);
  const conversations = await planConversations(
    stored.map((one) => ({ ...sidesOf(one, assessment.local, assessment), owner: one.owner })),
    keepsLocalSession,
  );
  return { record, fetched, sides, assessment, sessions, conversations, unfinished };
}

export const warningsOf = ({ fetched, assessment, conversations }: PlannedReturn): ReturnWarning[] => [
  ...fetched.warnings,
  ...assessment.warnings,
  ...openSessionWarnings(conversations),
];
