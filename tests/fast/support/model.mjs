import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { connectTo } from './pipe.mjs';

/** A model API in Anthropic's format, in memory. */
export class FakeModel {
  /** Each call as it came, with the fake time. */
  calls = [];
  usage = { input_tokens: 10, output_tokens: 10 };
  /** While set, `{ status, headers, message }` is the answer to every call. */
  fault;

  constructor(clock) {
    const server = createServer(async (request, response) => {
      const body = await json(request);
      this.calls.push({ at: clock.now(), headers: request.headers, body });
      const { status = 200, headers, message = 'It failed.' } = this.fault ?? {};
      const answer = this.fault
        ? { type: 'error', error: { type: 'api_error', message } }
        : { type: 'message', model: body.model, content: [], usage: this.usage };
      response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(answer));
    });
    this.connect = () => connectTo(server);
  }
}
