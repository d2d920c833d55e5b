import type { AgentName } from '../../../shared/model/agents';
import type { ModelKey } from '../../../shared/model/credential';
import { hasCode, LidhopError, messageOf, reportOf } from '../../../shared/model/errors';
import { hostFacts } from '../../../shared/model/host';
import type { KeyProof } from '../../../shared/protocol/calls';
import type { KeyView } from '../../../shared/view/views';
import type { HostCaller } from '../../hosts';
import { hasOwnBaseUrl } from '../../models/credential';

import { providerFor } from '../../models/registry';
import { findHost } from '../../store/hosts';
import { type KeyCheck, saveKeyCheck } from '../../store/key-checks';
import { storeKey } from '../../store/keys';
import { logIgnored } from '../../system/debug-log';
import type { Engine } from '../engine';

// Only a real call shows that a key has credit, and may use the model.

const isAboutKey = (error: unknown): boolean => hasCode(error, 'key_rejected', 'no_credit');
const isRefusal = (error: unknown): boolean =>
  isAboutKey(error) || hasCode(error, 'model_refused', 'model_unreachable');

/**
 * The model that the agent will probably ask for. An alias such as "opus" means nothing to the API, so the default is
 * used.
 */
export function likelyModel(agent: AgentName, named: string | null = null): string {
  return named !== null && /\d/.test(named.replace(/\[.*\]$/, ''))
    ? named.replace(/\[.*\]$/, '')
    : providerFor({ agent }).defaultModel;
}

export interface KeyTrial {
  agent: AgentName;
  key: ModelKey;
  model: string;
  /** False for the model that a rehearsal asked for. */
  isGuess: boolean;
  /** The sandbox whose VM makes the call, on a cloud. */
  id?: string;
}

/** Tries a saved key from a host, and records what that showed. */
export async function proveSavedKey({ home }: Engine, call: HostCaller, trial: KeyTrial): Promise<KeyProof> {
  // The rehearsal tries a login.
  if (trial.key.isLogin) return { unprovenBecause: null, isUnreachable: false };
  const name = trial.key.platform?.name ?? trial.agent;
  try {
    const proof = await call('proveKey', trial);
    if (proof.unprovenBecause === null) await saveKeyCheck(home, name, { status: 'working', problem: null });
    return proof;
  } catch (error) {
    if (isAboutKey(error)) await saveKeyCheck(home, name, { status: 'refused', problem: reportOf(error) });
    throw error;
  }
}

/** An API that answers with an error is waited for. One that the host can't reach at all may have the wrong address. */
export function requireReachable({ unprovenBecause, isUnreachable }: KeyProof): void {
  if (isUnreachable) throw new LidhopError('model_unreachable', unprovenBecause ?? '');
}

/**
 * Tries a key from the default host, where its calls will come from, or else from here. Returns why it is still
 * unproven, if it is.
 */
async function tryNewKey(engine: Engine, agent: AgentName, key: ModelKey): Promise<string | null> {
  const host = await findHost(engine.home, undefined).catch((error: unknown) => {
    if (!hasCode(error, 'no_host')) logIgnored('find the default host to try a key from')(error);
  });
  const model = likelyModel(agent);
  if (host && hostFacts(host).hasStandingMachine) {
    try {
      return (await engine.hosts.to(host)('proveKey', { agent, key, model, isGuess: true })).unprovenBecause;
    } catch (error) {
      if (isRefusal(error)) throw error;
      if (hasOwnBaseUrl(key)) return messageOf(error);
    }
  }
  // This loads Node's HTTP clients, which most commands don't need.
  const { proveKey } = await import('../../models/key-probe');
  return proveKey(agent, key, model, true).then(
    ({ unprovenBecause }) => unprovenBecause,
    // A gateway's address may lead somewhere else from the host.
    (error: Error) => (!hasOwnBaseUrl(key) || isAboutKey(error) ? Promise.reject(error) : messageOf(error)),
  );
}

/** A key that is refused is not saved. One that can't be tried just now is, as unchecked. */
export async function saveKey(
  engine: Engine,
  agent: AgentName,
  key: ModelKey,
): Promise<KeyView & { warning: string | null }> {
  const unproven = await tryNewKey(engine, agent, key).catch((error: unknown) => {
    const { code, message, hint } = reportOf(error);
    throw new LidhopError(code, `${message} Nothing was saved.`, hint);
  });
  const hint = 'It is tried again before each handoff, and by `lidhop doctor`.';
  const check: KeyCheck =
    unproven === null
      ? { status: 'working', problem: null }
      : { status: 'unchecked', problem: { code: 'model_unreachable', message: unproven, hint } };
  return storeKey(engine.home, agent, key, check);
}
