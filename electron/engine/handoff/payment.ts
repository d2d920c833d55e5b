// Who pays for a handoff's sessions. That never changes by itself: what can't be paid as the user chose is refused.
import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { hostFacts } from '../../../shared/model/host';
import { type AuthMode, type Payment, PLATFORM_TITLES, type PlatformName } from '../../../shared/model/payment';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { readHostLogins } from '../../store/host-logins';
import { findHost } from '../../store/hosts';
import { listKeys, onlyPlatformOf } from '../../store/keys';
import type { SessionToMove } from './contents';

type Session = Pick<SessionToMove, 'agent' | 'place'>;

/** The default of the host that was asked for. It also holds for one that the handoff falls back on. */
export function defaultAuth(home: string, hostName: string | undefined): Promise<AuthMode> {
  // That there is no such host is reported later.
  return findHost(home, hostName).then(
    (host) => hostFacts(host).auth,
    () => 'key',
  );
}

/** The agents that have a key or a login, with those first that can be paid for by `auth`. */
export async function payableAgents(home: string, auth: AuthMode = 'key'): Promise<AgentName[]> {
  const withKey = (await listKeys(home)).map(({ agent }) => agent);
  const signedIn = [...(await readHostLogins(home)).values()].flat();
  return [...new Set(auth === 'login' ? [...signedIn, ...withKey] : [...withKey, ...signedIn])];
}

/** A session that ran on a platform goes on there. Any other does only if that is the agent's one credential. */
async function platformFor(
  home: string,
  auth: AuthMode | undefined,
  { agent, place }: Session,
): Promise<PlatformName | undefined> {
  const ranOn = await AGENT_DEFINITIONS[agent].platformOf?.(place);
  if (auth === 'login' && ranOn)
    throw new LidhopError(
      'login_unavailable',
      `This session runs on ${PLATFORM_TITLES[ranOn]}, and goes on there, not on a plan.`,
    );
  return auth === 'login' || ranOn ? ranOn : onlyPlatformOf(home, agent);
}

/** A sandbox has one credential for each agent, so `session` must agree with the first of its agent's among `all`. */
export async function paymentFor(
  home: string,
  auth: AuthMode | undefined,
  session: Session,
  all: readonly Session[],
): Promise<Payment> {
  const name = await platformFor(home, auth, session);
  const first = all.find(({ agent }) => agent === session.agent) ?? session;
  if (auth !== 'login' && first !== session && (await platformFor(home, auth, first)) !== name) {
    const message =
      'It is billed to another account than the first session, and a sandbox has only one for each agent.';
    throw new LidhopError('no_key', message, 'Give this session a worktree of its own.');
  }
  return { auth, platform: name && { name } };
}
