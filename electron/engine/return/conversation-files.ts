// Where a checkpoint has each conversation of a return: those that were handed off, and any begun in the sandbox.
import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { SideFile } from '../../../shared/model/side-file';
import { diffTrees, subtree } from '../../../shared/model/tree';
import { SESSION_PREFIX } from '../../agents/definition';
import { belongsToSession, folderOfLaterSession, parseLaterSessionName } from '../../agents/later-sessions';
import { folderOfOtherSession, parseOtherSessionName } from '../../agents/other-sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { SessionPlace } from '../../agents/session-place';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import type { HandedOffSession } from './handed-off';

const MOST_LATER_SESSIONS = 500;

export interface StoredConversation {
  /** The session that this is, or that this was begun from, as by /clear. */
  owner: HandedOffSession;
  place: SessionPlace;
  /** What a checkpoint puts before the usual names of its files. The first session has nothing there. */
  folder: string;
}

/** The conversation that a session had open last, if the sandbox began that one. */
export const currentIdOf = (
  { manifest }: Checkpoint,
  sessions: readonly HandedOffSession[],
  session: HandedOffSession,
): string | undefined =>
  session === sessions[0] ? manifest.currentSession : manifest.otherCurrentSessions?.[session.place.id];

/** The sessions that were handed off come first, in their order. */
export function conversationsIn(remote: Checkpoint, sessions: readonly HandedOffSession[]): StoredConversation[] {
  const [first] = sessions;
  if (!first) return [];
  const found = new Map<string, StoredConversation>();
  const add = (owner: HandedOffSession, id: string, folder: string): void => {
    const key = `${owner.agent} ${id}`;
    if (!found.has(key)) found.set(key, { owner, place: { ...owner.place, id }, folder });
  };
  const addLater = (agent: AgentName, id: string, folder: string): void => {
    const ofAgent = sessions.filter((session) => session.agent === agent);
    const owner = ofAgent.find((session) => currentIdOf(remote, sessions, session) === id) ?? ofAgent[0];
    if (owner) add(owner, id, folder);
  };
  for (const session of sessions)
    add(session, session.place.id, session === first ? '' : folderOfOtherSession(session.agent, session.place.id));
  for (const name of Object.keys(remote.manifest.files)) {
    const later = parseLaterSessionName(first.agent, name);
    const other = parseOtherSessionName(name);
    if (later) addLater(first.agent, later.id, folderOfLaterSession(later.id));
    if (other?.name.startsWith(SESSION_PREFIX))
      addLater(other.agent, other.id, folderOfOtherSession(other.agent, other.id));
  }
  if (found.size - sessions.length <= MOST_LATER_SESSIONS) return [...found.values()];
  const hint = 'Delete some with `lidhop exec`, and bring it back again.';
  throw new LidhopError('too_large', `The sandbox has over ${MOST_LATER_SESSIONS} sessions.`, hint);
}

/** The checkpoint as if this conversation were its first session. */
export function asOnlySession(checkpoint: Checkpoint, { folder }: StoredConversation): Checkpoint {
  if (folder === '') return checkpoint;
  const sizes = Object.entries(checkpoint.manifest.files).flatMap(([name, size]): [string, number][] =>
    name.startsWith(`${folder}/`) ? [[name.slice(folder.length + 1), size]] : [],
  );
  const manifest = { ...checkpoint.manifest, files: Object.fromEntries(sizes) };
  return { ...checkpoint, manifest, files: subtree(checkpoint.files, folder) };
}

export const hasNewTurns = (agent: AgentName, earlier: Checkpoint, later: Checkpoint): boolean =>
  diffTrees(earlier.files, later.files).some(({ path }) => belongsToSession(agent, path));

/** What this computer has of the conversations, under the names that they have in a checkpoint. */
export async function localSessionFiles(conversations: readonly StoredConversation[]): Promise<SideFile[]> {
  const files: SideFile[] = [];
  for (const { owner, place, folder } of conversations)
    for (const { name, path } of await AGENT_DEFINITIONS[owner.agent].files(place))
      files.push({ name: folder ? `${folder}/${name}` : name, path });
  return files;
}
