// The hooks of the settings, of plugins, and of the skills, commands and subagents that have their own.
import { basename, dirname, join } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';
import { asRow, keysAt, listAt, type Row, textAt, textsAt } from '../../system/json-rows';
import { type CarriedHook, carryHook, hookItem, type HookOptions, hooksIn, type ListedHook } from '../hook-setup';
import { howToSend } from '../setup-secrets';
import { sideFilesAt } from '../side-folders';
import { isPluginOnly, managedSettings, type SetupSources } from './setting-layers';

/** At any other event, also one of a later release, a hook can refuse what is about to happen or send the agent back. */
const CANNOT_BLOCK =
  /^(?:Notification|Session(?:Start|End)|Setup|SubagentStart|StopFailure|PostCompact|PermissionDenied|InstructionsLoaded|(?:Cwd|File)Changed|WorktreeRemove)$/;

export const canBlock = ({ event, hook }: ListedHook): boolean => !CANNOT_BLOCK.test(event) && hook.async !== true;

/** Claude Code accepts front matter that is not quite YAML, such as a description with a colon in it. */
async function parseYaml(text: string): Promise<unknown> {
  const { parse } = await import('yaml');
  return parse(text.replace(/^(?:description|argument-hint):.*(?:\r?\n[ \t].*)*/gm, ''), { logLevel: 'error' });
}

type Origin = Omit<HookOptions, 'canBlock'>;

/** Reads the hooks of one session. */
export class HookReader {
  /** `servers` and `variables` are the names of those that the agent will have. */
  constructor(
    private readonly sources: SetupSources,
    private readonly servers: readonly string[],
    private readonly variables: readonly string[],
  ) {}

  /** Whether hooks other than the organization's run on the laptop. */
  private get runsOwnHooks(): boolean {
    const { sources } = this;
    return sources.settings.disableAllHooks !== true && managedSettings(sources).allowManagedHooksOnly !== true;
  }

  private async carry(table: unknown, origin: Origin): Promise<CarriedHook[]> {
    const { setup, settings } = this.sources;
    const { cwd, home } = setup.place;
    const ofSettings = Object.entries(asRow(settings.env) ?? {}).filter(([, value]) => String(value).startsWith('/'));
    const variables = {
      ...(Object.fromEntries(ofSettings) as Record<string, string>),
      CLAUDE_PROJECT_DIR: cwd,
      CLAUDE_CONFIG_DIR: home,
      ...origin.variables,
    };
    const carried = [];
    for (const listed of hooksIn(table)) {
      const item = hookItem(listed, origin.owner);
      const isRule = canBlock(listed);
      const server = listed.hook.type === 'mcp_tool' ? textAt(listed.hook, 'server') : undefined;
      if (server !== undefined && !this.servers.includes(server)) {
        setup.leave(item, `it calls the MCP server ${server}, which won’t be there`, { isRule });
        continue;
      }
      const hook = await carryHook(setup, listed, { ...origin, variables, canBlock: isRule });
      if (hook) carried.push(hook);
      const absent = textsAt(listed.hook, 'allowedEnvVars').filter((name) => !this.variables.includes(name));
      if (hook && absent.length > 0)
        setup.leave(item, 'its headers read variables, which stay here unless named', {
          fix: howToSend(absent),
          isRule,
        });
      if (hook && listed.event === 'PermissionRequest')
        setup.leave(item, 'it runs only when an approval is asked for, and an isolated sandbox skips approvals', {
          fix: 'As a PreToolUse hook it would see every call.',
          isRule,
        });
    }
    return carried;
  }

  /** A hook of the repo's runs from its own file. If that names a program by its laptop path, a copy that doesn't is added. */
  async ofSettings(): Promise<CarriedHook[]> {
    const { sources } = this;
    const hooks: CarriedHook[] = [];
    const runsUsersHooks = this.runsOwnHooks && !sources.flags.isMinimal && !isPluginOnly(sources, 'hooks');
    for (const { scope, settings, isInRepo } of sources.layers) {
      if (scope === 'managed' ? settings.disableAllHooks === true : !runsUsersHooks) continue;
      const carried = await this.carry(settings.hooks, { isInPlace: isInRepo });
      hooks.push(...carried.filter(({ isChanged }) => !isInRepo || isChanged));
    }
    return hooks;
  }

  async ofPlugin(table: unknown, origin: Origin): Promise<CarriedHook[]> {
    return this.runsOwnHooks ? this.carry(table, origin) : [];
  }

  /** A skill's or a subagent's definition travels as it is, so what it names has to be at the same path. */
  async ofDefinition(definition: Row, owner: string, variables: Origin['variables'] = {}): Promise<void> {
    const { setup } = this.sources;
    for (const hook of await this.ofPlugin(definition.hooks, { owner, variables, isInPlace: true }))
      if (hook.isChanged)
        setup.leave({ kind: 'hook', name: hook.name }, 'it names a program by its path on this computer', {
          fix: 'Name the program without its folder.',
          isRule: canBlock(hook),
        });
    for (const name of listAt(definition, 'mcpServers').flatMap((entry) => keysAt(entry)))
      setup.leave({ kind: 'mcp-server', name: `${name} (${owner})` }, 'it is defined inside a subagent', {
        fix: 'Add it with `claude mcp add`, and list only its name in the subagent.',
      });
  }

  /** The skills, commands and subagents in a .claude folder or a plugin. */
  async ofDefinitionsIn(folder: string, variables: Origin['variables'] = {}): Promise<void> {
    for (const kind of ['skill', 'command', 'agent']) {
      for (const { path } of await sideFilesAt(join(folder, `${kind}s`), kind)) {
        if (kind === 'skill' ? basename(path) !== 'SKILL.md' : !path.endsWith('.md')) continue;
        const text = (await readText(path).catch(logIgnored(`read ${path}`))) ?? '';
        const frontMatter = /^---\s*\n(.*?\n)---/s.exec(text)?.[1] ?? '';
        if (!/^(?:hooks|mcpServers):/m.test(frontMatter)) continue;
        const owner = `the ${kind} ${kind === 'skill' ? basename(dirname(path)) : basename(path, '.md')}`;
        const definition = asRow(await parseYaml(frontMatter).catch(logIgnored(`read ${path}`))) ?? {};
        await this.ofDefinition(definition, owner, { ...variables, CLAUDE_SKILL_DIR: dirname(path) });
      }
    }
  }
}
