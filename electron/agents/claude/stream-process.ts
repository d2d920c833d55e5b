import type { SetupGap } from '../../../shared/model/agent-setup';
import { SECOND } from '../../../shared/text/quantities';
import { deferred, type Deferred } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import { listAt, parseRow, type Row, textAt } from '../../system/json-rows';
import type { AgentJob, LaunchContext, RunHost } from '../sandbox-agent';
import { sessionFormatOf } from '../transcript';
import { claudeFormat } from './format';
import { BYPASS, prepareLaunch, startingMode, workingMode } from './launch';
import { refusedFlags } from './launch-setup';
import type { ClaudeProcess, ProcessState } from './process';
import { StreamReader } from './stream-reader';

const RECORD_MS = 2 * SECOND;

function protocolFlags(launch: LaunchContext): string[] {
  const { session, help } = launch;
  return [
    ...['-p', '--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'],
    ...['--permission-prompt-tool', 'stdio'],
    // For after the plan is approved. Plan mode holds all the same here, which it would not in the terminal UI.
    ...(startingMode(launch) === 'plan' && workingMode(launch) === BYPASS
      ? ['--allow-dangerously-skip-permissions']
      : []),
    // Without this, a session that began on a subscription stops before it goes on under an API key.
    ...(session.sessionId !== null && help.includes('--allow-account-switch') ? ['--allow-account-switch'] : []),
  ];
}

const SERVER_FAULTS: Partial<Record<string, string>> = {
  failed: 'it did not start in the sandbox',
  'needs-auth': 'it asks for a login, and those never move',
};

const serverGapsIn = (init: Row): SetupGap[] =>
  listAt(init, 'mcp_servers').flatMap((server) => {
    const reason = SERVER_FAULTS[textAt(server, 'status') ?? ''];
    return reason ? [{ kind: 'mcp-server', name: textAt(server, 'name') ?? '', reason, isRule: false }] : [];
  });

/** Claude Code with stream-json on its standard input and output. */
export class StreamProcess implements ClaudeProcess {
  readonly isUi = false;
  job!: AgentJob;
  finished!: Promise<boolean>;
  /** Known once its first turn has begun. */
  sessionId?: string;
  private readonly reader: StreamReader;
  /** The id of the agent's last message. */
  private unrecordedReply?: string;
  private turnBegins?: Deferred<boolean>;

  private constructor(
    private readonly host: RunHost,
    private readonly launch: LaunchContext,
    private readonly onChange: () => Promise<void>,
  ) {
    this.reader = new StreamReader((message) => this.send(message), workingMode(launch));
  }

  static async start(this: void, host: RunHost, onChange: () => Promise<void>): Promise<StreamProcess> {
    const launch = await host.launchContext();
    const { args, env } = await prepareLaunch(launch);
    for (const name of refusedFlags(launch))
      host.onGap?.({ kind: 'flag', name, reason: 'the host’s Claude Code doesn’t list it', isRule: false });
    const started = new StreamProcess(host, launch, onChange);
    started.job = await host.startOnPipes(
      { args: [...protocolFlags(launch), ...args], env: { ...env, CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: '1' } },
      (line) => started.read(line),
    );
    started.finished = started.job.exitCode.then(() => false);
    return started;
  }

  get state(): ProcessState {
    const { state } = this.reader;
    return this.turnBegins ? { ...state, turn: 'working' } : state;
  }

  async instruct(text: string): Promise<'taken' | 'stuck'> {
    // In mid-turn Claude Code takes the text in when the step ends.
    if (this.state.turn !== 'working') this.turnBegins = deferred();
    const begins = this.turnBegins?.promise ?? true;
    await this.send({ type: 'user', message: { role: 'user', content: text } });
    return (await Promise.race([begins, this.finished])) ? 'taken' : 'stuck';
  }

  interrupt(): Promise<void> {
    return this.send({ type: 'control_request', request_id: `stop-${Date.now()}`, request: { subtype: 'interrupt' } });
  }

  private send(message: Row): Promise<void> {
    this.job.write(`${JSON.stringify(message)}\n`);
    return this.onChange();
  }

  /** Claude Code writes its transcript a moment after its output, and a checkpoint is taken as soon as it rests. */
  private async untilReplyIsRecorded(): Promise<void> {
    const { launch, sessionId: id, unrecordedReply } = this;
    this.unrecordedReply = undefined;
    if (!id || !unrecordedReply) return;
    const place = { home: launch.home, repo: launch.layout.repo, cwd: launch.cwd, id };
    await sessionFormatOf(claudeFormat)
      .waitUntilRecorded(place, unrecordedReply, RECORD_MS)
      .catch(logIgnored('wait for the transcript'));
  }

  private async read(line: string): Promise<void> {
    const { host } = this;
    const row = parseRow(line);
    if (!row) return host.onEvents([{ kind: 'notice', text: line }]);
    if (row.type === 'assistant' && row.parent_tool_use_id === null) this.unrecordedReply = textAt(row, 'uuid');
    if (row.type === 'result' || row.type === 'control_request') await this.untilReplyIsRecorded();
    const events = this.reader.read(row);
    const mode = row.type === 'system' ? textAt(row, 'permissionMode') : undefined;
    if (mode) await host.onPlanMode(mode === 'plan');
    if (row.subtype === 'init') {
      for (const gap of serverGapsIn(row)) host.onGap?.(gap);
      const earlier = this.sessionId;
      this.sessionId = textAt(row, 'session_id');
      if (earlier && this.sessionId && earlier !== this.sessionId) await host.onSession(this.sessionId);
    }
    if (row.subtype === 'init' || row.type === 'result') {
      this.turnBegins?.resolve(this.sessionId !== undefined);
      this.turnBegins = undefined;
    }
    await host.onEvents(events);
    await this.onChange();
  }
}
