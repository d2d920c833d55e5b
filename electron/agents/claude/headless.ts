import { join } from 'node:path';
import type { AgentEvent } from '../../../shared/warden-state';
import { writeJson } from '../../system/files';
import { outputOf } from '../../system/run';
import type { HeadlessAgent, Launch, Reading } from '../adapter';
import { at, listAt, numberAt, textsAt, parseRow, pick, asRow, type Row, textAt } from '../rows';
import { modeOf } from './facts';
import { claudeFormat, describeCall } from './format';
import { liveClaudes } from './live';

/** Modes that the user chose in order to hold the agent back, and which a sandbox therefore doesn't lift. */
const RESTRICTIVE_MODES = ['plan', 'dontAsk'];

/** A resumed session replays its old system prompt, which names the laptop's memory folder. */
async function freshPromptFlags({ spec, layout }: Launch, env: Record<string, string>): Promise<string[]> {
  if (layout.agentHome === spec.agentHome && layout.repo === spec.repo) return [];
  const help = await outputOf(layout.agentProgram, ['--help'], { env: { ...process.env, ...env } });
  return help?.includes('--system-prompt-snapshot') ? ['--system-prompt-snapshot', 'off'] : [];
}

function blockEvents(row: Row): AgentEvent[] {
  return listAt(row, 'message', 'content').flatMap((block): AgentEvent[] => {
    const type = at(block, 'type');
    if (type === 'tool_use') return [{ kind: 'tool', text: describeCall(block) }];
    if (type === 'text' && row.type === 'assistant') return [{ kind: 'text', text: textAt(block, 'text') ?? '' }];
    if (type !== 'tool_result') return [];
    const text =
      textAt(block, 'content') ??
      listAt(block, 'content')
        .map((part) => textAt(part, 'text') ?? '')
        .join('\n');
    return [{ kind: 'output', text }];
  });
}

function readResult(row: Row): Reading {
  const denial = listAt(row, 'permission_denials').at(-1);
  const failure = textAt(row, 'result') ?? (textsAt(row, 'errors').join(' ') || 'The run failed.');
  return {
    finished: { failure: row.is_error === true ? failure : null },
    denied: denial ? describeCall({ name: at(denial, 'tool_name'), input: at(denial, 'tool_input') }) : undefined,
  };
}

export const headlessClaude: HeadlessAgent = {
  ...claudeFormat,

  async prepare(launch) {
    const { spec, layout, cwd, modelUrl, placeholderKey, terminal } = launch;
    const mode = modeOf(spec.permissions);
    const skipsApprovals = spec.isolation !== 'none' && !RESTRICTIVE_MODES.includes(mode);
    await writeJson(join(layout.agentHome, 'settings.json'), {
      ...spec.agentSettings,
      permissions: pick(asRow(spec.permissions.rules), skipsApprovals ? ['deny'] : ['allow', 'ask', 'deny']),
      skipDangerousModePermissionPrompt: true,
      // Otherwise a session that sat stopped for a month is deleted as it starts.
      cleanupPeriodDays: 3650,
    });
    await writeJson(join(layout.agentHome, '.claude.json'), {
      hasCompletedOnboarding: true,
      projects: { [cwd]: { hasTrustDialogAccepted: true } },
      customApiKeyResponses: { approved: [placeholderKey.slice(-20)] },
    });
    const env = {
      CLAUDE_CONFIG_DIR: layout.agentHome,
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_API_KEY: placeholderKey,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_AUTOUPDATER: '1',
      ...(spec.isolation === 'none' ? {} : { IS_SANDBOX: '1' }),
    };
    const args = [
      ...(terminal ? [] : ['-p', '--output-format', 'stream-json', '--verbose']),
      '--strict-mcp-config',
      ...(spec.sessionId ? ['--resume', spec.sessionId] : []),
      ...(skipsApprovals ? ['--dangerously-skip-permissions'] : ['--permission-mode', mode]),
      ...(await freshPromptFlags(launch, env)),
      ...(terminal?.prompt ? ['--', terminal.prompt] : []),
    ];
    return { args, env };
  },

  async observe({ home }, rows) {
    const events = rows.flatMap((row): AgentEvent[] => {
      // What Claude Code itself puts in to close a turn that was cut short.
      if (textAt(row, 'message', 'model') === '<synthetic>' && row.isApiErrorMessage !== true) return [];
      const typed = row.type === 'user' && row.isMeta !== true ? textAt(row, 'message', 'content') : undefined;
      return typed && !typed.startsWith('<') ? [{ kind: 'prompt', text: typed }] : blockEvents(row);
    });
    return { events, activity: (await liveClaudes(home))[0]?.activity ?? undefined };
  },

  read(line) {
    const row = parseRow(line);
    if (!row) return { events: [{ kind: 'notice', text: line }] };
    if (row.type === 'result') return readResult(row);
    if (row.subtype === 'init') return { sessionId: textAt(row, 'session_id') };
    if (row.subtype === 'api_retry')
      return {
        events: [
          { kind: 'notice', text: `The model API failed (${numberAt(row, 'error_status') ?? 'no answer'}); retrying.` },
        ],
      };
    return { events: blockEvents(row) };
  },
};
