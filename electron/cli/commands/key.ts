import { LidhopError } from '../../../shared/errors';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../../shared/spec';
import type { KeyView } from '../../../shared/views';
import { cleanBaseUrl, listKeys, removeKey, setKey } from '../../engine/keys';
import type { Context } from '../context';
import { readKey } from '../secret-input';
import { print, printTable, warn } from '../terminal';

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

export async function set(context: Context, name: string, { baseUrl }: { baseUrl?: string }): Promise<void> {
  const agent = agentNamed(name);
  const url = baseUrl === undefined ? null : cleanBaseUrl(baseUrl);
  const pasted = await readKey(`API key for ${AGENT_TITLES[agent]}`);
  const saved = await setKey(context.engine.home, agent, pasted, url);
  if (saved.warning) warn(saved.warning);
  context.output(saved, () =>
    print(`Saved the ${AGENT_TITLES[agent]} key in ${saved.storage === 'file' ? 'a file' : 'the keychain'}.`),
  );
}

export async function ls(context: Context): Promise<void> {
  const row = ({ agent, storage, baseUrl }: KeyView): string[] => [agent, storage, baseUrl ?? 'the vendor’s'];
  context.output(await listKeys(context.engine.home), (keys) =>
    keys.length > 0
      ? printTable([['AGENT', 'STORED IN', 'API'], ...keys.map(row)])
      : print('No keys. Save one with `lidhop key set claude` or `lidhop key set codex`.'),
  );
}

export async function rm(context: Context, name: string): Promise<void> {
  const agent = agentNamed(name);
  await removeKey(context.engine.home, agent);
  context.output({ agent, removed: true }, () => print(`Removed the ${AGENT_TITLES[agent]} key.`));
}
