import { LidhopError } from '../../../shared/model/errors';

/** One pack arrives from the laptop at a time. */
export class UploadSlot {
  private current?: AbortController;

  /** Returns the signal that gives this upload up. */
  begin(): AbortSignal {
    this.cancel('A newer checkpoint came first.');
    this.current = new AbortController();
    return this.current.signal;
  }

  /** A dead link leaves an upload hanging for minutes, and with it everything that waits for the warden's lock. */
  cancel(why: string): void {
    this.current?.abort(new LidhopError('cancelled', why));
  }
}
