import type { AgentName } from '../../shared/model/agents';
import type { ModelKey } from '../../shared/model/credential';
import type { KeyProof } from '../../shared/protocol/calls';
import { SECOND } from '../../shared/text/quantities';
import { connectionFault, describePassingFault, errorOfFault, faultOf, type ModelFault } from './faults';
import type { ModelProvider } from './provider';
import { providerFor } from './registry';
import { readErrorBody, requestModel } from './request';

const FREE_CALL_MS = 8 * SECOND;
const REAL_CALL_MS = 20 * SECOND;
/** A gateway that objects to these is objecting to the test call's shape, which says nothing of the agent's calls. */
const ABOUT_THE_TEST_CALL = /max_(?:output_)?tokens|\bstream|instructions|thinking/i;

/** Null if the call succeeded. */
async function tryCall(
  provider: ModelProvider,
  key: ModelKey,
  { path, body }: { path: string; body: object },
  silenceMs: number,
): Promise<ModelFault | null> {
  const request = { method: 'POST', path, headers: { 'content-type': 'application/json' }, silenceMs };
  try {
    const answer = await requestModel(provider, key, { ...request, body: JSON.stringify(body) });
    const status = answer.statusCode ?? 502;
    const text = await readErrorBody(answer, key);
    if (status >= 300) return faultOf(status, answer.headers, text);
    const isPage = answer.headers['content-type']?.includes('html');
    return isPage ? { kind: 'not_found', status, detail: 'it answered with a web page', retryAfterMs: null } : null;
  } catch (error) {
    return connectionFault(error);
  }
}

/** Fails if the API can't be reached or rejects the key. The call costs nothing, and so says nothing of credit. */
export async function requireKeyKnown(agent: AgentName, key: ModelKey): Promise<void> {
  const provider = providerFor({ agent, platform: key.platform });
  const fault = await tryCall(provider, key, { path: provider.routes.freePath, body: {} }, FREE_CALL_MS);
  // Gateways differ in what else they answer on this path.
  if (fault?.kind === 'key_rejected' || fault?.status === null) throw errorOfFault(fault, agent, key);
}

/**
 * Makes the smallest real call, and fails with whatever would fail every call. `isGuess`: the agent may never ask for
 * this model, so a refusal of the model alone says nothing.
 */
export async function proveKey(agent: AgentName, key: ModelKey, model: string, isGuess: boolean): Promise<KeyProof> {
  const provider = providerFor({ agent, platform: key.platform });
  const fault = await tryCall(provider, key, provider.routes.smallestCall(model), REAL_CALL_MS);
  if (!fault) return { unprovenBecause: null, isUnreachable: false };
  const error = errorOfFault(fault, agent, key);
  if (fault.status === null) return { unprovenBecause: error.message, isUnreachable: true };
  if (fault.kind === 'passing') return { unprovenBecause: describePassingFault(fault), isUnreachable: false };
  const isAboutKey = fault.kind === 'key_rejected' || fault.kind === 'no_credit';
  const isAboutGuess = isGuess && /\bmodels?\b/i.test(fault.detail);
  if (isAboutKey || !(isAboutGuess || ABOUT_THE_TEST_CALL.test(fault.detail))) throw error;
  return { unprovenBecause: error.message, isUnreachable: false };
}
