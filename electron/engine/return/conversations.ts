// What a return does with each conversation.
import { AGENT_TITLES } from '../../../shared/model/agents';
import type { HomeSession, ReturnedWork } from '../../../shared/model/sandbox-record';
import type { SessionMove } from '../../agents/session-import';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { Checkpoint } from '../../checkpoint/checkpoint';
import { expireLaunches, saveLaunch } from '../../store/launches';
import { exists } from '../../system/files';
import type { Engine } from '../engine';
import { liveSessions } from '../sessions';
import { currentIdOf } from './conversation-files';
import type { HandedOffSession } from './handed-off';
import { bringSessionHome, planSession, type SessionSides } from './session';
import type { ReturnWarning } from './sides';

export interface Conversation extends SessionSides {
  owner: HandedOffSession;
  move: SessionMove;
  isOpenHere: boolean;
}

/** What the conversations are on this computer. */
export type HomeConversations = Omit<ReturnedWork, 'checkpoint' | 'at'>;

/** With `keepsLocal`, no conversation that went on here, or is open here, is replaced. */
export async function planConversations(
  all: readonly (SessionSides & { owner: HandedOffSession })[],
  keepsLocal: boolean,
): Promise<Conversation[]> {
  const open = (await liveSessions([...new Set(all.map(({ agent }) => agent))])).map(({ id }) => id);
  const conversations: Conversation[] = [];
  for (const sides of all) {
    const planned = await planSession(sides);
    const isOpenHere = open.includes(sides.place.id);
    const isInUse = planned === 'supersede' || (planned === 'replace' && isOpenHere);
    conversations.push({ ...sides, isOpenHere, move: keepsLocal && isInUse ? 'fork' : planned });
  }
  return conversations;
}

/** An agent that has the session open would neither see the new turns nor keep them. */
const mustBeEnded = ({ move, isOpenHere }: Conversation): boolean =>
  (move === 'replace' || move === 'supersede') && isOpenHere;

export function openSessionWarnings(conversations: readonly Conversation[]): ReturnWarning[] {
  return conversations.filter(mustBeEnded).map(({ agent, place }) => ({
    key: `open here ${place.id}`,
    text: `${AGENT_TITLES[agent]} has this session open here, and is ended so that the sandbox’s turns can be added.`,
  }));
}

export async function endOpenSessions(conversations: readonly Conversation[]): Promise<void> {
  for (const { agent, place } of conversations.filter(mustBeEnded)) await AGENT_DEFINITIONS[agent].end(place);
}

export async function bringConversationsHome(
  { home, clock }: Engine,
  conversations: readonly Conversation[],
  remote: Checkpoint,
): Promise<HomeConversations> {
  const arrived: (Conversation & { id: string })[] = [];
  for (const conversation of conversations) {
    const { agent, place, owner, move } = conversation;
    // The transcript that says how the session ran here is about to be replaced.
    if (place.id === owner.place.id) await saveLaunch(home, agent, place.id, owner.launch);
    const id = await bringSessionHome(conversation, move);
    if (id !== owner.place.id) await saveLaunch(home, agent, id, owner.launch);
    arrived.push({ ...conversation, id });
  }
  await expireLaunches(home, clock.now());

  const handedOff = arrived.filter(({ place, owner }) => place.id === owner.place.id);
  const owners = handedOff.map(({ owner }) => owner);
  const later = arrived.filter((conversation) => !handedOff.includes(conversation));
  const sessions = await Promise.all(
    handedOff.map(async ({ agent, place, owner, id, asideFolder }): Promise<HomeSession> => {
      const currentId = currentIdOf(remote, owners, owner);
      const current = later.find((other) => other.agent === agent && other.place.id === currentId);
      const { question, wasInterrupted, summary } = owner;
      const ids = { handedOffId: place.id, arrivedId: id, currentId: current?.id ?? id };
      const setAside = (await exists(asideFolder)) ? asideFolder : null;
      return { agent, ...ids, question, wasInterrupted, summary, setAside };
    }),
  );
  const [first] = sessions;
  return {
    sessionId: first?.arrivedId ?? null,
    laterSessionIds: later.filter(({ agent }) => agent === first?.agent).map(({ id }) => id),
    currentSessionId: first?.currentId === first?.arrivedId ? undefined : first?.currentId,
    sessions,
    otherLaterSessions: later.filter(({ agent }) => agent !== first?.agent).map(({ agent, id }) => ({ agent, id })),
  };
}
