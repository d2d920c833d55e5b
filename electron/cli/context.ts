import { homedir } from 'node:os';
import { join } from 'node:path';
import { reportOf } from '../../shared/model/errors';
import type { SandboxView } from '../../shared/view/views';
import {
  createEngine,
  currentView,
  type Engine,
  findSandbox,
  linkTo,
  listSandboxes,
  listSandboxIds,
  log,
  readLog,
  recoverSandbox,
  releaseHosts,
  revokeKept,
  type SandboxHandle,
  type SandboxSelector,
  sandboxStatus,
  takeMessages,
  viewAfter,
} from '../engine';
import { logIgnored } from '../system/debug-log';
import { listFolder } from '../system/files';
import { refreshLauncher } from '../system/launcher';
import type { FoundSandbox, SandboxContext } from './sandbox-command';
import { showSandbox } from './show/sandbox';
import { sshQuestions } from './ssh-questions';
import { printJson, progress, showStatusLine, warn } from './terminal';

/** What a command is given: the engine, and the way to put out its one result. */
export class Context implements SandboxContext {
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

  async sandbox(id: string | undefined): Promise<FoundSandbox> {
    const { engine } = this;
    const sandbox = await this.findSandbox(id);
    return {
      link: linkTo(engine, sandbox),
      viewAfter: (change) => viewAfter(engine, sandbox, change),
      view: () => currentView(engine, sandbox),
      status: async () => {
        await this.revokeKept();
        return sandboxStatus(engine, sandbox);
      },
      readLog: (follow, onEntry) => readLog(engine, sandbox, follow, onEntry, progress),
    };
  }

  async listSandboxes(): Promise<SandboxView[]> {
    await this.revokeKept();
    const { sandboxes, failures } = await listSandboxes(this.engine);
    for (const [host, reason] of failures) warn(`${host} is unreachable: ${reason}`);
    return sandboxes;
  }

  async whyNoSandboxes(): Promise<string> {
    const isHost = (await listFolder(join(homedir(), '.lidhop', 'sandboxes'))).length > 0;
    return isHost
      ? 'No sandboxes of this computer’s own. `~/.lidhop/bin/lidhop ls` lists those that it hosts.'
      : 'No sandboxes. Run `lidhop handoff` in a repo where an agent is working.';
  }

  sandboxIds(): Promise<string[]> {
    return listSandboxIds(this.engine);
  }

  async recover(id: string | undefined, prompt: string | undefined, host?: string): Promise<void> {
    const reporter = { progress, detail: showStatusLine };
    const view = await recoverSandbox(this.engine, await this.findSandbox(id), { prompt, host }, reporter);
    for (const warning of view.warnings) warn(warning);
    this.outputSandbox(view);
  }

  private async revokeKept(): Promise<void> {
    for (const { note } of await revokeKept(this.engine)) warn(note);
  }
}
