import { LidhopError } from '../../shared/model/errors';

/** Resolves when the user, or the system, asks a command that runs in the foreground to end. */
export function interrupted(): Promise<void> {
  return new Promise((resolve) => {
    for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.once(name, () => resolve());
  });
}

/** While enabled, turns the first Ctrl-C into a clean cancel. A second one exits, and the next command tidies up. */
export class CancelOnInterrupt {
  private readonly controller = new AbortController();
  readonly signal = this.controller.signal;

  private readonly cancel = (): void =>
    this.controller.abort(new LidhopError('cancelled', 'Cancelled. Nothing has moved.'));

  enable(): void {
    process.once('SIGINT', this.cancel);
  }

  disable(): void {
    process.off('SIGINT', this.cancel);
  }
}
