// Fake time for several machines at once. Files and child processes stay real, and take no fake time.
import { setImmediate as nextTurn, setTimeout as realSleep } from 'node:timers/promises';
import { createClock } from '@sinonjs/fake-timers';

const START = Date.parse('2030-01-07T12:00:00Z');
const REAL_WORK = /^(FSReq|CloseReq|ProcessWrap)/;
/** Streams in memory pass a message on within this many turns of the event loop. */
const QUIET_TURNS = 3;
/** Most file operations end within this many turns. Longer work is waited for without spinning. */
const SPINNING_TURNS = 8;
/** The warden's tick. */
const USUAL_STEP_MS = 250;

/** Resolves when no file operation or child process is under way, so that whatever is left waits for a fake timer. */
export async function settle() {
  let busyTurns = 0;
  for (let quietTurns = 0; quietTurns < QUIET_TURNS;) {
    await nextTurn();
    const work = process.getActiveResourcesInfo().filter((resource) => REAL_WORK.test(resource));
    quietTurns = work.length === 0 ? quietTurns + 1 : 0;
    if (work.length > 0) busyTurns++;
    if (work.length > 0 && busyTurns > SPINNING_TURNS) await realSleep(1);
  }
}

/** One machine's `Clock`. While it is suspended its timers and monotonic time stand still, as on Linux. */
class FakeClock {
  isSuspended = false;
  /** How fast this machine's clocks run. */
  rate = 1;
  #timers = createClock(0, Infinity);
  #suspendedMs = 0;
  #wallOffsetMs;
  #boots = 0;
  #bootedAt = -60_000;

  constructor(now) {
    this.#wallOffsetMs = now;
  }

  #elapsed = () => this.#timers.now + this.#suspendedMs;
  now = () => this.#elapsed() + this.#wallOffsetMs;
  monotonic = () => this.#timers.now;
  sinceBoot = () => ({ boot: `boot-${this.#boots}`, ms: this.#elapsed() - this.#bootedAt });
  after = (ms, action) => this.#timer(this.#timers.setTimeout(action, ms));
  every = (ms, action) => this.#timer(this.#timers.setInterval(action, ms));

  #timer(handle) {
    const timer = { cancel: () => this.#timers.clearTimeout(handle), unref: () => timer };
    return timer;
  }

  advance(ms) {
    if (this.isSuspended) this.#suspendedMs += Math.round(ms * this.rate);
    else this.#timers.tick(Math.round(ms * this.rate));
  }

  /** As when somebody sets the machine's date. */
  jump(ms) {
    this.#wallOffsetMs += ms;
  }

  reboot() {
    this.#boots++;
    this.#bootedAt = this.#elapsed();
  }

  /** The same clock for one process. After `kill`, none of that process's timers fires. */
  forProcess() {
    const timers = new Set();
    let isKilled = false;
    const start = (method) => (ms, action) => {
      const timer = this[method](ms, () => isKilled || action());
      if (method === 'every') timers.add(timer);
      return timer;
    };
    const kill = () => {
      isKilled = true;
      for (const timer of timers) timer.cancel();
    };
    const { now, monotonic, sinceBoot } = this;
    return { now, monotonic, sinceBoot, after: start('after'), every: start('every'), kill };
  }
}

export class FakeTime {
  elapsedMs = 0;
  #clocks = [];

  newClock() {
    const clock = new FakeClock(START + this.elapsedMs);
    this.#clocks.push(clock);
    return clock;
  }

  /** Lets time pass on every machine. Work that a timer starts is finished before the next step. */
  async pass(ms, stepMs = USUAL_STEP_MS) {
    await settle();
    for (let leftMs = ms; leftMs > 0; leftMs -= stepMs) {
      const thisStepMs = Math.min(stepMs, leftMs);
      this.elapsedMs += thisStepMs;
      for (const clock of this.#clocks) clock.advance(thisStepMs);
      await settle();
    }
  }

  /** Lets time pass until `check` gives something, and returns that. `withinMs` is fake time. */
  async until(what, check, { withinMs = 10 * 60_000, stepMs = USUAL_STEP_MS } = {}) {
    await settle();
    for (let waitedMs = 0; waitedMs <= withinMs; waitedMs += stepMs) {
      const result = await check();
      if (result) return result;
      await this.pass(stepMs, stepMs);
    }
    throw new Error(`After ${withinMs} ms of fake time, it is still not so that ${what}.`);
  }

  /** Awaits work that may need time to pass. */
  async run(work, options) {
    let isOver = false;
    const end = () => (isOver = true);
    work.then(end, end);
    await this.until('the work is over', () => isOver, options);
    return work;
  }
}
