// Which agents were signed in to a plan on each host when it was last reached. No login is ever on this computer.
import { join } from 'node:path';
import * as z from 'zod';
import { agentSchema } from '../../shared/model/agent-schemas';
import type { AgentName } from '../../shared/model/agents';
import { withLock } from '../system/lock';
import { StoredFormat } from './stored-file';

const format = new StoredFormat(
  z.object({ hosts: z.array(z.object({ name: z.string(), agents: z.array(agentSchema) })) }),
);
const fileOf = (home: string): string => join(home, 'host-logins.json');

export const readHostLogins = async (home: string): Promise<Map<string, AgentName[]>> =>
  new Map((await format.read(fileOf(home)))?.hosts.map(({ name, agents }) => [name, agents]));

export async function saveHostLogins(home: string, host: string, agents: AgentName[] = []): Promise<void> {
  if (((await readHostLogins(home)).get(host) ?? []).join() === agents.join()) return;
  await withLock(fileOf(home), 'The hosts’ logins are being noted.', async () => {
    const all = (await readHostLogins(home)).set(host, agents);
    await format.write(fileOf(home), { hosts: Array.from(all, ([name, signedIn]) => ({ name, agents: signedIn })) });
  });
}
