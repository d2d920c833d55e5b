import type { Option } from 'commander';
import { AGENT_TITLES, type AgentName, AGENTS, eitherAgent, FORGE_KEY } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import type { PlatformName } from '../../../shared/model/payment';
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
  provider?: string;
  region?: string;
  project?: string;
}

const providerFlag = (): Option =>
  flag('--provider <name>', 'bedrock or vertex, for Claude Code through your cloud account');

async function parsePlatform(provider: string | undefined): Promise<PlatformName | undefined> {
  const { PLATFORMS } = await import('../../../shared/model/payment');
  const { parseChoice } = await import('../../../shared/model/terms');
  return provider === undefined ? undefined : parseChoice(PLATFORMS, 'provider', provider);
}

/** A prompt takes only one line, and a platform's credential is usually a file. */
async function readCredential(name: PlatformName): Promise<string> {
  const { readKey } = await import('../secret-input');
  if (name === 'bedrock' || !process.stdin.isTTY) return readKey('Bedrock API key');
  throw new LidhopError(
    'usage',
    'The credential is a JSON file.',
    'Give it on standard input: lidhop key set claude --provider vertex < FILE',
  );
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
    providerFlag(),
    flag(
      '--region <name>',
      'the provider’s region (default: your AWS_REGION or CLOUD_ML_REGION, and else global on Vertex)',
    ),
    flag('--project <id>', 'the Google Cloud project (default: your ANTHROPIC_VERTEX_PROJECT_ID, or the credential’s)'),
  ],
  async run(context, name: string, flags: SetFlags) {
    const agent = parseKeyName(name);
    if (agent === FORGE_KEY) return saveForgeToken(context, flags);
    const { setKey } = await import('../../engine');
    const { readKey } = await import('../secret-input');
    const platform = await parsePlatform(flags.provider);
    if (!platform && (flags.region ?? flags.project) !== undefined)
      throw new LidhopError(
        'usage',
        'Only a cloud account has a region or a project.',
        'Add --provider bedrock or vertex.',
      );
    const { env } = process;
    const region = flags.region ?? (platform === 'bedrock' ? env.AWS_REGION : env.CLOUD_ML_REGION);
    const saved = await setKey(context.engine, agent, {
      platform: platform && { name: platform, region, project: flags.project ?? env.ANTHROPIC_VERTEX_PROJECT_ID },
      baseUrl: flags.baseUrl,
      headers: flags.header,
      readKey: () => (platform ? readCredential(platform) : readKey(`API key for ${AGENT_TITLES[agent]}`)),
      progress,
    });
    showSaved(context, platform ? `${platform} credential` : `${AGENT_TITLES[agent]} key`, saved);
  },
};

function showKeys(keys: (KeyView | ForgeTokenView)[]): void {
  if (keys.length === 0)
    return print(`No keys. Save one with ${eitherAgent((agent) => `\`lidhop key set ${agent}\``)}.`);
  const row = ({ agent, platform, storage, baseUrl, status, headers }: KeyView | ForgeTokenView): string[] => [
    agent,
    storage,
    [platform?.name, platform?.region, baseUrl].filter(Boolean).join(' ') || 'the vendor’s',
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
  flags: [flag('--base-url <url>', 'with "git": which forge’s token, if there are several'), providerFlag()],
  async run(context, name: string, flags: { baseUrl?: string; provider?: string }) {
    const { onlyPlatformOf, removeForgeToken, removeKey } = await import('../../engine');
    const agent = parseKeyName(name);
    if (agent === FORGE_KEY) {
      const baseUrl = await removeForgeToken(context.engine.home, flags.baseUrl);
      return context.output({ agent, baseUrl, removed: true }, () => print(`Removed the token for ${baseUrl}.`));
    }
    const platform = (await parsePlatform(flags.provider)) ?? (await onlyPlatformOf(context.engine.home, agent));
    await removeKey(context.engine.home, agent, platform);
    context.output({ agent, removed: true }, () => print(`Removed the ${platform ?? AGENT_TITLES[agent]} key.`));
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
    'key set claude --provider bedrock --region us-east-1',
    'key set git --base-url https://github.com',
  ],
};
