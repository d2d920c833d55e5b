import { deferred, type Deferred } from '../../system/async';
import { parseRow, type Row, textAt } from '../../system/json-rows';
import type { AgentJob, LaunchContext, RunHost } from '../sandbox-agent';
import { BYPASS, prepareLaunch, startingMode, workingMode } from './launch';
import type { ClaudeProcess, ProcessState } from './process';
import { StreamReader } from './stream-reader';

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

/** Claude Code with stream-json on its standard input and output. */
export class StreamProcess implements ClaudeProcess {
  readonly isUi = false;
  job!: AgentJob;
  finished!: Promise<boolean>;
  /** Known once its first turn has begun. */
  sessionId?: string;
  private readonly reader: StreamReader;
  private turnBegins?: Deferred<boolean>;

  private constructor(
    private readonly host: RunHost,
    launch: LaunchContext,
    private readonly onChange: () => Promise<void>,
  ) {
    this.reader = new StreamReader((message) => this.send(message), workingMode(launch));
  }

  static async start(host: RunHost, onChange: () => Promise<void>): Promise<StreamProcess> {
    const launch = await host.launchContext();
    const { args, env } = await prepareLaunch(launch);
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

  async instruct(text: string): Promise<boolean> {
    // In mid-turn Claude Code takes the text in when the step ends.
    if (this.state.turn !== 'working') this.turnBegins = deferred();
    const begins = this.turnBegins?.promise ?? true;
    await this.send({ type: 'user', message: { role: 'user', content: text } });
    return Promise.race([begins, this.finished]);
  }

  interrupt(): Promise<void> {
    return this.send({ type: 'control_request', request_id: `stop-${Date.now()}`, request: { subtype: 'interrupt' } });
  }

  private send(message: Row): Promise<void> {
    this.job.write(`${JSON.stringify(message)}\n`);
    return this.onChange();
  }

  private async read(line: string): Promise<void> {
    const { host } = this;
    const row = parseRow(line);
    if (!row) return host.onEvents([{ kind: 'notice', text: line }]);
    const events = this.reader.read(row);
    const mode = row.type === 'system' ? textAt(row, 'permissionMode') : undefined;
    if (mode) await host.onPlanMode(mode === 'plan');
    if (row.subtype === 'init') {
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
