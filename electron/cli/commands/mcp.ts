import { AGENT_TITLES } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { offerGrant } from '../../engine/self-handoff/grant';
import { runMover } from '../../engine/self-handoff/mover';
import { registerMcp } from '../../engine/setup/mcp-entries';
import { saveGrant } from '../../store/grants';
import { listKeys } from '../../store/keys';
import type { Context } from '../context';
import { requireYes } from '../questions';
import { print, tell, warn } from '../terminal';

export async function install(context: Context): Promise<void> {
  const agents = await registerMcp(context.engine);
  const troubles = agents.flatMap(({ agent, reason }) => (reason ? `${AGENT_TITLES[agent]}: ${reason}` : []));
  if (troubles.length === agents.length)
    throw new LidhopError('install_failed', troubles.join(' '), 'Put that right, and run the command again.');
  for (const trouble of troubles) warn(trouble);
  context.output({ agents }, () => {
    for (const { agent, registered } of agents)
      if (registered) print(`${AGENT_TITLES[agent]} has Lidhop’s tools from its next start.`);
  });
}

export async function allow(context: Context, flags: { host?: string; yes?: boolean }): Promise<void> {
  const { engine, cwd } = context;
  const agent = (await listKeys(engine.home))[0]?.agent;
  const { grant, root, question } = await offerGrant(engine, { cwd, agent, host: flags.host, isNew: true });
  tell(question);
  await requireYes('Allow it?', flags.yes);
  await saveGrant(engine.home, root, grant);
  context.output({ repo: root, host: grant.host }, () => print(`Agents in ${root} may hand off to ${grant.host}.`));
}

export const move = ({ engine }: Context): Promise<void> => runMover(engine);
