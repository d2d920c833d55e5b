import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { connectionFault, faultOf, type ModelFault } from '../../models/faults';
import { framingOf } from '../../models/framing';
import type { AnswerFormat, UsageReport } from '../../models/provider';
import { UsageReader } from '../../models/usage-reader';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Row } from '../../system/json-rows';
import { endToEndHeaders } from './http';

const PASSING_ERROR =
  /overloaded|rate_limit|api_error|server_error|timeout|unavailable|throttling|internalServer|modelStreamError/i;

/** An error in a stream has a type or a code in place of a status. */
function streamFault(error: Row): ModelFault {
  const status = PASSING_ERROR.test(JSON.stringify([error.type, error.code])) ? 500 : 400;
  return { ...faultOf(status, {}, JSON.stringify({ error })), status: null };
}

/**
 * Passes a successful answer on, no faster than the agent reads it. The answer is read to its end even if the agent hangs up,
 * since that is where the usage is. Returns the fault that it ended in, if it did.
 */
export async function relayAnswer(
  format: AnswerFormat,
  answer: IncomingMessage,
  response: ServerResponse,
  hungUp: AbortSignal,
  onUsage: (report: UsageReport, isOver: boolean) => void = noop,
): Promise<ModelFault | null> {
  const isStream = answer.headers['content-type']?.includes(framingOf(format).contentType) ?? false;
  const reader = new UsageReader(format, isStream);
  response.writeHead(answer.statusCode ?? 200, endToEndHeaders(answer.headers, 'content-length'));
  try {
    for await (const chunk of answer as AsyncIterable<Buffer>) {
      reader.push(chunk);
      // The usage is charged before the agent sees the chunk, so that its next call meets a budget that is up to date.
      if (isStream) onUsage(reader.read(), false);
      if (hungUp.aborted || response.write(chunk)) continue;
      await once(response, 'drain', { signal: hungUp }).catch(logIgnored('pass the whole answer on to the agent'));
    }
  } catch (error) {
    response.destroy();
    return connectionFault(error);
  } finally {
    onUsage(reader.read(), true);
  }
  response.end();
  if (reader.error) return streamFault(reader.error);
  return isStream && !reader.hasLastEvent ? connectionFault('the answer was cut short') : null;
}
