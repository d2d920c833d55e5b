import type { AgentName } from '../../../shared/model/agents';
import { cleanEndpoint, cleanModelKey, type TypedEndpoint } from '../../models/key-input';
import type { Engine, Progress } from '../engine';
import { saveKey } from './key-proof';

export interface SetKeyRequest extends TypedEndpoint {
  /** Called only once the URL and the headers have been accepted, so that nobody pastes a key in vain. */
  readKey: () => Promise<string> | string;
  progress?: Progress;
}

/** Takes a key as the user gives it, checks it with one call, and saves it. */
export async function setKey(engine: Engine, agent: AgentName, request: SetKeyRequest): ReturnType<typeof saveKey> {
  const endpoint = cleanEndpoint(agent, request);
  const key = cleanModelKey(agent, await request.readKey(), endpoint);
  request.progress?.('Checking it with one small call');
  return saveKey(engine, agent, key);
}
