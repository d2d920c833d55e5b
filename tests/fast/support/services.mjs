import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { connectTo } from './pipe.mjs';

/** ntfy and any webhook, in memory. tests/e2e/phone has the real ntfy. */
export class FakeServices {
  /** The JSON of each message that was taken, with its request's `url` and `headers`. */
  messages = [];
  tries = 0;
  /** While set, `{ status, headers }` answers every request, or with `hangs` nothing does. */
  fault;
  #replies = [];
  #subscribers = new Set();

  constructor() {
    const server = createServer(async (request, response) => {
      const { url, headers } = request;
      const body = await text(request);
      if (body !== '') this.tries++;
      if (this.fault) return this.fault.hangs || response.writeHead(this.fault.status, this.fault.headers).end();
      if (url.includes('/json')) {
        this.#subscribers.add(response.writeHead(200));
        request.socket.once('end', () => this.#subscribers.delete(response));
        return response.write(['{"event":"open"}\n', ...this.#replies].join(''));
      }
      if (body !== '') this.messages.push({ ...JSON.parse(body), url, headers });
      response.end('{}');
    });
    this.connect = () => connectTo(server);
  }

  get subscribers() {
    return this.#subscribers.size;
  }

  reply(message) {
    this.#replies.push(`${JSON.stringify({ event: 'message', message })}\n`);
    for (const subscriber of this.#subscribers) subscriber.write(this.#replies.at(-1));
  }

  /** The latest button whose label begins like this. */
  button = (label) =>
    this.messages.flatMap(({ actions = [] }) => actions).findLast((one) => one.label.startsWith(label));
  press = (label) => this.reply(this.button(label).body);

  dropSubscribers() {
    for (const subscriber of this.#subscribers) subscriber.end();
    this.#subscribers.clear();
  }
}
