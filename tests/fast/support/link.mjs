// The network between a laptop and a `FakeHost`. It can be cut, go silent, and delay, lose or repeat calls.
import { Readable } from 'node:stream';
import { Peer } from '../../../electron/wire/peer';
import { LidhopError } from '../../../shared/model/errors';
import { pipePair } from './pipe.mjs';

const unreachable = () => new LidhopError('host_unreachable', 'The host can’t be reached.');

/** For a call whose caller is no longer listening. */
const detachedExchange = () => ({
  input: Readable.from([]),
  write: async () => undefined,
  signal: new AbortController().signal,
});

export class FakeLink {
  /** Every call that has been sent, as `{ method, params }`. */
  calls = [];
  /** While one of these says so for a method, its calls or answers wait in the lists below until they are delivered. */
  delaysCall = () => false;
  delaysAnswer = () => false;
  delayedCalls = [];
  delayedAnswers = [];
  #state = 'up';
  #connections = new Set();

  constructor(host) {
    this.host = host;
  }

  /** Connections fail at once, as when Wi-Fi is turned off. */
  cut() {
    this.#state = 'cut';
    for (const connection of this.#connections) connection.close();
  }

  /** Bytes vanish and nothing fails, as in a tunnel. The connections that are open never recover. */
  goSilent() {
    this.#state = 'silent';
    for (const connection of this.#connections) connection.isDead = true;
  }

  restore() {
    this.#state = 'up';
  }

  /** Delivers a call once more. Its answer goes nowhere. */
  repeat({ method, params }) {
    this.host.dispatch(method, params, detachedExchange()).catch(() => undefined);
  }

  /** For `createEngine`. */
  openGate = async ({ connection: { signal } }) => {
    if (this.#state === 'cut') throw unreachable();
    if (this.#state === 'silent') return new Promise(() => undefined);
    const [laptop, nearLaptop] = pipePair();
    const [nearGate, gate] = pipePair();
    const connection = {
      isDead: false,
      close: () => {
        this.#connections.delete(connection);
        for (const pipe of [laptop, nearLaptop, nearGate, gate]) pipe.close();
      },
    };
    const forward = (from, to) => {
      from.readable.on('data', (bytes) => {
        if (!connection.isDead && !to.writable.destroyed) to.writable.write(bytes);
      });
    };
    forward(nearLaptop, nearGate);
    forward(nearGate, nearLaptop);
    this.#connections.add(connection);
    signal.addEventListener('abort', connection.close);
    new Peer(gate, { dispatch: this.#dispatch, lost: unreachable });
    return laptop;
  };

  #dispatch = async (method, params, exchange) => {
    const waitIn = (list) => new Promise((deliver) => list.push({ method, deliver }));
    this.calls.push({ method, params });
    if (this.delaysCall(method)) await waitIn(this.delayedCalls);
    try {
      // A call that was already on its way arrives even if its connection has since been closed.
      return await this.host.dispatch(method, params, exchange.signal.aborted ? detachedExchange() : exchange);
    } finally {
      if (this.delaysAnswer(method)) await waitIn(this.delayedAnswers);
    }
  };
}
