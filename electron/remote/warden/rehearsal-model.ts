import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { clip } from '../../../shared/text/plain-text';
import { SECOND } from '../../../shared/text/quantities';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import {
  type CommandResult,
  type ModelReply,
  REHEARSAL_COMMANDS,
  rehearsalFault,
  type RehearsalProtocol,
} from '../../agents/rehearsal';
import { deferred } from '../../system/async';
import type { Clock, Timer } from '../../system/clock';
import { parseRow, textAt } from '../../system/json-rows';

/** A hook that runs the tests after each command is slow, not broken. */
const COMMAND_MS = 15 * SECOND;
/** An agent that keeps asking for something else, such as a summary, has reached the model all the same. */
const MOST_REQUESTS = 12;

function send(response: ServerResponse, { whole, events }: ModelReply, isStream: boolean): void {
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
  requestedModel?: string;
  readonly results: CommandResult[] = [];
  wasCancelled = false;
  private readonly ending = deferred();
  readonly ended = this.ending.promise;
  private readonly protocol: RehearsalProtocol;
  private callId?: string;
  private requests = 0;
  private commandTimeout?: Timer;

  constructor(
    agent: AgentName,
    private readonly clock: Clock,
  ) {
    this.protocol = AGENT_DEFINITIONS[agent].rehearsal;
  }

  end(): void {
    this.commandTimeout?.cancel();
    this.ending.resolve();
  }

  cancel(): void {
    this.wasCancelled = true;
    this.end();
  }

  /** Why the agent can't work in the sandbox, going by what became of its commands. Undefined if it can. */
  fault(skipsApprovals: boolean): LidhopError | undefined {
    return rehearsalFault(this.results, skipsApprovals, this.protocol.approvalHint);
  }

  answer(body: Buffer, response: ServerResponse): void {
    const { protocol, results } = this;
    const request = parseRow(body) ?? {};
    const model = clip(textAt(request, 'model') ?? '', 200);
    const isTurn = protocol.isTurn(request);
    this.requestedModel = isTurn ? model : (this.requestedModel ?? '');
    this.commandTimeout?.cancel();
    this.commandTimeout = this.clock.after(COMMAND_MS, () => this.end());
    this.requests++;
    if (this.requests > MOST_REQUESTS) return this.end();
    if (!isTurn) return send(response, protocol.say(model, 'This is a rehearsal.'), request.stream === true);

    const result = this.callId === undefined ? undefined : protocol.resultOf(request, this.callId);
    if (result) results.push(result);
    const command = REHEARSAL_COMMANDS[results.length];
    if (result?.kind === 'ran' || command === undefined || !protocol.hasShell(request)) return this.end();
    this.callId = `lidhop_${randomBytes(8).toString('hex')}`;
    send(response, protocol.runCommand(model, this.callId, command), request.stream === true);
  }
}
