import { AGENT_TITLES, type AgentName } from '../model/agents';
import { type ErrorReport, LidhopError, reportOf } from '../model/errors';
import { hostFacts } from '../model/host';
import { isOnPlan, type Payment } from '../model/payment';
import type { HostView, KeyView } from '../view/views';

/** Without `agent`, the error says that no agent has a key. */
export function noKey(agent?: AgentName): LidhopError {
  const message = `No API key is saved${agent ? ` for ${AGENT_TITLES[agent]}` : ''}. A subscription login on this computer is never copied.`;
  const hint = `Save one with \`lidhop key set ${agent}\`. Or use your plan: \`lidhop login ${agent}\` signs in on your server.`;
  return new LidhopError('no_key', message, agent && hint);
}

export const hasWayToPay = ({ keys, hosts }: { keys: readonly KeyView[]; hosts: readonly HostView[] }): boolean =>
  keys.length > 0 || hosts.some((host) => isOnPlan(hostFacts(host)) && host.logins?.length);

/** Why this agent, or else any agent, has no key to run on, as far as is known without a call. */
export function keyProblem(
  keys: readonly KeyView[],
  terms: Payment | undefined,
  agent?: AgentName,
): ErrorReport | null {
  if (terms && isOnPlan(terms)) return null;
  const own = keys.filter((key) => key.agent === (agent ?? key.agent));
  if (own.some(({ status }) => status !== 'refused')) return null;
  return own[0]?.problem ?? reportOf(noKey(agent));
}
