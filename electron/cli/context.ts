import { createEngine, type Engine } from '../engine/engine';
import { type Found, findSandbox } from '../engine/sandboxes/find';
import { sshQuestions } from './questions';
import { printJson } from './terminal';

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

  output<T>(value: T, show: (value: T) => void): void {
    if (this.wantsJson) printJson(value);
    else show(value);
  }

  sandbox(id: string | undefined): Promise<Found> {
    return findSandbox(this.engine, { id, cwd: this.cwd });
  }
}
