// The first run's question of who pays for the agent's tokens.
import { AGENT_TITLES, type AgentName, AGENTS, planOf } from '../../../shared/model/agents';
import { hostFacts } from '../../../shared/model/host';
import { type AuthMode, isOnPlan } from '../../../shared/model/payment';
import { editHost, type Engine, listHosts, listKeys, setKey } from '../../engine';
import { askSecret, askText, askToChoose } from '../questions';
import { signInHere } from '../sign-in';
import { progress, warn } from '../terminal';
import { sayDone, untilItWorks } from './steps';

interface Way {
  agent: AgentName;
  kind: 'plan' | 'key' | 'gateway';
}

function labelOf({ agent, kind }: Way): string {
  if (kind === 'plan') return `My ${planOf(agent).title}, signed in on the server`;
  return `An API key for ${AGENT_TITLES[agent]}${kind === 'gateway' ? ', through a gateway' : ''}`;
}

async function saveKey(engine: Engine, { agent, kind }: Way): Promise<void> {
  const baseUrl = kind === 'gateway' ? await askText('The gateway’s URL, as seen from the server', '') : undefined;
  const readKey = (): Promise<string> => askSecret(`API key for ${AGENT_TITLES[agent]}`);
  const { warning, problem } = await setKey(engine, agent, { baseUrl, headers: [], readKey, progress });
  if (warning) warn(warning);
  if (problem) warn(`The key is saved unchecked. ${problem.message}`);
  else sayDone('The key works.');
}

export async function setUpPayment(engine: Engine, hostName: string): Promise<AuthMode> {
  const [hosts, keys] = await Promise.all([listHosts(engine), listKeys(engine.home)]);
  const host = hosts.find(({ name }) => name === hostName);
  const usesPlan = host !== undefined && isOnPlan(hostFacts(host));
  if (usesPlan ? host.logins?.length : keys.some(({ status }) => status !== 'refused')) {
    sayDone(usesPlan ? `Your plan pays, signed in on ${hostName}.` : 'Your saved API key pays.');
    return usesPlan ? 'login' : 'key';
  }
  const kinds: Way['kind'][] =
    host && hostFacts(host).hasStandingMachine ? ['plan', 'key', 'gateway'] : ['key', 'gateway'];
  const ways = kinds.flatMap((kind) => AGENTS.map((agent) => ({ agent, kind })));
  return untilItWorks(async () => {
    const way = await askToChoose('Who pays for the agent’s tokens?', ways, labelOf);
    const auth = way.kind === 'plan' ? 'login' : 'key';
    await (way.kind === 'plan' ? signInHere(engine, { agent: way.agent, host: hostName }) : saveKey(engine, way));
    if (usesPlan !== isOnPlan({ auth })) await editHost(engine, hostName, { auth });
    if (way.kind === 'plan') sayDone(`${AGENT_TITLES[way.agent]} is signed in on ${hostName}.`);
    return auth;
  });
}
