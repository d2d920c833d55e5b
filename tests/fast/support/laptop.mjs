// A laptop in this process: the real engine and guard, on a real store and git repo, with a fake agent, clock and lid.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import * as guardClient from '../../../electron/engine/auto/guard-client';
import { turnAutoOn } from '../../../electron/engine/auto/on-off';
import { createEngine } from '../../../electron/engine/create-engine';
import { startGuard } from '../../../electron/guard/service';
import { sandboxHolding } from '../../../electron/store/fence';
import { changeHosts, findHost } from '../../../electron/store/hosts';
import { keysFile, removeKey, storeKey } from '../../../electron/store/keys';
import { DEFAULT_TERMS } from '../../../shared/model/terms';
import { KEY } from './host.mjs';
import { FakeLocalAgent } from './local-agent.mjs';
import { settle } from './time.mjs';

const HOST_NAME = 'server';
const NO_QUESTIONS = { trustHostKey: async () => false, secret: async () => null };

function makeRepo(root) {
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], { cwd: root });
  mkdirSync(root);
  writeFileSync(join(root, 'README.md'), 'A shop.\n');
  git('init', '-q', '-b', 'main', '--template=');
  git('add', '.');
  git('commit', '-qm', 'Start');
}

export class FakeLaptop {
  /** What the guard has told the user. */
  notices = [];
  sleepTrouble = null;
  /** The `RunningGuard`, while there is one. */
  guard;
  #guardProcess;
  #guardHandlers;
  #powerListener;
  #pathWatchers = new Set();

  /** A laptop with a key and one host, which is at the other end of `link`. */
  static async create(time, link, hostSettings) {
    const laptop = new FakeLaptop(time, link);
    const host = { kind: 'ssh', name: HOST_NAME, destination: 'nowhere.test', identity: null, isolation: 'bubblewrap' };
    await changeHosts(laptop.home, (list) => ({
      ...list,
      default: host.name,
      hosts: [{ ...host, usdPerHour: 0, ...hostSettings }],
    }));
    await laptop.saveKey();
    return laptop;
  }

  constructor(time, link) {
    const folder = mkdtempSync(join(tmpdir(), 'laptop-'));
    Object.assign(this, {
      time,
      link,
      clock: time.newClock(),
      home: join(folder, 'lidhop'),
      repo: join(folder, 'shop'),
    });
    this.agent = new FakeLocalAgent(join(folder, 'agent'), () => this.#firePathWatchers());
    makeRepo(this.repo);
    // This stands in for the guard's socket.
    const askGuard = vi.spyOn(guardClient, 'askGuard').mockImplementation(async () => this.#guardHandlers?.status());
    onTestFinished(() => this.killGuard().finally(() => askGuard.mockRestore()));
  }

  /** An engine, as one Lidhop process has it. After `kill`, its timers never fire and its connections are closed. */
  async newProcess() {
    const clock = this.clock.forProcess();
    const engine = createEngine(NO_QUESTIONS, { home: this.home, clock, openGate: this.link.openGate });
    // A driver is loaded by a dynamic import, which fake time would not wait for.
    await engine.hosts.driver(await findHost(this.home));
    const kill = () => {
      clock.kill();
      engine.hosts.close();
      return settle();
    };
    return { engine, kill };
  }

  /** Runs a use case in a process of its own, as a command does. */
  async run(useCase) {
    const { engine, kill } = await this.newProcess();
    return this.time.run(useCase(engine)).finally(kill);
  }

  async saveKey(agent = 'claude') {
    await storeKey(this.home, agent, KEY, { status: 'working', problem: null });
    this.#stampKeysFile();
  }

  async removeKey(agent = 'claude') {
    await removeKey(this.home, agent);
    this.#stampKeysFile();
  }

  /** The guard compares this file's time with its own clock. */
  #stampKeysFile() {
    const changedAt = new Date(this.clock.now() + 1);
    utimesSync(keysFile(this.home), changedAt, changedAt);
  }

  /** Gives a consent with the default terms. That spares the preview, which runs git as often as opening a standby does. */
  turnAutoOn(changes) {
    const consent = {
      commonDir: join(this.repo, '.git'),
      repo: this.repo,
      host: HOST_NAME,
      terms: DEFAULT_TERMS,
      prompt: null,
      takeover: 'silence',
      autoReturn: false,
      seenSecrets: [],
      at: this.clock.now(),
      ...changes,
    };
    return this.run((engine) => turnAutoOn(engine, consent));
  }

  /** No event ever comes for the repo's files, so the guard has to find their changes by scanning. */
  fileWatchers = {
    watchTrees: async () => () => undefined,
    watchPaths: (onChange) => ({
      watchOnly: (paths) => (paths.length > 0 ? this.#pathWatchers.add(onChange) : this.#pathWatchers.delete(onChange)),
    }),
  };

  #firePathWatchers() {
    for (const onChange of this.#pathWatchers) onChange();
  }

  async startGuard(leaseMs) {
    const nothing = () => undefined;
    const machine = {
      fileWatchers: this.fileWatchers,
      openControlSocket: async () => ({
        serve: (handlers) => {
          this.#guardHandlers = handlers;
        },
        close: nothing,
      }),
      startWatchdog: () => nothing,
      watchPower: (listener) => {
        this.#powerListener = listener;
        return {
          failure: Promise.resolve(null),
          trouble: () => this.sleepTrouble,
          isInDarkWake: () => this.isInDarkWake === true,
          setArmed: nothing,
          close: nothing,
        };
      },
    };
    const options = { leaseMs, onChange: nothing, onNotice: (notice) => this.notices.push(notice) };
    this.#guardProcess = await this.newProcess();
    this.guard = await startGuard(this.#guardProcess.engine, options, machine);
  }

  /** Returns the repos whose standbys could not be disarmed. */
  quitGuard() {
    return this.time.run(this.guard.close()).finally(() => this.killGuard());
  }

  async killGuard() {
    await settle();
    this.#pathWatchers.clear();
    await this.#guardProcess?.kill();
    this.guard = undefined;
    this.#guardHandlers = undefined;
  }

  /** The system announces sleep, and waits for the guard. */
  announceSleep(event) {
    return this.time.run(this.#powerListener.sleep(event));
  }

  announceWake() {
    this.#powerListener.wake();
  }

  /** The laptop stops, with or without an announcement, and its network goes with it. */
  suspend() {
    this.clock.isSuspended = true;
    this.link.goSilent();
  }

  resume() {
    this.clock.isSuspended = false;
    this.link.restore();
  }

  protectionOf(sessionId) {
    return this.guard.status().protections.find((protection) => protection.sessionId === sessionId);
  }

  /** Whether the hook would let a tool call start now. tests/unit/fence.test.mjs shows that it reads these files so. */
  async agentMayAct(sessionId) {
    return (await sandboxHolding(this.home, sessionId, this.clock)) === undefined;
  }
}
