import { LidhopError } from '../../../shared/model/errors';

/** One pack arrives from the laptop at a time. */
export class UploadSlot {
  private current?: AbortController;

  /** Returns the signal that gives this upload up. It also does when `cancelled` does. */
  begin(cancelled?: AbortSignal): AbortSignal {
    cancelled?.throwIfAborted();
    this.cancel('A newer checkpoint came first.');
    const upload = new AbortController();
    cancelled?.addEventListener('abort', () => upload.abort(cancelled.reason));
    this.current = upload;
    return upload.signal;
  }

  /** A dead link leaves an upload hanging for minutes, and with it everything that waits for the warden's lock. */
  cancel(why: string): void {
    this.current?.abort(new LidhopError('cancelled', why));
  }
}
