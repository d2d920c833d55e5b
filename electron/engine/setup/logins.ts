// The agents' own sign-in to the user's plan, on the user's own host. Only what the agent prints and is typed passes here.
import { type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { type Host, hostFacts, requireTakesLogins } from '../../../shared/model/host';
import { isOnPlan } from '../../../shared/model/payment';
import { agentsOf } from '../../../shared/model/spec';
import { isUp } from '../../../shared/model/warden-state';
import { listSome } from '../../../shared/text/quantities';
import { saveHostLogins } from '../../store/host-logins';
import { findHost } from '../../store/hosts';
import type { Bytes } from '../../system/run';
import type { Engine } from '../engine';

export interface SignInRequest {
  agent: AgentName;
  host: string | undefined;
  /** More arguments for the agent's own command. */
  args?: string[];
  /** Called once the host is known to be one that can be signed in to. */
  onStart?: (hostName: string) => void;
  typed: Bytes;
  /** What the agent prints. It may have any control sequence in it. */
  onText: (text: string) => void;
  signal?: AbortSignal;
}

async function noteLogins(engine: Engine, host: Host): Promise<void> {
  await saveHostLogins(engine.home, host.name, (await engine.hosts.to(host)('list', {})).logins);
}

export async function signIn(engine: Engine, request: SignInRequest): Promise<{ host: string; isDefault: boolean }> {
  const { agent, args = [], typed, onText, signal } = request;
  const host = await findHost(engine.home, request.host);
  requireTakesLogins(host);
  // Connecting may ask for a passphrase, which must not be taken for the agent's input.
  await noteLogins(engine, host);
  request.onStart?.(host.name);
  const decoder = new TextDecoder();
  const output = async (bytes: Bytes): Promise<void> => {
    for await (const chunk of bytes) onText(decoder.decode(chunk, { stream: true }));
  };
  await engine.hosts.to(host)('signIn', { agent, args }, { input: typed, output, signal });
  await noteLogins(engine, host);
  return { host: host.name, isDefault: isOnPlan(hostFacts(host)) };
}

export interface SignOutRequest {
  /** Left out, it is every agent. */
  agent?: AgentName;
  host: string | undefined;
  /** Even though a sandbox is working on that login. */
  force?: boolean;
}

/** Returns the agents that were signed in. */
export async function signOut(engine: Engine, request: SignOutRequest): Promise<{ host: string; agents: AgentName[] }> {
  const host = await findHost(engine.home, request.host);
  const call = engine.hosts.to(host);
  const wanted = request.agent ? [request.agent] : AGENTS;
  const users = (await call('list', {})).sandboxes
    .filter((state) => isOnPlan(state.spec) && isUp(state) && ['working', 'waiting'].includes(state.agentState))
    .filter(({ spec }) => agentsOf(spec).some((agent) => wanted.includes(agent)))
    .map(({ spec }) => spec.id);
  if (users.length > 0 && !request.force)
    throw new LidhopError(
      'host_in_use',
      `That login is in use by ${listSome(users)}.`,
      'Stop that first, or add --force.',
    );
  const agents: AgentName[] = [];
  for (const agent of wanted) if (await call('signOut', { agent })) agents.push(agent);
  await noteLogins(engine, host);
  return { host: host.name, agents };
}
