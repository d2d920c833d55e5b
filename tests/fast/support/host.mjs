// A host in this process: the real gate and wardens, on a temporary folder, with fake sandboxes and a fake model.
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { gateDispatch } from '../../../electron/remote/gate/gate';
import { sandboxPaths } from '../../../electron/remote/paths';
import { openWarden } from '../../../electron/remote/warden/open';
import { callerFor } from '../../../electron/wire/calls';
import { Peer } from '../../../electron/wire/peer';
import { LidhopError } from '../../../shared/model/errors';
import { LAPTOP_CALLS } from '../../../shared/protocol/calls';
import { FakeSandbox } from './keeper.mjs';
import { FakeModel } from './model.mjs';
import { pipePair } from './pipe.mjs';
import { FakeServices } from './services.mjs';
import { settle } from './time.mjs';

/** The base URL is never connected to. It is plain HTTP because the fake model has no TLS. */
export const KEY = { key: 'dummy-key-for-tests', baseUrl: 'http://model.test' };

const lost = () => new LidhopError('host_unreachable', 'The connection to the host was lost.');

/** A machine that has everything that Lidhop needs. */
const MACHINE = {
  check: () => [{ name: 'sandbox', status: 'ok', detail: 'fake' }],
  preflight: () => ({ sizeEnforceable: true, freeMemory: 1e12, freeDisk: 1e12, agentVersion: '1.0.0' }),
  proveKey: () => ({ unprovenBecause: null, isUnreachable: false }),
  keepKeys: () => [],
  provision: () => undefined,
  installAgents: () => undefined,
  leave: () => undefined,
};

export class FakeHost {
  folder = mkdtempSync(join(tmpdir(), 'host-'));
  outOfMemoryKills = 0;
  /** The agents that are not installed. */
  missingAgents = [];
  #sandboxes = new Map();
  #wardens = new Map();
  #pipes = new Set();

  /** `clock` is one of a `FakeTime`. Suspending it freezes the host's timers. */
  constructor(clock) {
    this.clock = clock;
    this.model = new FakeModel(clock);
    this.services = new FakeServices();
    const wardens = { isRunning: async (id) => this.#wardens.has(id), connect: (id) => this.#connectToWarden(id) };
    /** The gate, for a test that passes calls to it by itself. */
    this.dispatch = gateDispatch({
      hostFolder: this.folder,
      clock,
      wardens,
      machine: MACHINE,
      connectToNotifier: this.services.connect,
    });
    /** What the host's own `lidhop` command is given. */
    this.reader = { hostFolder: this.folder, clock, wardens };
    onTestFinished(() => this.restart());
  }

  sandbox(id) {
    if (!this.#sandboxes.has(id)) this.#sandboxes.set(id, new FakeSandbox());
    return this.#sandboxes.get(id);
  }

  /** As it is on the host's disk. */
  stateOf(id) {
    return JSON.parse(readFileSync(sandboxPaths(this.folder, id).state, 'utf8'));
  }

  /** The running `Warden`, if there is one. Its state may be a moment ahead of the disk's. */
  async wardenOf(id) {
    return (await this.#wardens.get(id))?.warden;
  }

  /** The laptop's end of a new connection to the gate. */
  openPipe() {
    const [laptop, gate] = this.#newPipes();
    new Peer(gate, { dispatch: this.dispatch, lost });
    return laptop;
  }

  /** Typed calls over a new connection. */
  connect() {
    return callerFor(LAPTOP_CALLS, new Peer(this.openPipe(), { lost }));
  }

  /** Ends every process at once, as a power cut does. The files stay. */
  async restart() {
    await settle();
    const wardens = await Promise.allSettled([...this.#wardens.values()]);
    this.#wardens.clear();
    for (const { value: opened } of wardens) {
      opened?.warden.clock.kill();
      await opened?.close();
      await opened?.warden.sandbox?.kill();
    }
    for (const pipe of this.#pipes) pipe.close();
    this.#pipes.clear();
    await settle();
  }

  #newPipes() {
    const pipes = pipePair();
    for (const pipe of pipes) {
      this.#pipes.add(pipe);
      pipe.readable.once('close', () => this.#pipes.delete(pipe));
    }
    return pipes;
  }

  #startWarden(id) {
    const environment = {
      paths: sandboxPaths(this.folder, id),
      clock: this.clock.forProcess(),
      // A warden that was killed may still be part way through a step.
      startSandbox: async (...args) => {
        if (this.#wardens.get(id) !== opening) throw lost();
        return this.sandbox(id).start(...args);
      },
      requireAgent: async (agent) => {
        if (this.missingAgents.includes(agent)) throw new LidhopError('agent_missing', `There is no ${agent}.`);
      },
      outOfMemoryKills: async () => this.outOfMemoryKills,
      connectToModel: this.model.connect,
      connectToNotifier: this.services.connect,
    };
    const forget = () => this.#wardens.delete(id);
    const opening = openWarden(environment, forget);
    this.#wardens.set(id, opening);
    opening.catch(forget);
    return opening;
  }

  async #connectToWarden(id) {
    const opened = await (this.#wardens.get(id) ?? this.#startWarden(id));
    const [gate, warden] = this.#newPipes();
    void opened.serve(warden);
    return new Peer(gate, { lost });
  }
}
