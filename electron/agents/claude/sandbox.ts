import { join } from 'node:path';
import type { AgentEvent } from '../../../shared/model/warden-state';
import { lstatIfExists, writeJson } from '../../system/files';
import { asRow, at, listAt, numberAt, parseRow, pick, type Row, textAt, textsAt } from '../../system/json-rows';
import { startTimeOf } from '../../system/processes';
import type { LaunchContext, ParsedLine, SandboxAgent } from '../sandbox-agent';
import { type TerminalRecords, TranscriptObserver } from '../transcript-observer';
import { modeOf } from './facts';
import { claudeFormat, describeCall, transcripts } from './format';
import { tryClaudeHooks } from './hook-check';
import { launchLimitsOf, limitFlags } from './launch-limits';
import { liveClaudes } from './live';
import { commandResultOf, resultText } from './rehearsal';
import { overridesFor } from './repo-settings';

/** Modes that the user chose in order to hold the agent back, and which a sandbox therefore doesn't lift. */
const RESTRICTIVE_MODES = ['plan', 'dontAsk'];

/** The flags that only some releases have. */
function optionalFlags({ spec, sessionId, layout, help, terminal }: LaunchContext): string[] {
  const hasMoved = layout.agentHome !== spec.agentHome || layout.repo !== spec.repo;
  const flags: string[] = [];
  // A resumed session replays its old system prompt, which names the laptop's memory folder.
  if (hasMoved && help.includes('--system-prompt-snapshot')) flags.push('--system-prompt-snapshot', 'off');
  // Without this, a session that began on a subscription stops before it goes on under an API key.
  if (!terminal && sessionId !== null && help.includes('--allow-account-switch')) flags.push('--allow-account-switch');
  return flags;
}

function blockEvents(row: Row): AgentEvent[] {
  return listAt(row, 'message', 'content').flatMap((block): AgentEvent[] => {
    const type = at(block, 'type');
    if (type === 'tool_use') return [{ kind: 'tool', text: describeCall(block) }];
    if (type === 'text' && row.type === 'assistant') return [{ kind: 'text', text: textAt(block, 'text') ?? '' }];
    return type === 'tool_result' ? [{ kind: 'output', text: resultText(block) }] : [];
  });
}

function readResult(row: Row): ParsedLine {
  const denial = listAt(row, 'permission_denials').at(-1);
  const failure = textAt(row, 'result') ?? (textsAt(row, 'errors').join(' ') || 'The run failed.');
  return {
    finished: { failure: row.is_error === true ? failure : null },
    denied: denial ? describeCall({ name: at(denial, 'tool_name'), input: at(denial, 'tool_input') }) : undefined,
  };
}

const terminalRecords: TerminalRecords = {
  // The process that started first is the UI. Any other was started by one of the UI's commands.
  openSession: async ({ home }) =>
    (await liveClaudes(home)).sort((a, b) => startTimeOf(a.process) - startTimeOf(b.process))[0]?.id,

  async interpret({ home }, rows) {
    const events = rows.flatMap((row): AgentEvent[] => {
      // Claude Code itself adds a synthetic message to close a turn that was cut short.
      if (textAt(row, 'message', 'model') === '<synthetic>' && row.isApiErrorMessage !== true) return [];
      const typed = row.type === 'user' && row.isMeta !== true ? textAt(row, 'message', 'content') : undefined;
      return typed && !typed.startsWith('<') ? [{ kind: 'prompt', text: typed }] : blockEvents(row);
    });
    return { events, activity: (await liveClaudes(home))[0]?.activity ?? undefined };
  },
};

export const claudeInSandbox: SandboxAgent = {
  tryHooks: tryClaudeHooks,

  async prepareLaunch(launch) {
    const { spec, sessionId, layout, cwd, modelUrl, placeholderKey, terminal } = launch;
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
      // Keeps any settings file from choosing another API or key.
      CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: '1',
      // Otherwise Claude Code ends its background subagents ten minutes after its own last turn.
      CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS: '0',
      CLAUDE_CODE_RETRY_WATCHDOG: '1',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_AUTOUPDATER: '1',
      ...(spec.isolation === 'none' ? {} : { IS_SANDBOX: '1' }),
    };
    const overrides = await overridesFor(launch, env);
    const overridesFile = join(layout.agentHome, 'lidhop-settings.json');
    await writeJson(overridesFile, overrides.settings);
    const limits = launchLimitsOf(spec.permissions);
    const isWorktree = (await lstatIfExists(join(layout.repo, '.git')))?.isFile();
    const args = [
      ...(terminal ? [] : ['-p', '--output-format', 'stream-json', '--verbose']),
      ...['--strict-mcp-config', '--settings', overridesFile],
      ...(sessionId ? ['--resume', sessionId] : []),
      ...(skipsApprovals ? ['--dangerously-skip-permissions'] : ['--permission-mode', mode]),
      // A worktree's main checkout is not here to go back to.
      ...limitFlags(isWorktree ? { ...limits, deny: [...limits.deny, 'ExitWorktree'] } : limits),
      ...optionalFlags(launch),
      ...(terminal?.prompt ? ['--', terminal.prompt] : []),
    ];
    return { args, env: { ...overrides.env, ...env }, skipsApprovals, overridden: overrides.overridden };
  },

  laterSessions: async ({ home, id }) =>
    [...new Set((await transcripts(home)).map((transcript) => transcript.id))].filter((other) => other !== id).sort(),

  observeTerminal: (place) => TranscriptObserver.start(claudeFormat, terminalRecords, place),

  parseLine(line) {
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
    if (row.subtype === 'informational' && row.level === 'warning')
      return { events: [{ kind: 'notice', text: textAt(row, 'content') ?? '' }] };
    const result = listAt(row, 'message', 'content').findLast((block) => at(block, 'type') === 'tool_result');
    return { events: blockEvents(row), result: result === undefined ? undefined : commandResultOf(result) };
  },
};
