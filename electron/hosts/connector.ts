import { setMaxListeners } from 'node:events';
import { LidhopError } from '../../shared/model/errors';
import type { Host } from '../../shared/model/host';
import type { Clock, Timer } from '../system/clock';
import type { Pipe } from '../system/command-pipe';
import type { Peer, PeerOptions } from '../wire/peer';
import { QuestionQueue, type SshQuestions } from './questions';
import type { ConnectionContext, MachineShell } from './shell';

const TICK_MS = 100;

export interface GateRequest {
  host: Host;
  /** The shell of the host's machine, or of one of its VMs. */
  shell: MachineShell;
  connection: ConnectionContext;
  /** Called if Lidhop's program has to be uploaded first, which can take a while. */
  onUpload: () => void;
}

/** Gives a pipe to the gate on a machine. */
export type OpenGate = (request: GateRequest) => Promise<Pipe>;

/** Gives another process's connection to a host, if that has one. */
export type BorrowConnection = (host: Host, options: PeerOptions) => Promise<Peer | undefined>;

/** What all of a process's connections share: how the gate is started, the user's answers, timeouts, and closing. */
export class Connector {
  borrow?: BorrowConnection;
  private readonly closing = new AbortController();
  private readonly questions: QuestionQueue;
  /** The names of the hosts whose present connection has shown a sign of life. */
  private readonly answering = new Set<string>();

  constructor(
    private readonly home: string,
    private readonly clock: Clock,
    questions: SshQuestions,
    readonly openGate: OpenGate,
  ) {
    this.questions = new QuestionQueue(questions);
    setMaxListeners(0, this.closing.signal);
  }

  /** The connection is closed with all the others, unless `close` is called before. */
  newConnection(): { connection: ConnectionContext; close: () => void } {
    this.closing.signal.throwIfAborted();
    const controller = new AbortController();
    const close = (): void => {
      this.closing.signal.removeEventListener('abort', close);
      controller.abort();
    };
    this.closing.signal.addEventListener('abort', close);
    const questions = this.questions.forOneConnection();
    return { connection: { home: this.home, questions, signal: controller.signal }, close };
  }

  /** A timeout that starts again whenever the user is being asked something. `limitMs` may change while it runs. */
  withHostTimeout<T>(work: Promise<T>, limitMs: () => number, host: Host): Promise<T> {
    let timer: Timer | undefined;
    const expiry = new Promise<never>((_, reject) => {
      let waitedMs = 0;
      timer = this.clock.every(TICK_MS, () => {
        waitedMs = this.questions.isAsking ? 0 : waitedMs + TICK_MS;
        if (waitedMs >= limitMs()) reject(new LidhopError('host_unreachable', `${host.name} did not answer in time.`));
      });
    });
    return Promise.race([work, expiry]).finally(() => timer?.cancel());
  }

  setAnswering(host: Host, isAnswering: boolean): void {
    if (isAnswering) this.answering.add(host.name);
    else this.answering.delete(host.name);
  }

  isAnswering(host: Host): boolean {
    return this.answering.has(host.name);
  }

  close(): void {
    this.closing.abort(new LidhopError('cancelled', 'Lidhop is closing.'));
  }
}
