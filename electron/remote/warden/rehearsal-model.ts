import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { AgentName } from '../../../shared/model/agents';
import { clip } from '../../../shared/text/plain-text';
import { SECOND } from '../../../shared/text/quantities';
import { claudeDialect } from '../../agents/claude/rehearsal';
import { codexDialect } from '../../agents/codex/rehearsal';
import { type CommandResult, type Dialect, REHEARSAL_COMMANDS, type Reply } from '../../agents/rehearsal';
import { deferred } from '../../system/async';
import type { Clock, Timer } from '../../system/clock';
import { parseRow, textAt } from '../../system/json-rows';

const DIALECTS: Record<AgentName, Dialect> = { claude: claudeDialect, codex: codexDialect };
/** A hook that runs the tests after each command is slow, not broken. */
const COMMAND_MS = 15 * SECOND;
/** An agent that keeps asking for something else, such as a summary, has reached the model all the same. */
const MOST_REQUESTS = 12;

function send(response: ServerResponse, { whole, events }: Reply, isStream: boolean): void {
  const lines = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  response.writeHead(200, { 'content-type': isStream ? 'text/event-stream' : 'application/json' });
  response.end(isStream ? lines.join('') : JSON.stringify(whole));
}

/**
 * Stands in for the model during one rehearsal. It has the agent run harmless commands until one works. The last request
 * gets no answer, so the turn never ends and the repo's hooks for that don't run.
 */
export class RehearsalModel {
  /** The model that the agent asked for. Undefined until it has asked. */
  askedFor?: string;
  readonly results: CommandResult[] = [];
  wasCancelled = false;
  private readonly ending = deferred();
  readonly over = this.ending.promise;
  private readonly dialect: Dialect;
  private callId?: string;
  private requests = 0;
  private patience?: Timer;

  constructor(
    agent: AgentName,
    private readonly clock: Clock,
  ) {
    this.dialect = DIALECTS[agent];
  }

  end(): void {
    this.patience?.cancel();
    this.ending.resolve();
  }

  cancel(): void {
    this.wasCancelled = true;
    this.end();
  }

  answer(body: Buffer, response: ServerResponse): void {
    const { dialect, results } = this;
    const request = parseRow(body) ?? {};
    const model = clip(textAt(request, 'model') ?? '', 200);
    const isTurn = dialect.isTurn(request);
    this.askedFor = isTurn ? model : (this.askedFor ?? '');
    this.patience?.cancel();
    this.patience = this.clock.after(COMMAND_MS, () => this.end());
    if (++this.requests > MOST_REQUESTS) return this.end();
    if (!isTurn) return send(response, dialect.say(model, 'This is a rehearsal.'), request.stream === true);

    const result = this.callId === undefined ? undefined : dialect.resultOf(request, this.callId);
    if (result) results.push(result);
    const command = REHEARSAL_COMMANDS[results.length];
    if (result?.kind === 'ran' || command === undefined || !dialect.hasShell(request)) return this.end();
    this.callId = `lidhop_${randomBytes(8).toString('hex')}`;
    send(response, dialect.runCommand(model, this.callId, command), request.stream === true);
  }
}
