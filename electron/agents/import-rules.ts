import type { Row } from '../system/json-rows';
import type { AccountBoundRows } from './account-bound';
import type { ReturningSession } from './session-import';
import type { SessionPlace } from './session-place';
import type { TranscriptFormat } from './transcript';
import type { StepRules } from './transcript-steps';

export interface ArrivingTranscript {
  name: string;
  /** The last prompt that the user gave on the laptop. */
  lastPrompt: string | undefined;
  /** The agent still has the laptop's version in its index. */
  isIndexStale: boolean;
}

/** What one agent adds to the import of a transcript. */
export interface ImportRules extends TranscriptFormat, StepRules {
  /** Whether a row is part of the conversation, as opposed to the bookkeeping that an agent writes as it exits. */
  isConversation(row: Row): boolean;
  /** The words of a prompt that the user gave and that no hook blocked. Undefined for every other row. */
  promptIn(row: Row): string | undefined;
  /** Every such row holds one of these. */
  promptMarks: readonly string[];
  /**
   * The id for the sandbox's conversation when both ends went on. It has the length of `id`, and is the same for the same
   * checkpoint, so that a return which is run again makes no second copy.
   */
  forkId(id: string, checkpointId: string): string;
  /** Whether a file that is new to the laptop, and starts with `firstRow`, is part of this session. */
  acceptsNewFile(place: SessionPlace, name: string, firstRow: Row | undefined): Promise<boolean>;
  accountBound?: AccountBoundRows;
  /** The rows that, appended to the transcript, tell the agent that it is home, and restore its permissions and folder. */
  closingRows(session: ReturningSession, transcript: ArrivingTranscript): Promise<Row[]>;
  /** The title that the agent's list of sessions shows, if the user or the agent has given one here. */
  titleOf(session: ReturningSession, transcript: string): Promise<string | undefined>;
  setTitle(place: SessionPlace, title: string): Promise<void>;
  /**
   * Makes the agent drop what it has indexed of a transcript whose end is replaced. The session's files may go too.
   * False if the agent would not.
   */
  forget?(place: SessionPlace): Promise<boolean>;
  /** Makes a session that the handoff closed resumable again. */
  reopen(place: SessionPlace): Promise<void>;
}
