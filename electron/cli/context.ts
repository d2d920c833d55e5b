import { reportOf } from '../../shared/model/errors';
import type { SandboxView } from '../../shared/view/views';
import {
  createEngine,
  type Engine,
  findSandbox,
  log,
  releaseHosts,
  type SandboxHandle,
  type SandboxSelector,
  takeMessages,
} from '../engine';
import { logIgnored } from '../system/debug-log';
import { refreshLauncher } from '../system/launcher';
import { sshQuestions } from './questions';
import { showSandbox } from './show/sandbox';
import { printJson, warn } from './terminal';

/** What a command is given: the engine, and the way to put out its one result. */
export class Context {
  readonly engine: Engine;
  readonly cwd = process.cwd();

  constructor(
    readonly wantsJson: boolean,
    acceptsHostKey: boolean,
  ) {
    this.engine = createEngine(sshQuestions(acceptsHostKey));
  }

  /** Shows the messages that background processes left for the user, and points the launcher at this install. */
  async prepareForUser(): Promise<void> {
    const { home } = this.engine;
    const [messages] = await Promise.all([
      takeMessages(home).catch(logIgnored('read the messages for the user')),
      refreshLauncher(home).catch(logIgnored('refresh the launcher')),
    ]);
    for (const { title, body } of messages ?? []) warn(`${title}. ${body}`);
  }

  /** Logs a failure under the command's name. The arguments are not logged, since they may hold a prompt. */
  async run(name: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const { code, message } = reportOf(error);
      const detail = code === 'internal' && error instanceof Error ? error.stack : message;
      if (code !== 'usage') log(this.engine.home, `${name}: [${code}] ${detail ?? message}`);
      throw error;
    } finally {
      await this.releaseHosts();
    }
  }

  /** Stops the VMs that would be left idle, and closes every connection. */
  releaseHosts(): Promise<void> {
    return releaseHosts(this.engine, warn);
  }

  /** Prints `value` with --json. Otherwise `show`, if there is one, puts it in words. */
  output<T>(value: T, show?: (value: T) => void): void {
    if (this.wantsJson) printJson(value);
    else show?.(value);
  }

  outputSandbox(view: SandboxView): void {
    this.output(view, showSandbox);
  }

  /** With no id, the sandbox of the current repo. */
  findSandbox(id: string | undefined, options: Pick<SandboxSelector, 'prefersOwn'> = {}): Promise<SandboxHandle> {
    return findSandbox(this.engine, { id, cwd: this.cwd, ...options });
  }
}
