/** About what a real path holds in flight and in its routers' queues. */
const MOST_QUEUED = 512 * 1024;

/** A link with a round trip and a bandwidth, which all its connections share. It models neither loss nor slow start. */
export class SlowLink {
  bytes = { up: 0, down: 0 };
  #freeAt = { up: 0, down: 0 };

  /** Both figures may be changed while the link is in use. */
  constructor(roundTripMs, megabitsPerSecond = 20) {
    Object.assign(this, { roundTripMs, megabitsPerSecond });
  }

  /** Carries one direction of a connection that is opening now. The TCP handshake is charged too. */
  carry(from, to, direction) {
    const openAt = performance.now() + this.roundTripMs * (direction === 'up' ? 1 : 1.5);
    const queue = [];
    let queued = 0;
    let timer;

    const deliver = () => {
      while (queue.length > 0 && queue[0].at <= performance.now()) {
        const { chunk } = queue.shift();
        if (!chunk) {
          to.end();
          return;
        }
        queued -= chunk.length;
        to.write(chunk);
      }
      if (queued < MOST_QUEUED) from.resume();
      timer = queue.length > 0 ? setTimeout(deliver, queue[0].at - performance.now()) : undefined;
    };
    const send = (chunk) => {
      const length = chunk?.length ?? 0;
      this.bytes[direction] += length;
      this.#freeAt[direction] =
        Math.max(this.#freeAt[direction], performance.now()) + length / (this.megabitsPerSecond * 125);
      queue.push({ chunk, at: Math.max(this.#freeAt[direction], openAt) + this.roundTripMs / 2 });
      queued += length;
      if (queued >= MOST_QUEUED) from.pause();
      if (!timer) deliver();
    };
    from.on('data', send).on('end', () => send(null));
  }
}
