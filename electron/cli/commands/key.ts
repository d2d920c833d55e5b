import { AGENT_TITLES, type AgentName, AGENTS, eitherAgent, FORGE_KEY } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { ForgeTokenView, KeyView } from '../../../shared/view/views';
import type { CommandDefinition } from '../command';
import type { Context } from '../context';
import { flag, repeatableFlag } from '../flags';
import { print, printTable, progress, warn } from '../terminal';

/** The error does not repeat what was typed, which may be the key. */
function parseKeyName(text: string): AgentName | typeof FORGE_KEY {
  const known = ([...AGENTS, FORGE_KEY] as const).find((name) => name === text.toLowerCase());
  if (known) return known;
  const hint = 'The key itself is read from a prompt or standard input.';
  throw new LidhopError('usage', `Name the agent: ${eitherAgent()}. For a forge’s token, name ${FORGE_KEY}.`, hint);
}

interface SetFlags {
  baseUrl?: string;
  header?: string[];
}

function showSaved(
  context: Context,
  what: string,
  saved: (KeyView | ForgeTokenView) & { warning: string | null },
): void {
  if (saved.warning) warn(saved.warning);
  if (saved.problem) warn(`The key is unchecked. ${saved.problem.message} ${saved.problem.hint}`);
  const place = saved.storage === 'file' ? 'a file' : 'the keychain';
  const outcome = saved.problem ? ', unchecked.' : '. It works.';
  context.output(saved, () => print(`Saved the ${what} in ${place}${outcome}`));
}

async function saveForgeToken(context: Context, { baseUrl, header }: SetFlags): Promise<void> {
  if (baseUrl === undefined)
    throw new LidhopError('usage', 'A token is for one forge.', 'Name it, as in --base-url https://github.com');
  if (header) throw new LidhopError('usage', 'A forge’s token takes no header.', 'Leave --header out.');
  const { setForgeToken } = await import('../../engine');
  const { readKey } = await import('../secret-input');
  const readToken = (forge: string): Promise<string> => readKey(`Access token for ${forge}`);
  const saved = await setForgeToken(context.engine, { baseUrl, readToken, progress });
  showSaved(context, `token for ${saved.baseUrl}`, saved);
}

const set: CommandDefinition = {
  syntax: 'set <agent>',
  description: 'check and save an agent’s key, or with "git" a forge’s token, read from a prompt or standard input',
  flags: [
    flag('--base-url <url>', 'the model API or the forge, as seen from the host'),
    repeatableFlag('--header <name:value>', 'one that a gateway or a workspace needs'),
  ],
  async run(context, name: string, flags: SetFlags) {
    const agent = parseKeyName(name);
    if (agent === FORGE_KEY) return saveForgeToken(context, flags);
    const { setKey } = await import('../../engine');
    const { readKey } = await import('../secret-input');
    const saved = await setKey(context.engine, agent, {
      baseUrl: flags.baseUrl,
      headers: flags.header,
      readKey: () => readKey(`API key for ${AGENT_TITLES[agent]}`),
      progress,
    });
    showSaved(context, `${AGENT_TITLES[agent]} key`, saved);
  },
};

function showKeys(keys: (KeyView | ForgeTokenView)[]): void {
  if (keys.length === 0)
    return print(`No keys. Save one with ${eitherAgent((agent) => `\`lidhop key set ${agent}\``)}.`);
  const row = ({ agent, storage, baseUrl, status, headers }: KeyView | ForgeTokenView): string[] => [
    agent,
    storage,
    baseUrl ?? 'the vendor’s',
    status,
    headers.join(', ') || '-',
  ];
  printTable([['AGENT', 'STORED IN', 'API', 'LAST CHECK', 'HEADERS'], ...keys.map(row)]);
  for (const { problem } of keys) if (problem) warn(`${problem.message} ${problem.hint}`, print);
}

const ls: CommandDefinition = {
  syntax: 'ls',
  description: 'list which keys are saved',
  async run(context) {
    const { listForgeTokens, listKeys } = await import('../../engine');
    const { home } = context.engine;
    context.output([...(await listKeys(home)), ...(await listForgeTokens(home))], showKeys);
  },
};

const rm: CommandDefinition = {
  syntax: 'rm <agent>',
  description: 'delete a key',
  flags: [flag('--base-url <url>', 'with "git": which forge’s token, if there are several')],
  async run(context, name: string, flags: { baseUrl?: string }) {
    const { removeForgeToken, removeKey } = await import('../../engine');
    const agent = parseKeyName(name);
    if (agent === FORGE_KEY) {
      const baseUrl = await removeForgeToken(context.engine.home, flags.baseUrl);
      return context.output({ agent, baseUrl, removed: true }, () => print(`Removed the token for ${baseUrl}.`));
    }
    await removeKey(context.engine.home, agent);
    context.output({ agent, removed: true }, () => print(`Removed the ${AGENT_TITLES[agent]} key.`));
  },
};

export const key: CommandDefinition = {
  syntax: 'key',
  description: 'the API keys that sandboxes run on, and the tokens that they push with',
  subcommands: [set, ls, rm],
  examples: [
    'key set claude',
    'key set codex --base-url https://gateway.example.com/v1',
    'key set claude --header anthropic-workspace-id:wrkspc_01',
    'key set git --base-url https://github.com',
  ],
};
