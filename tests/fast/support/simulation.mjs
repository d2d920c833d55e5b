// One laptop, one host and a bad link between them, driven by seeded random events.
// The laptop runs the guard's real loop for a repo, with its standby, lease and stored claim. The host runs the real
// gate and warden. The test file replaces only what would run git again for every schedule.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { RepoGuard } from '../../../electron/guard/repo-guard';
import { readConsents } from '../../../electron/store/consents';
import { LidhopError } from '../../../shared/model/errors';
import { movedSessions } from '../../../shared/model/spec';
import { SECOND } from '../../../shared/text/quantities';
import { FakeHost } from './host.mjs';
import { FakeLink } from './link.mjs';
import { FakeTime, settle } from './time.mjs';

const LEASES_MS = [5 * SECOND, 8 * SECOND];
/** Ownership is checked after each step of time. This is well under the fence's margin. */
const STEP_MS = 500;
/** A warden that stalls for less than this takes no notice of it. */
const LONG_FREEZE_MS = 16 * SECOND;
const RECOVERY_MS = 90 * SECOND;
/** The calls that bear on who owns the session. */
const OWNERSHIP_CALLS = ['renew', 'goOnSleep', 'dismiss', 'standBy', 'refresh'];

/** mulberry32 */
function randomFrom(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** A stable order, whichever of the guard's loops happened to finish its file operations first. */
const byMethod = (calls) => calls.toSorted((first, second) => first.method.localeCompare(second.method));

/** By each made-up checkpoint's id: the sessions whose files it has, beginning with the first. */
export const SESSIONS_IN_CHECKPOINT = new Map();

export class Simulation {
  /** The events so far, for a failure's message. */
  trace = [];
  /** The interesting situations that have come about. */
  outcomes = new Set();
  #slow = { calls: false, changes: [], answers: false, renewalAnswers: false };
  #guard;

  /** Takes over `laptop`, which has automatic handoff on and two open sessions, and gives it a new host and clock. */
  constructor(laptop, seed) {
    this.random = randomFrom(seed);
    this.time = new FakeTime();
    this.host = new FakeHost(this.time.newClock());
    this.link = new FakeLink(this.host);
    this.laptop = Object.assign(laptop, { time: this.time, link: this.link, clock: this.time.newClock() });
    rmSync(join(laptop.home, 'sandboxes'), { recursive: true, force: true });
    this.sessions = laptop.agent.sessions.map((session, position) => ({
      ...session,
      repo: laptop.repo,
      activity: position === 0 ? 'working' : 'idle',
    }));
    this.seed = seed;
    this.leaseMs = this.pick(LEASES_MS);
    this.takeover = this.random() < 0.8 ? 'silence' : 'sleep';
    laptop.clock.rate = 1 + (this.random() - 0.5) / 50;
    // A machine that is suspended receives nothing.
    this.link.delaysCall = (method) =>
      this.#slow.calls || this.#slow.changes.includes(method) || this.host.clock.isSuspended;
    this.link.delaysAnswer = (method) =>
      this.#slow.answers || (this.#slow.renewalAnswers && method === 'renew') || laptop.clock.isSuspended;
  }

  pick(list) {
    return list[Math.floor(this.random() * list.length)];
  }

  /** Starts the guard, and waits for the standby to be armed. */
  async start() {
    await this.#startGuard();
    await this.time.until('the standby is armed', () => this.#guard.loop.isArmed);
    this.id = this.#guard.loop.protections()[0].sandbox;
  }

  async stop() {
    await this.#guard?.kill();
    await this.host.restart();
  }

  async #startGuard() {
    const { laptop } = this;
    const { engine, kill } = await laptop.newProcess();
    const loop = new RepoGuard(engine, laptop.repo, {
      leaseMs: this.leaseMs,
      fileWatchers: laptop.fileWatchers,
      sleepTrouble: () => null,
      isInDarkWake: () => false,
      onChange: () => undefined,
      onNotice: () => this.outcomes.add('a failed takeover'),
      onTakeover: async () => this.outcomes.add('the laptop hears of a takeover'),
    });
    const [consent] = await readConsents(laptop.home);
    const update = () => loop.update(structuredClone(this.sessions), { ...consent, takeover: this.takeover });
    this.#guard = { loop, update, kill };
    update();
    void loop.run();
  }

  get sandboxOwns() {
    return (
      this.host.stateOf(this.id).ownership.owner === 'sandbox' || this.host.sandbox(this.id).agent?.isRunning === true
    );
  }

  #fault(what) {
    return new Error(`${what} in schedule ${this.seed}, after: ${this.trace.join(', ')}`);
  }

  /** Returns whether each session has an owner. A suspended laptop is checked too: it may wake at any moment, and its agent may be the first to run. */
  async #checkOwners() {
    await settle();
    const { spec, base } = this.host.stateOf(this.id);
    const moved = this.sandboxOwns ? movedSessions(spec).map(({ sessionId }) => sessionId) : [];
    const withFiles = SESSIONS_IN_CHECKPOINT.get(base) ?? [];
    if (moved.some((id) => !withFiles.includes(id)) || (moved.length > 0 && moved[0] !== withFiles[0]))
      throw this.#fault('a session without its files');
    if (moved.length > 0) this.outcomes.add(moved.length === 1 ? 'one session moves' : 'both sessions move');
    let allHaveOwners = true;
    for (const { id } of this.sessions) {
      const laptopOwns = await this.laptop.agentMayAct(id);
      if (laptopOwns && moved.includes(id)) throw this.#fault('two owners');
      allHaveOwners &&= laptopOwns || moved.includes(id);
    }
    if (!allHaveOwners) this.outcomes.add('a held agent');
    return allHaveOwners;
  }

  async pass(ms) {
    for (let leftMs = Math.round(ms); leftMs > 0 && !this.sandboxOwns; leftMs -= STEP_MS) {
      await this.time.pass(Math.min(leftMs, STEP_MS), STEP_MS);
      await this.#checkOwners();
    }
    if (this.sandboxOwns && !this.outcomes.has('a takeover by "go"')) this.outcomes.add('a takeover by silence');
  }

  async apply(name) {
    this.trace.push(name);
    const didSandboxOwn = this.sandboxOwns;
    await this.events[name]();
    await this.#checkOwners();
    if (!didSandboxOwn && this.sandboxOwns && !this.outcomes.has('a takeover by silence'))
      this.outcomes.add('a takeover by "go"');
  }

  async #deliver(list, message) {
    if (!message) return;
    list.splice(list.indexOf(message), 1);
    message.deliver();
    await this.#checkOwners();
  }

  async #deliverAll(list) {
    for (const message of byMethod(list)) await this.#deliver(list, message);
  }

  #whileAwake(act) {
    return () => (this.laptop.clock.isSuspended ? undefined : act());
  }

  #whileHostRuns(act) {
    return () => (this.host.clock.isSuspended ? undefined : act());
  }

  #setActivity(activity, position = 0) {
    this.sessions[position].activity = activity;
    this.#guard.update();
  }

  async #restartGuard() {
    await this.#guard.kill();
    this.leaseMs = this.pick(LEASES_MS);
    await this.#startGuard();
  }

  events = {
    'a moment passes': () => this.pass(this.random() * SECOND),
    'a renewal is due': () => this.pass(this.leaseMs / 8 + STEP_MS),
    'much of a lease passes': () => this.pass((0.3 + this.random() * 0.4) * this.leaseMs),
    'a whole lease passes': () => this.pass(Math.max(...LEASES_MS) + SECOND),

    'calls are delayed': () => Object.assign(this.#slow, { calls: true }),
    'changes of sessions are delayed': () => Object.assign(this.#slow, { changes: ['standBy', 'refresh'] }),
    'checkpoints are delayed': () => Object.assign(this.#slow, { changes: ['refresh'] }),
    'answers are delayed': () => Object.assign(this.#slow, { answers: true }),
    'answers to renewals are delayed': () => Object.assign(this.#slow, { renewalAnswers: true }),
    'the link is good again': () => {
      Object.assign(this.#slow, { calls: false, changes: [], answers: false, renewalAnswers: false });
      this.link.restore();
    },
    // A delayed call outlives its connection, and a delayed answer is lost with it.
    'the connection drops': () => {
      this.link.cut();
      this.link.restore();
    },
    'the link is cut': () => this.link.cut(),
    'a delayed call arrives': this.#whileHostRuns(() =>
      this.#deliver(this.link.delayedCalls, this.pick(byMethod(this.link.delayedCalls))),
    ),
    'a delayed answer arrives': this.#whileAwake(() =>
      this.#deliver(this.link.delayedAnswers, this.pick(byMethod(this.link.delayedAnswers))),
    ),
    'every delayed call arrives': this.#whileHostRuns(() => this.#deliverAll(this.link.delayedCalls)),
    'every delayed answer arrives': this.#whileAwake(() => this.#deliverAll(this.link.delayedAnswers)),
    'an old call is repeated': this.#whileHostRuns(() => {
      const sent = this.link.calls.filter(({ method }) => OWNERSHIP_CALLS.includes(method));
      const method = this.pick([...new Set(byMethod(sent).map((call) => call.method))]);
      this.link.repeat(this.pick(sent.filter((call) => call.method === method)));
    }),
    'the largest set of sessions is sent again': () =>
      this.link.repeat(this.link.calls.findLast(({ params }) => params.session?.otherSessions?.length > 0)),

    'the agent goes idle': this.#whileAwake(() => this.#setActivity('idle')),
    'the agent works': this.#whileAwake(() => this.#setActivity('working')),
    'the other agent goes idle': this.#whileAwake(() => this.#setActivity('idle', 1)),
    'the other agent works': this.#whileAwake(() => this.#setActivity('working', 1)),
    // The laptop's network and timers run on until 'the laptop sleeps', as they do for a moment on a real one.
    'the lid closes': this.#whileAwake(() => void this.#guard.loop.sleep()),
    'the laptop sleeps': () => Object.assign(this.laptop.clock, { isSuspended: true }),
    'the laptop wakes': () => {
      this.laptop.clock.isSuspended = false;
      this.#guard.loop.wake();
    },
    'the guard crashes': this.#whileAwake(() => this.#restartGuard()),
    'the laptop reboots': () => {
      this.laptop.clock.isSuspended = false;
      this.laptop.clock.reboot();
      return this.#restartGuard();
    },
    'the laptop’s date is set': () => this.laptop.clock.jump((this.random() - 0.5) * 1000 * SECOND),

    'the warden freezes': () => Object.assign(this.host.clock, { isSuspended: true }),
    'the warden thaws': () => Object.assign(this.host.clock, { isSuspended: false }),
    'the warden freezes for long': async () => {
      this.host.clock.isSuspended = true;
      await this.pass(LONG_FREEZE_MS);
      this.host.clock.isSuspended = false;
    },
    // After a restart a sandbox that had taken over still owns the session, though its agent no longer runs.
    'the host restarts': () => this.host.restart(),
    'the host’s date is set': () => this.host.clock.jump((this.random() - 0.5) * 1000 * SECOND),
    'the next takeover will fail': () => {
      const { overrides } = this.host.sandbox(this.id);
      overrides.startAgent = () => {
        delete overrides.startAgent;
        return Promise.reject(new LidhopError('sandbox_failed', 'The agent would not start.'));
      };
    },
  };

  /** Ends every fault and delivers whatever is still on its way. Then one side must own each session, and both know which. */
  async recover() {
    for (const name of ['the warden thaws', 'the link is good again', 'the laptop wakes', 'the agent works'])
      await this.apply(name);
    await this.#deliverAll(this.link.delayedCalls);
    await this.#deliverAll(this.link.delayedAnswers);
    for (let waitedMs = 0; waitedMs < RECOVERY_MS; waitedMs += STEP_MS) {
      await this.time.pass(STEP_MS, STEP_MS);
      const hasOwner = await this.#checkOwners();
      const isKnown = this.sandboxOwns
        ? this.outcomes.has('the laptop hears of a takeover')
        : this.#guard.loop.protections().every(({ state }) => state === 'ready' || state === 'idle');
      if (!hasOwner || !isKnown) continue;
      this.outcomes.add(this.sandboxOwns ? 'the sandbox wins' : 'the laptop wins');
      return;
    }
    throw this.#fault('no owner that both sides know of');
  }
}
