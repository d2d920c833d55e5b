import { AGENT_TITLES, type AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { PLATFORM_AGENT, PLATFORM_TITLES } from '../../../shared/model/payment';
import { cleanEndpoint, cleanModelKey, type TypedEndpoint } from '../../models/key-input';
import { cleanPlatformKey, cleanRegion, type TypedPlatform } from '../../models/platform-input';
import type { Engine, Progress } from '../engine';
import { saveKey } from './key-proof';

export interface SetKeyRequest extends TypedEndpoint {
  /** Called only once the URL and the headers have been accepted, so that nobody pastes a key in vain. */
  readKey: () => Promise<string> | string;
  progress?: Progress;
  /** The key is a credential for this cloud platform. */
  platform?: TypedPlatform;
}

/** Takes a key as the user gives it, checks it with one call, and saves it. */
export async function setKey(engine: Engine, agent: AgentName, request: SetKeyRequest): ReturnType<typeof saveKey> {
  const { platform } = request;
  if (platform && agent !== PLATFORM_AGENT) {
    const message = `Only ${AGENT_TITLES[PLATFORM_AGENT]} runs through ${PLATFORM_TITLES[platform.name]}.`;
    throw new LidhopError('usage', message, 'Leave --provider out.');
  }
  if (platform) cleanRegion(platform);
  const endpoint = cleanEndpoint(agent, request);
  const pasted = await request.readKey();
  const key = platform
    ? { ...endpoint, ...cleanPlatformKey(platform, pasted) }
    : cleanModelKey(agent, pasted, endpoint);
  request.progress?.('Checking it with one small call');
  return saveKey(engine, agent, key);
}
