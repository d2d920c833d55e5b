import type { AgentName } from '../../../shared/model/agents';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import type { SessionPlace } from '../../agents/session-place';
import type { Engine } from '../engine';

export interface LeavingSession {
  agent: AgentName;
  place: SessionPlace;
  /** The sandbox that has the session, or is about to. */
  sandbox: string;
}

/** Ends the agent on this computer because its session has moved, and waits until it has gone. */
export async function endLocalSession(_engine: Engine, { agent, place }: LeavingSession): Promise<void> {
  await AGENT_DEFINITIONS[agent].end(place);
}
