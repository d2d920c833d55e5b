// Codex's app server runs the turns. The keeper is one of its clients, and Codex's terminal UI is another.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../../shared/model/errors';
import { plainText } from '../../../shared/text/plain-text';
import { SECOND } from '../../../shared/text/quantities';
import { deferred, finishesWithin, pollUntil, SerialQueue } from '../../system/async';
import { logDebug, logIgnored } from '../../system/debug-log';
import { realPathOrSame } from '../../system/files';
import type { Row } from '../../system/json-rows';
import { connectToSocket } from '../../system/sockets';
import { endJob, killTree } from '../driving';
import type { AgentDriver, AgentJob, AgentRequest, RunHost, RunStatus } from '../sandbox-agent';
import { AppServerClient } from './app-server';
import type { CarriedHook } from './carried-setup';
import { prepareServer, prepareUi } from './launch';
import { checkHooks, gapIn } from './sandbox-hooks';
import { Threads } from './threads';

const POLL_MS = SECOND;
const CONNECT_EVERY_MS = 25;
const HANDSHAKE_MS = 60 * SECOND;
const INTERRUPT_MS = 3 * SECOND;

/** Two servers that make the databases of one folder at once can fail. */
const serverStarts = new SerialQueue();

export class CodexDriver implements AgentDriver {
  private readonly exited = deferred<number | null>();
  readonly exit = this.exited.promise;
  private server?: AgentJob;
  private ui?: Promise<AgentJob>;
  private startUi?: () => Promise<AgentJob>;
  private threads?: Threads;
  private hooks = new Map<unknown, CarriedHook>();
  private isOver = false;
  private lastWords = '';

  constructor(private readonly host: RunHost) {}

  get status(): RunStatus | undefined {
    return this.threads?.status;
  }

  get requests(): readonly AgentRequest[] {
    return this.threads?.requests ?? [];
  }

  async start(instruction: string | null): Promise<string> {
    const { host } = this;
    const launch = await host.launchContext();
    // A socket's path may have only about a hundred bytes, which the run's own folder can use up.
    const folder = await mkdtemp(join(tmpdir(), 'lidhop-'));
    void this.exit.then(() => rm(folder, { recursive: true, force: true })).catch(logIgnored('remove a socket'));
    const socket = join(folder, 'codex.sock');
    const { threadParams, ...server } = await prepareServer(launch);
    const client = await serverStarts.run(async () => {
      const args = ['app-server', '--listen', `unix://${socket}`, ...server.args];
      this.follow(await host.startOnPipes({ ...server, args }, (line) => this.noteLine(line)));
      return this.connect(socket);
    });
    void client.closed.promise
      .then(() => (this.isOver ? undefined : this.stop()))
      .catch(logIgnored('end a Codex that has hung up'));
    const threads = new Threads(client, host, launch);
    this.threads = threads;
    if (!launch.login) await client.call('account/login/start', { type: 'apiKey', apiKey: launch.placeholderKey });
    this.hooks = await checkHooks(client, launch);
    await threads.start(threadParams);
    this.startUi = async () => {
      const { args, env } = await prepareUi(launch, join(host.folder, 'ui'));
      return host.startOnScreen({ args: ['resume', '--remote', `unix://${socket}`, ...args, '--', threads.id], env });
    };
    if (instruction !== null) await threads.instruct(instruction);
    return threads.id;
  }

  async instruct(text: string): Promise<boolean> {
    if (!this.threads || this.isOver) return false;
    await this.threads.instruct(text);
    return true;
  }

  leavePlanMode(): Promise<void> {
    this.threads?.leavePlanMode();
    return Promise.resolve();
  }

  async interrupt(): Promise<void> {
    await this.threads?.interrupt();
  }

  async showUi(): Promise<void> {
    if (this.ui || !this.startUi || this.isOver) return;
    this.ui = this.startUi();
    // The user may quit the UI, and the session goes on.
    void this.ui
      .then((job) => job.exitCode, logIgnored('open Codex’s UI'))
      .then(() => {
        this.ui = undefined;
        this.host.closeScreen();
      });
    await this.ui;
  }

  async end(): Promise<void> {
    const { server, threads } = this;
    this.isOver = true;
    if (!server) this.exited.resolve(null);
    // An interrupted request would be recorded as the user's refusal.
    else if (threads && threads.requests.length > 0 && threads.status?.state === 'working') await this.stop();
    else {
      const isIdle = (): boolean => threads?.status?.state !== 'working';
      // Asked to end, the server waits for its turns.
      if (threads) await finishesWithin(threads.interrupt(), INTERRUPT_MS);
      await this.closeUi();
      await ((await pollUntil(isIdle, INTERRUPT_MS)) ? endJob(server) : this.stop());
    }
    await this.exit;
  }

  private async stop(): Promise<void> {
    await killTree(await this.server?.process);
  }

  private async closeUi(): Promise<void> {
    const job = await this.ui?.catch(logIgnored('open Codex’s UI'));
    await killTree(await job?.process);
  }

  private receive(message: Row): void {
    const gap = gapIn(message, this.hooks);
    if (gap) this.host.onGap?.(gap);
    void this.threads?.receive(message);
  }

  private noteLine(line: string): Promise<void> {
    logDebug(`Codex printed: ${plainText(line)}`);
    this.lastWords = `${this.lastWords}\n${plainText(line)}`.slice(-1000);
    return Promise.resolve();
  }

  private follow(server: AgentJob): void {
    this.server = server;
    const timer = setInterval(() => void this.threads?.poll(), POLL_MS);
    void server.exitCode.then(async (exitCode) => {
      this.isOver = true;
      clearInterval(timer);
      await this.closeUi().catch(logIgnored('close Codex’s UI'));
      this.exited.resolve(exitCode);
    });
    if (this.isOver) this.stop().catch(logIgnored('end Codex as it starts'));
  }

  /** Waits until the server listens. */
  private async connect(socket: string): Promise<AppServerClient> {
    while (!this.isOver) {
      const connection = await connectToSocket(await realPathOrSame(socket)).catch((error: unknown) => {
        if (!hasCode(error, 'ENOENT', 'ECONNREFUSED')) throw error;
      });
      if (connection) {
        const client = await AppServerClient.over(connection, HANDSHAKE_MS, (message) => this.receive(message));
        await client.initialize();
        return client;
      }
      await sleep(CONNECT_EVERY_MS);
    }
    throw new Error(this.lastWords.trim());
  }
}
