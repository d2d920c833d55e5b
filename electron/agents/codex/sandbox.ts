import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import type { AgentEvent } from '../../../shared/model/warden-state';
import { mapLimited } from '../../system/async';
import { lstatIfExists, relativeInside, writeJson, writePrivateFile } from '../../system/files';
import { listAt, parseRow, type Row, textAt } from '../../system/json-rows';
import type { LaunchContext, ParsedLine, SandboxAgent } from '../sandbox-agent';
import { type TerminalRecords, TranscriptObserver } from '../transcript-observer';
import { activityAfter, allRollouts, codexFormat, describeCall, isSubagent, metaOf, type Rollout } from './format';
import { approvalPolicyOf, isPlanning, sandboxModeOf } from './permissions';
import { overridesFor } from './repo-settings';

/** Codex refuses to resume a thread under any provider id but the one that it began with. */
function providerSettings({ spec, modelUrl }: LaunchContext): Row {
  const id = textAt(spec.permissions, 'provider') ?? 'openai';
  if (id === 'openai') return { openai_base_url: modelUrl };
  const provider = { name: id, base_url: modelUrl, wire_api: 'responses', env_key: 'CODEX_API_KEY' };
  return { model_provider: id, model_providers: { [id]: provider } };
}

const BYPASS = '--dangerously-bypass-approvals-and-sandbox';

function permissionFlags({ spec }: LaunchContext): string[] {
  const mode = isPlanning(spec.permissions) ? 'read-only' : sandboxModeOf(spec.permissions);
  if (spec.isolation !== 'none' && mode !== 'read-only') return [BYPASS];
  const network = `sandbox_workspace_write.network_access=${String(spec.permissions.network === true)}`;
  return ['-s', mode, '-c', `approval_policy="${approvalPolicyOf(spec.permissions)}"`, '-c', network];
}

function itemEvents(row: Row): AgentEvent[] {
  const { item } = row;
  const text = (...path: string[]): string => textAt(item, ...path) ?? '';
  switch (`${textAt(row, 'type') ?? ''} ${text('type')}`) {
    case 'item.started command_execution':
      return [{ kind: 'tool', text: text('command').replace(/^\S*sh -l?c (['"]?)(.*)\1$/s, '$2') }];
    case 'item.completed command_execution':
      return [{ kind: 'output', text: text('aggregated_output') }];
    case 'item.completed file_change':
      return [
        {
          kind: 'tool',
          text: `Edit ${listAt(item, 'changes')
            .map((change) => textAt(change, 'path'))
            .join(', ')}`,
        },
      ];
    case 'item.started mcp_tool_call':
      return [{ kind: 'tool', text: `${text('server')} ${text('tool')}` }];
    case 'item.completed web_search':
      return [{ kind: 'tool', text: `Search ${text('query')}` }];
    case 'item.completed agent_message':
      return [{ kind: 'text', text: text('text') }];
    case 'item.completed error':
      return [{ kind: 'notice', text: text('message') }];
    default:
      return [];
  }
}

function rolloutEvents({ type, payload }: Row): AgentEvent[] {
  const kind = type === 'response_item' ? (textAt(payload, 'type') ?? '') : '';
  if (kind.endsWith('_call')) return [{ kind: 'tool', text: describeCall(payload) }];
  const joined = (name: string): string =>
    listAt(payload, name)
      .map((part) => textAt(part, 'text') ?? '')
      .join('\n');
  if (kind.endsWith('_call_output'))
    return [{ kind: 'output', text: (textAt(payload, 'output') ?? joined('output')).replace(/^.*?\nOutput:\n/s, '') }];
  const role = textAt(payload, 'role');
  if (kind !== 'message' || role === 'developer' || /^(?:<|# AGENTS)/.test(joined('content'))) return [];
  return [{ kind: role === 'user' ? 'prompt' : 'text', text: joined('content') }];
}

/** The event stream shows a refused approval as an ordinary failure. Only standard error tells them apart. */
function readDiagnostic(line: string): ParsedLine {
  if (/approval request failed|rejected by user approval settings|approval is not supported/i.test(line))
    return { denied: '' };
  const isChatter = /^(?:Reading .*stdin|WARNING: (?:This thread is configured|proceeding)|- To )/.test(line);
  return { events: isChatter ? [] : [{ kind: 'notice', text: line }] };
}

/** The threads from `first` on that no other thread started. Ids begin with their time, so a fork's ancestors sort earlier. */
async function topLevelThreads(home: string, first: string): Promise<Rollout[]> {
  const rollouts = (await allRollouts(home)).filter(({ id }) => id >= first);
  const metas = await mapLimited(rollouts, metaOf);
  return rollouts.filter((_, position) => metas[position] && !isSubagent(metas[position]));
}

const terminalRecords: TerminalRecords = {
  async openSession({ home }, since) {
    const written = await mapLimited(await topLevelThreads(home, ''), async ({ id, path }) => ({
      id,
      at: (await lstatIfExists(path))?.mtimeMs ?? 0,
    }));
    return written.filter(({ at }) => at >= since).sort((a, b) => b.at - a.at)[0]?.id;
  },

  interpret: (_place, rows) =>
    Promise.resolve({ events: rows.flatMap(rolloutEvents), activity: rows.map(activityAfter).findLast(Boolean) }),
};

export const codexInSandbox: SandboxAgent = {
  // Codex runs no hook that it has not been told to trust.
  tryHooks: () => Promise.resolve({ hasHooks: false, warnings: [] }),

  async prepareLaunch(launch) {
    const { spec, sessionId, layout, cwd, placeholderKey, terminal } = launch;
    const config = {
      ...spec.agentSettings,
      ...providerSettings(launch),
      check_for_update_on_startup: false,
      projects: Object.fromEntries([layout.repo, cwd].map((folder) => [folder, { trust_level: 'trusted' }])),
    };
    await writePrivateFile(join(layout.agentHome, 'config.toml'), stringify(config));
    // The terminal UI asks for a sign-in unless it finds a key here.
    await writeJson(join(layout.agentHome, 'auth.json'), { auth_mode: 'apikey', OPENAI_API_KEY: placeholderKey });
    const { flags, overridden } = await overridesFor(launch);
    // Without -C, Codex runs in the folder that the thread recorded.
    const sharedFlags = ['-C', cwd, ...permissionFlags(launch), ...flags];
    const args = terminal
      ? ['resume', '--no-daemon', ...sharedFlags, '--', sessionId ?? '', ...(terminal.prompt ? [terminal.prompt] : [])]
      : ['exec', ...sharedFlags, ...(sessionId ? ['resume', '--json', sessionId] : ['--json']), '-'];
    // Codex sets up none of its helper programs when its own folder lies under the temp folder.
    const temp = relativeInside(tmpdir(), layout.agentHome) === null ? tmpdir() : '/var/tmp';
    const env = { CODEX_HOME: layout.agentHome, CODEX_API_KEY: placeholderKey, TMPDIR: temp };
    return { args, env, skipsApprovals: sharedFlags.includes(BYPASS), overridden };
  },

  laterSessions: async ({ home, id }) =>
    (await topLevelThreads(home, id)).map((thread) => thread.id).filter((other) => other !== id),

  observeTerminal: (place) => TranscriptObserver.start(codexFormat, terminalRecords, place),

  parseLine(line) {
    const row = parseRow(line);
    if (!row) return readDiagnostic(line);
    if (row.type === 'thread.started') return { sessionId: textAt(row, 'thread_id') };
    if (row.type === 'turn.completed') return { finished: { failure: null } };
    if (row.type === 'turn.failed')
      return { finished: { failure: textAt(row, 'error', 'message') ?? 'The turn failed.' } };
    if (row.type === 'error') return { events: [{ kind: 'notice', text: textAt(row, 'message') ?? '' }] };
    return { events: itemEvents(row) };
  },
};
