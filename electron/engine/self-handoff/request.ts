import { randomUUID } from 'node:crypto';
import { LidhopError } from '../../../shared/model/errors';
import { parseTerms, type TypedTerms } from '../../../shared/model/terms';
import { isOpenToAgents, requireWithinGrant } from '../../../shared/rules/agent-grant';
import type { SessionView } from '../../../shared/view/handoff-views';
import { findRepo } from '../../checkpoint/git/queries';
import { isDenied, readGrant, saveGrant, setDenied, type StoredGrant } from '../../store/grants';
import { findHost, readHosts } from '../../store/hosts';
import type { Engine } from '../engine';
import { defaultAuth, payableAgents } from '../handoff/payment';
import { findCaller } from './caller';
import { offerGrant } from './grant';
import { startMove } from './mover';

/** Puts a question to the user, and throws unless they agree. */
type Approve = (question: string, dropsRules: boolean) => Promise<void>;

/** Lets the agents in a repo hand themselves off from now on, if the user agrees. */
export async function allowSelfHandoff(
  engine: Engine,
  { cwd, host }: { cwd: string; host?: string },
  approve: Approve,
): Promise<{ repo: string; host: string }> {
  const [agent] = await payableAgents(engine.home, await defaultAuth(engine.home, host));
  const { grant, root, question, dropsRules } = await offerGrant(engine, { cwd, agent, host, isNew: true });
  await approve(question, dropsRules);
  await saveGrant(engine.home, root, grant);
  await setDenied(engine.home, root, false);
  return { repo: root, host: grant.host };
}

/** No agent in the repo may hand itself off, or ask to, until `allowSelfHandoff`. */
export async function denySelfHandoff({ home }: Engine, cwd: string): Promise<{ repo: string }> {
  const { root } = await findRepo(cwd);
  await setDenied(home, root, true);
  return { repo: root };
}

export async function selfHandoffStatus({ home }: Engine, cwd: string): Promise<'allowed' | 'denied' | 'asks'> {
  const { root } = await findRepo(cwd);
  if (await isDenied(home, root)) return 'denied';
  return (await readGrant(home, root)) ? 'allowed' : 'asks';
}

export interface SelfHandoffRequest extends Pick<TypedTerms, 'size' | 'deadline'> {
  prompt?: string;
  host?: string;
  /** The MCP client's name and the call's metadata, from which the calling session is found. */
  client: string | undefined;
  metadata: unknown;
  signal: AbortSignal;
  /** For a repo whose handoff the user has never approved. Undefined if there is no way to ask. */
  approve: Approve | undefined;
  /** The checks have passed, and the slow part begins. */
  onMoving: () => void;
}

async function askForGrant(engine: Engine, caller: SessionView, approve: Approve | undefined): Promise<StoredGrant> {
  if (!approve) throw new LidhopError('not_approved', 'The user has never approved a handoff of this repo.');
  const { grant, root, question, dropsRules } = await offerGrant(engine, {
    cwd: caller.cwd,
    agent: caller.agent,
    session: caller.id,
  });
  await approve(question, dropsRules);
  await saveGrant(engine.home, root, grant);
  return grant;
}

async function fallbackOpenToAgents({ home }: Engine): Promise<string[]> {
  const { hosts, fallback } = await readHosts(home);
  return fallback.filter((name) => hosts.some((host) => host.name === name && isOpenToAgents(host)));
}

/** Hands off the session that made an MCP call. Resolves once the sandbox is ready; a failure leaves the caller running. */
export async function requestSelfHandoff(
  engine: Engine,
  request: SelfHandoffRequest,
): Promise<{ id: string; host: string; warnings: string[]; ticket: string }> {
  const { size, deadline } = parseTerms({ size: request.size, deadline: request.deadline });
  const caller = await findCaller(request.client, request.metadata);
  if (await isDenied(engine.home, caller.repo))
    throw new LidhopError('not_approved', 'The user has forbidden agents in this repo to hand themselves off.');
  const grant = (await readGrant(engine.home, caller.repo)) ?? (await askForGrant(engine, caller, request.approve));
  const host = await findHost(engine.home, request.host ?? grant.host);
  requireWithinGrant(grant, host, deadline);

  const order = {
    cwd: caller.cwd,
    agent: caller.agent,
    session: caller.id,
    ticket: randomUUID(),
    prompt: request.prompt,
    host: host.name,
    fallback: request.host === undefined ? await fallbackOpenToAgents(engine) : [],
    granted: grant.terms,
    movesAll: grant.movesAll ?? false,
    agreement: grant.agreement,
    size,
    deadline,
  };
  request.onMoving();
  return { ...(await startMove(order, request.signal)), ticket: order.ticket };
}
