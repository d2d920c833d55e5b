import { reportOf } from '../../shared/model/errors';
import { createEngine, type Engine } from '../engine/engine';
import { findSandbox, type SandboxHandle, type SandboxSelector } from '../engine/sandboxes/find';
import { log } from '../store/log';
import { takeMessages } from '../store/messages';
import { ignore } from '../system/async';
import { refreshLauncher } from '../system/launcher';
import { sshQuestions } from './questions';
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

  /** `isHeard`: somebody reads its standard error. Arguments are not logged, since they may hold a prompt. */
  async run(name: string, isHeard: boolean, work: () => Promise<void>): Promise<void> {
    const { home } = this.engine;
    try {
      if (isHeard) {
        const [messages] = await Promise.all([takeMessages(home).catch(ignore), refreshLauncher(home).catch(ignore)]);
        for (const { title, body } of messages ?? []) warn(`${title}. ${body}`);
      }
      await work();
    } catch (error) {
      const { code, message } = reportOf(error);
      const detail = code === 'internal' && error instanceof Error ? error.stack : message;
      if (code !== 'usage') log(home, `${name}: [${code}] ${detail ?? message}`);
      throw error;
    } finally {
      await this.letGo();
    }
  }

  /** Stops the VMs that would be left idle, and closes every connection. */
  async letGo(): Promise<void> {
    const { hosts: links } = this.engine;
    await links.finish();
    for (const notice of await links.takeNotices()) warn(notice);
    links.close();
  }

  output<T>(value: T, show: (value: T) => void): void {
    if (this.wantsJson) printJson(value);
    else show(value);
  }

  sandbox(id: string | undefined, how: Pick<SandboxSelector, 'prefersOwn'> = {}): Promise<SandboxHandle> {
    return findSandbox(this.engine, { id, cwd: this.cwd, ...how });
  }
}
