import { AGENT_TITLES, type AgentName } from '../model/agents';
import { type ErrorReport, LidhopError, reportOf } from '../model/errors';
import type { KeyView } from '../view/views';

/** Without `agent`, the error says that no agent has a key. */
export function noKey(agent?: AgentName): LidhopError {
  const message = `No API key is saved${agent ? ` for ${AGENT_TITLES[agent]}` : ''}. A sandbox runs on an API key, never on a subscription login.`;
  return new LidhopError('no_key', message, agent && `Save one with \`lidhop key set ${agent}\`.`);
}

/** Why this agent, or else any agent, has no key to run on, as far as is known without a call. */
export function keyProblem(keys: readonly KeyView[], agent?: AgentName): ErrorReport | null {
  const own = keys.filter((key) => key.agent === (agent ?? key.agent));
  if (own.some(({ status }) => status !== 'refused')) return null;
  return own[0]?.problem ?? reportOf(noKey(agent));
}
