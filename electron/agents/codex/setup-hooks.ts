// Finds the hooks that Codex runs on the laptop, and sends those.
import { dirname, join } from 'node:path';
import { logIgnored } from '../../system/debug-log';
import { realPathOrSame, relativeInside } from '../../system/files';
import { JsonFile } from '../../system/json-edit';
import { asRow, at, type Row, textAt } from '../../system/json-rows';
import { isFence } from '../hook-file';
import { carryHook, hookItem } from '../hook-setup';
import type { SetupCollector } from '../setup-collector';
import type { CarriedHook } from './carried-setup';
import { hasFlag, type LaptopConfig, type Layer, leaveUnreadable } from './config-layers';
import { mergeTables, readToml } from './config-tables';
import { hookHash, type KeyedHook, keyedHooksIn } from './hook-trust';

const BLOCKING_EVENTS = [
  ...['PreToolUse', 'PermissionRequest', 'PostToolUse', 'UserPromptSubmit'],
  ...['PreModelRequest', 'PreCompact', 'Stop', 'SubagentStop'],
];

export interface HookSource {
  /** What its hooks' keys may begin with. */
  names: string[];
  table: unknown;
  /** The administrator's hooks need no trust. */
  isManaged?: boolean;
  /** Its hooks are a plugin's. `hasChanged` says whether its files differ from those that the user trusted. */
  plugin?: { name: string; folders: Record<string, string>; hasChanged(key: string): Promise<boolean> };
}

export async function readJsonSettings(setup: SetupCollector, path: string): Promise<Row> {
  const file = await JsonFile.open(path).catch(logIgnored(`read ${path}`));
  if (!file) leaveUnreadable(setup, path);
  return asRow(file?.value) ?? {};
}

/** In a linked worktree, Codex takes the project's hooks from the main checkout. */
async function inMainRepo({ place, request }: SetupCollector, layer: Layer): Promise<Layer> {
  const inner = layer.source === 'project' ? relativeInside(place.repo, layer.file) : null;
  if (inner === null || request.mainRepo === place.repo) return layer;
  const file = join(request.mainRepo, inner);
  return { ...layer, file, settings: (await readToml(file)) ?? {} };
}

/** Each layer may have hooks of its own, and a hooks.json beside it. */
export async function hookSourcesOf(setup: SetupCollector, layers: readonly Layer[]): Promise<HookSource[]> {
  const sources = new Map<string, HookSource>();
  for (const { file, source, settings } of await Promise.all(layers.map((layer) => inMainRepo(setup, layer)))) {
    const add = async (path: string, table: unknown): Promise<unknown> => {
      const real = path.replace(dirname(path), await realPathOrSame(dirname(path)));
      return sources.set(path, { names: [real, path], table, isManaged: source === 'managed' });
    };
    const beside = join(dirname(file), 'hooks.json');
    if (source !== 'flags' && !sources.has(beside)) await add(beside, (await readJsonSettings(setup, beside)).hooks);
    await add(file, settings.hooks);
  }
  return [...sources.values()];
}

type Trust = 'trusted' | 'changed' | 'off';

async function trustIn({ layers, flags }: LaptopConfig, source: HookSource, listed: KeyedHook): Promise<Trust> {
  if (source.isManaged) return 'trusted';
  // A project can't trust its own hooks.
  const own = layers.filter((layer) => ['user', 'flags'].includes(layer.source));
  const states = mergeTables(...own.map(({ settings }) => asRow(at(settings, 'hooks', 'state')) ?? {}));
  const key = source.names.map((name) => name + listed.position).find((each) => each in states) ?? '';
  if (at(states, key, 'enabled') === false) return 'off';
  if (hasFlag(flags, '--dangerously-bypass-hook-trust')) return 'trusted';
  const hash = textAt(states, key, 'trusted_hash');
  if (hash === undefined) return 'off';
  return hash !== hookHash(listed) || (await source.plugin?.hasChanged(key)) ? 'changed' : 'trusted';
}

export async function carryHooks(
  setup: SetupCollector,
  config: LaptopConfig,
  sources: readonly HookSource[],
): Promise<CarriedHook[]> {
  const features = asRow(config.settings.features);
  if ((features?.hooks ?? features?.codex_hooks) === false) return [];
  const carried: CarriedHook[] = [];
  for (const source of sources)
    for (const listed of keyedHooksIn(source.table)) {
      const { event, hook } = listed;
      // Codex runs no other types.
      if (isFence(hook) || !['command', 'mcp_tool'].includes(String(hook.type))) continue;
      const { folders = {}, name } = source.plugin ?? {};
      const owner = name && `the plugin ${name}`;
      const item = hookItem(listed, owner);
      const isRule = BLOCKING_EVENTS.includes(event) && hook.async !== true;
      const trust = await trustIn(config, source, listed);
      if (trust === 'changed') {
        const fix = 'Review it with /hooks in Codex.';
        setup.leave(item, 'it has changed since you trusted it', { fix, isRule });
      }
      if (trust !== 'trusted') continue;
      const server = textAt(hook, 'server');
      if (server && !setup.carried.some((each) => each.kind === 'mcp-server' && each.name === server)) {
        setup.leave(item, `it calls the MCP server ${server}, which won’t be there`, { isRule });
        continue;
      }
      const variables = { CODEX_HOME: setup.place.home, ...folders };
      const sent = await carryHook(setup, listed, { canBlock: isRule, variables, owner });
      if (sent && event === 'PermissionRequest') {
        const fix = 'As a PreToolUse hook it would see every call.';
        setup.leave(item, 'it runs only when an approval is asked for, and an isolated sandbox skips approvals', {
          fix,
          isRule,
        });
      }
      if (sent) carried.push({ name: item.name, isRule, event, matcher: sent.matcher, hook: sent.hook, folders });
    }
  return carried;
}
