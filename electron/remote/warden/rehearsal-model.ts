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
import { framingOf } from '../../models/framing';
import type { AnswerFormat } from '../../models/provider';
import { deferred } from '../../system/async';
import type { Clock, Timer } from '../../system/clock';
import { parseRow, textAt } from '../../system/json-rows';

/** A hook that runs the tests after each command is slow, not broken. */
const COMMAND_MS = 15 * SECOND;
/** An agent that keeps asking for something else, such as a summary, has reached the model all the same. */
const MOST_REQUESTS = 12;

/** A model call that the stand-in answers. Some APIs name the model, and ask for a stream, in the path. */
export interface InterceptedCall {
  body: Buffer;
  response: ServerResponse;
  model: string;
  /** Undefined if the body says whether to stream. */
  isStream?: boolean;
  format: AnswerFormat;
}

function send({ response, format }: InterceptedCall, { whole, events }: ModelReply, isStream: boolean): void {
  const { contentType, encode } = framingOf(format);
  response.writeHead(200, { 'content-type': isStream ? contentType : 'application/json' });
  response.end(isStream ? Buffer.concat(events.map(encode)) : JSON.stringify(whole));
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

  answer(call: InterceptedCall): void {
    const { protocol, results } = this;
    const request = parseRow(call.body) ?? {};
    const model = clip(textAt(request, 'model') ?? call.model, 200);
    const isStream = call.isStream ?? request.stream === true;
    const isTurn = protocol.isTurn(request);
    this.requestedModel = isTurn ? model : (this.requestedModel ?? '');
    this.commandTimeout?.cancel();
    this.commandTimeout = this.clock.after(COMMAND_MS, () => this.end());
    this.requests++;
    if (this.requests > MOST_REQUESTS) return this.end();
    if (!isTurn) return send(call, protocol.say(model, 'This is a rehearsal.'), isStream);

    const result = this.callId === undefined ? undefined : protocol.resultOf(request, this.callId);
    if (result) results.push(result);
    const command = REHEARSAL_COMMANDS[results.length];
    if (result?.kind === 'ran' || command === undefined || !protocol.hasShell(request)) return this.end();
    this.callId = `lidhop_${randomBytes(8).toString('hex')}`;
    send(call, protocol.runCommand(model, this.callId, command), isStream);
  }
}
