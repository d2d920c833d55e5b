import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { KeyView } from '../../../shared/view/views';
import { cleanEndpoint, cleanModelKey } from '../../engine/setup/key-input';
import { saveKey } from '../../engine/setup/key-proof';
import { listKeys, removeKey } from '../../store/keys';
import type { Context } from '../context';
import { readKey } from '../secret-input';
import { print, printTable, progress, warn } from '../terminal';

/** What was typed is not repeated: it may be the key. */
function agentNamed(text: string): AgentName {
  const agent = AGENTS.find((name) => name === text.toLowerCase());
  if (!agent)
    throw new LidhopError(
      'usage',
      'Name the agent: claude or codex.',
      'The key itself is read from a prompt or standard input.',
    );
  return agent;
}

export async function set(
  context: Context,
  name: string,
  flags: { baseUrl?: string; header?: string[] },
): Promise<void> {
  const agent = agentNamed(name);
  const endpoint = cleanEndpoint(agent, { baseUrl: flags.baseUrl, headers: flags.header });
  const key = cleanModelKey(agent, await readKey(`API key for ${AGENT_TITLES[agent]}`), endpoint);
  progress('Checking it with one small call');
  const saved = await saveKey(context.engine, agent, key);
  if (saved.warning) warn(saved.warning);
  if (saved.problem) warn(`The key is unchecked. ${saved.problem.message} ${saved.problem.hint}`);
  const [place, how] = [
    saved.storage === 'file' ? 'a file' : 'the keychain',
    saved.problem ? ', unchecked.' : '. It works.',
  ];
  context.output(saved, () => print(`Saved the ${AGENT_TITLES[agent]} key in ${place}${how}`));
}

function showKeys(keys: KeyView[]): void {
  if (keys.length === 0) return print('No keys. Save one with `lidhop key set claude` or `lidhop key set codex`.');
  const row = ({ agent, storage, baseUrl, status, headers }: KeyView): string[] => [
    agent,
    storage,
    baseUrl ?? 'the vendor’s',
    status,
    headers.join(', ') || '-',
  ];
  printTable([['AGENT', 'STORED IN', 'API', 'LAST CHECK', 'HEADERS'], ...keys.map(row)]);
  for (const { problem } of keys) if (problem) warn(`${problem.message} ${problem.hint}`, print);
}

export async function ls(context: Context): Promise<void> {
  context.output(await listKeys(context.engine.home), showKeys);
}

export async function rm(context: Context, name: string): Promise<void> {
  const agent = agentNamed(name);
  await removeKey(context.engine.home, agent);
  context.output({ agent, removed: true }, () => print(`Removed the ${AGENT_TITLES[agent]} key.`));
}
