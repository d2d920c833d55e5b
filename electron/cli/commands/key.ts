import { AGENT_TITLES, type AgentName, AGENTS, eitherAgent } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { KeyView } from '../../../shared/view/views';
import type { CommandDefinition } from '../command';
import { flag, repeatableFlag } from '../flags';
import { print, printTable, progress, warn } from '../terminal';

/** The error does not repeat what was typed, which may be the key. */
function parseAgent(text: string): AgentName {
  const agent = AGENTS.find((name) => name === text.toLowerCase());
  if (agent) return agent;
  const hint = 'The key itself is read from a prompt or standard input.';
  throw new LidhopError('usage', `Name the agent: ${eitherAgent()}.`, hint);
}

const set: CommandDefinition = {
  syntax: 'set <agent>',
  description: 'check and save a key, read from a prompt or standard input',
  flags: [
    flag('--base-url <url>', 'the model API, as seen from the host'),
    repeatableFlag('--header <name:value>', 'one that a gateway or a workspace needs'),
  ],
  async run(context, name: string, flags: { baseUrl?: string; header?: string[] }) {
    const { setKey } = await import('../../engine');
    const { readKey } = await import('../secret-input');
    const agent = parseAgent(name);
    const saved = await setKey(context.engine, agent, {
      baseUrl: flags.baseUrl,
      headers: flags.header,
      readKey: () => readKey(`API key for ${AGENT_TITLES[agent]}`),
      progress,
    });
    if (saved.warning) warn(saved.warning);
    if (saved.problem) warn(`The key is unchecked. ${saved.problem.message} ${saved.problem.hint}`);
    const place = saved.storage === 'file' ? 'a file' : 'the keychain';
    const outcome = saved.problem ? ', unchecked.' : '. It works.';
    context.output(saved, () => print(`Saved the ${AGENT_TITLES[agent]} key in ${place}${outcome}`));
  },
};

function showKeys(keys: KeyView[]): void {
  if (keys.length === 0)
    return print(`No keys. Save one with ${eitherAgent((agent) => `\`lidhop key set ${agent}\``)}.`);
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

const ls: CommandDefinition = {
  syntax: 'ls',
  description: 'list which keys are saved',
  async run(context) {
    const { listKeys } = await import('../../engine');
    context.output(await listKeys(context.engine.home), showKeys);
  },
};

const rm: CommandDefinition = {
  syntax: 'rm <agent>',
  description: 'delete a key',
  async run(context, name: string) {
    const { removeKey } = await import('../../engine');
    const agent = parseAgent(name);
    await removeKey(context.engine.home, agent);
    context.output({ agent, removed: true }, () => print(`Removed the ${AGENT_TITLES[agent]} key.`));
  },
};

export const key: CommandDefinition = {
  syntax: 'key',
  description: 'the API keys that sandboxes run on',
  subcommands: [set, ls, rm],
  examples: [
    'key set claude',
    'key set codex --base-url https://gateway.example.com/v1',
    'key set claude --header anthropic-workspace-id:wrkspc_01',
  ],
};
