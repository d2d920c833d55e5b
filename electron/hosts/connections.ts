import { setMaxListeners } from 'node:events';
import { readFile } from 'node:fs/promises';
import { LidhopError } from '../../shared/model/errors';
import type { CloudHost, Host } from '../../shared/model/host';
import { LAPTOP_CALLS } from '../../shared/protocol/calls';
import { finishesWithin, ignore } from '../system/async';
import { type Caller, callerFor } from '../wire/calls';
import { Peer } from '../wire/peer';
import { openGate } from './bootstrap';
import type { Cloud } from './cloud/cloud';
import { localBackend } from './local/driver';
import type { ConnectionContext } from './machine';
import type { SshQuestions } from './ssh/types';

export type HostCaller = Caller<typeof LAPTOP_CALLS>;

type MachineHost = Exclude<Host, CloudHost>;

const CONNECT_MS = 8000;
const UPLOAD_MS = 90_000;
const SILENCE_MS = 20_000;
const TICK_MS = 100;
const HEAD_START_MS = 40;

/** One connection to each host, opened when first needed and again after it is lost. A cloud keeps one to each VM. */
export class HostConnections {
  private readonly open = new Map<string, Promise<Peer>>();
  private readonly clouds = new Map<string, Promise<Cloud>>();
  /** The hosts whose present connection has shown a sign of life. */
  private readonly answering = new Set<string>();
  private readonly closing = new AbortController();
  /** In memory only, so that a guard can reconnect with nobody there. */
  private readonly passphrases = new Map<string, string>();
  private questionsOpen = 0;
  private lastQuestion: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly home: string,
    private readonly keeperFile: string,
    private readonly questions: SshQuestions,
    private readonly openCloud: (host: CloudHost) => Promise<Cloud>,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  /** Calls to a host. They connect by themselves. */
  to(host: Host): HostCaller {
    return async (method, params, options) => {
      const call =
        host.kind === 'cloud' ? (await this.cloud(host)).call : callerFor(LAPTOP_CALLS, await this.peer(host));
      return call(method, params, options);
    };
  }

  cloud(host: CloudHost): Promise<Cloud> {
    const key = JSON.stringify([host.name, host.provider, host.image]);
    const cloud = this.clouds.get(key) ?? this.openCloud(host);
    this.clouds.set(key, cloud);
    return cloud;
  }

  /** What was done in the clouds beside what was asked, and has not been told yet. */
  async takeNotices(): Promise<string[]> {
    const clouds = await Promise.all(Array.from(this.clouds.values(), (opening) => opening.catch(ignore)));
    return [...new Set(clouds.flatMap((cloud) => cloud?.notices.splice(0) ?? []))];
  }

  /** Before `close`: stops the VMs that this process would otherwise leave idle and billed. */
  async finish(): Promise<void> {
    await Promise.allSettled(Array.from(this.clouds.values(), async (cloud) => (await cloud).finish()));
  }

  keeper(): Promise<Buffer> {
    return readFile(this.keeperFile);
  }

  /** A connection that is closed with all the others, if not before. */
  newConnection(questions = this.questions): { surroundings: ConnectionContext; close: () => void } {
    this.closing.signal.throwIfAborted();
    const connection = new AbortController();
    const close = (): void => {
      this.closing.signal.removeEventListener('abort', close);
      connection.abort();
    };
    this.closing.signal.addEventListener('abort', close);
    return { surroundings: { home: this.home, questions, signal: connection.signal }, close };
  }

  /**
   * Starts connecting, and gives that a head start: reading a repo keeps this process too busy to open a socket.
   * A failure shows at the first call.
   */
  async warmUp(host: Host): Promise<void> {
    if (host.kind !== 'cloud') await finishesWithin(this.peer(host), HEAD_START_MS);
  }

  /** Like a timeout, but the clock stops while the user is being asked something. */
  async withHostTimeout<T>(work: Promise<T>, limitMs: () => number, host: Host): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const expiry = new Promise<never>((_, reject) => {
      let waited = 0;
      timer = setInterval(() => {
        waited = this.questionsOpen > 0 ? 0 : waited + TICK_MS;
        if (waited >= limitMs()) reject(new LidhopError('host_unreachable', `${host.name} did not answer in time.`));
      }, TICK_MS);
    });
    return Promise.race([work, expiry]).finally(() => clearInterval(timer));
  }

  /** Drops the connections that have silently died, to one host or to all, so that the next call opens a new one. */
  dropDead(withinMs: number, host?: Host): void {
    for (const [key, opening] of this.open)
      if (!host || key === JSON.stringify(host)) opening.then((peer) => peer.expectLife(withinMs), ignore);
    for (const opening of this.clouds.values())
      opening.then((cloud) => (!host || host.name === cloud.host.name) && cloud.expectLife(withinMs), ignore);
  }

  noteAnswer(host: Host): void {
    this.answering.add(host.name);
  }

  isAnswering(host: Host): boolean {
    return this.answering.has(host.name);
  }

  close(): void {
    this.closing.abort(new LidhopError('cancelled', 'Lidhop is closing.'));
  }

  private peer(host: MachineHost): Promise<Peer> {
    const key = JSON.stringify(host);
    const existing = this.open.get(key);
    if (existing) return existing;
    const opening = this.connect(host);
    const forget = (): boolean => this.open.delete(key);
    this.open.set(key, opening);
    opening.then((peer) => peer.closed).then(forget, forget);
    return opening;
  }

  /** One at a time, though several hosts are reached at once. */
  private ask<T>(question: () => Promise<T>): Promise<T> {
    this.questionsOpen++;
    const answer = this.lastQuestion.then(question, question).finally(() => this.questionsOpen--);
    this.lastQuestion = answer;
    return answer;
  }

  private async connect(host: MachineHost): Promise<Peer> {
    const asked = new Set<string>();
    const questions: SshQuestions = {
      trustHostKey: (key) => this.ask(() => this.questions.trustHostKey(key)),
      secret: async (prompt) => {
        // Asked twice for one connection, the remembered one was wrong.
        const known = asked.has(prompt) ? undefined : this.passphrases.get(prompt);
        asked.add(prompt);
        const answer = known ?? (await this.ask(() => this.questions.secret(prompt)));
        if (answer !== null && /passphrase/i.test(prompt)) this.passphrases.set(prompt, answer);
        return answer;
      },
    };
    const { surroundings, close } = this.newConnection(questions);
    const release = (): void => (this.answering.delete(host.name), close());
    try {
      const backend = host.kind === 'local' ? localBackend : (await import('./ssh/driver')).sshBackend(host);
      const opening = openGate(backend, await this.keeper(), surroundings, () => this.noteAnswer(host));
      const limitMs = (): number => (this.isAnswering(host) ? UPLOAD_MS : CONNECT_MS);
      const lost = (): LidhopError => new LidhopError('host_unreachable', `The connection to ${host.name} was lost.`);
      const peer = new Peer(await this.withHostTimeout(opening, limitMs, host), { lost, silenceMs: SILENCE_MS });
      this.noteAnswer(host);
      void peer.closed.then(release);
      return peer;
    } catch (error) {
      release();
      throw error;
    }
  }
}
