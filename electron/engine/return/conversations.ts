import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { ReturnedWork } from '../../../shared/model/sandbox-record';
import type { SideFile } from '../../../shared/model/side-file';
import { sessionsOf, type Spec } from '../../../shared/model/spec';
import { diffTrees, subtree } from '../../../shared/model/tree';
import type { ReturnResult } from '../../../shared/view/return-views';
import type { SessionMove } from '../../agents/session-import';
import { belongsToSession, folderOfLaterSession, parseLaterSessionName } from '../../agents/later-sessions';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { laptopPlaceOf, liveSessions, resumeCommand } from '../sessions';
import { bringSessionHome, planSession, type SessionSides } from './session';
import type { ReturnWarning } from './sides';

// Every conversation of one return: the one that was handed off, and those that were begun in the sandbox, as by /clear.

const MOST_LATER_SESSIONS = 500;

export interface Conversation extends SessionSides {
  move: SessionMove;
  isOpenHere: boolean;
}

/** The ids that the conversations have on this computer. */
export type LocalSessionIds = Omit<ReturnedWork, 'checkpoint' | 'at'>;

function laterSessionIds(agent: AgentName, { manifest }: Checkpoint): string[] {
  const ids = [...new Set(Object.keys(manifest.files).flatMap((name) => parseLaterSessionName(agent, name)?.id ?? []))];
  if (ids.length <= MOST_LATER_SESSIONS) return ids;
  const hint = 'Delete some with `lidhop exec`, and bring it back again.';
  throw new LidhopError('too_large', `The sandbox has over ${MOST_LATER_SESSIONS} sessions.`, hint);
}

/** The checkpoint as if a later session were the one that was handed off. */
function asOnlySession(agent: AgentName, checkpoint: Checkpoint, id: string): Checkpoint {
  const sizes = Object.entries(checkpoint.manifest.files).flatMap(([fullName, size]): [string, number][] => {
    const later = parseLaterSessionName(agent, fullName);
    return later?.id === id ? [[later.name, size]] : [];
  });
  const manifest = { ...checkpoint.manifest, files: Object.fromEntries(sizes) };
  return { ...checkpoint, manifest, files: subtree(checkpoint.files, folderOfLaterSession(id)) };
}

export const hasNewTurns = (agent: AgentName, earlier: Checkpoint, later: Checkpoint): boolean =>
  diffTrees(earlier.files, later.files).some(({ path }) => belongsToSession(agent, path));

/** What this computer has of the sandbox's conversations, under the names that they have in a checkpoint. */
export async function localSessionFiles(spec: Spec, root: string, remote: Checkpoint): Promise<SideFile[]> {
  const filesOf = (id: string): Promise<SideFile[]> =>
    AGENT_DEFINITIONS[spec.agent].files(laptopPlaceOf(spec, root, id));
  const files = (await Promise.all(sessionsOf(spec).map(filesOf))).flat();
  for (const id of laterSessionIds(spec.agent, remote))
    for (const { name, path } of await filesOf(id)) files.push({ name: `${folderOfLaterSession(id)}/${name}`, path });
  return files;
}

/** The conversation that was handed off comes first. With `keepsOpenOnes`, none that is open here is replaced. */
export async function planConversations(first: SessionSides, keepsOpenOnes: boolean): Promise<Conversation[]> {
  const { spec, place, base, returned, local, remote } = first;
  const later = laterSessionIds(spec.agent, remote)
    .filter((id) => id !== place.id)
    .map((id): SessionSides => ({
      ...first,
      place: { ...place, id },
      base: asOnlySession(spec.agent, base, id),
      returned: returned && asOnlySession(spec.agent, returned, id),
      local: asOnlySession(spec.agent, local, id),
      remote: asOnlySession(spec.agent, remote, id),
    }));
  const open = (await liveSessions([spec.agent])).map(({ id }) => id);
  const conversations: Conversation[] = [];
  for (const sides of [first, ...later]) {
    const planned = await planSession(sides);
    const isOpenHere = open.includes(sides.place.id);
    conversations.push({
      ...sides,
      isOpenHere,
      move: planned === 'replace' && keepsOpenOnes && isOpenHere ? 'fork' : planned,
    });
  }
  return conversations;
}

/** An agent that has the session open would neither see the new turns nor keep them. */
const mustBeEnded = ({ move, isOpenHere }: Conversation): boolean => move === 'replace' && isOpenHere;

export function openSessionWarnings(conversations: readonly Conversation[]): ReturnWarning[] {
  return conversations.filter(mustBeEnded).map(({ spec, place }) => ({
    key: `open here ${place.id}`,
    text: `${AGENT_TITLES[spec.agent]} has this session open here, and is ended so that the sandbox’s turns can be added.`,
  }));
}

export async function endOpenSessions(conversations: readonly Conversation[]): Promise<void> {
  for (const { spec, place } of conversations.filter(mustBeEnded)) await AGENT_DEFINITIONS[spec.agent].end(place);
}

export async function bringConversationsHome(
  conversations: readonly Conversation[],
  remote: Checkpoint,
): Promise<LocalSessionIds> {
  const ids = new Map<string | undefined, string>();
  for (const conversation of conversations)
    ids.set(conversation.place.id, await bringSessionHome(conversation, conversation.move));
  const [sessionId = null, ...later] = ids.values();
  return { sessionId, laterSessionIds: later, currentSessionId: ids.get(remote.manifest.currentSession) };
}

export function waysToResume(
  spec: Spec,
  root: string,
  ids: LocalSessionIds | null,
): Pick<ReturnResult, 'resumeCommand' | 'localResumeCommand' | 'otherResumeCommands'> {
  const commandFor = (id: string): string => resumeCommand(spec, laptopPlaceOf(spec, root, id));
  const [handedOff = null] = sessionsOf(spec);
  const first = ids?.sessionId ?? handedOff;
  const current = ids?.currentSessionId ?? first;
  const others = [first ?? [], ids?.laterSessionIds ?? []].flat().filter((id) => id !== current);
  return {
    resumeCommand: current && commandFor(current),
    localResumeCommand: handedOff && first !== handedOff ? commandFor(handedOff) : null,
    otherResumeCommands: others.map(commandFor),
  };
}
