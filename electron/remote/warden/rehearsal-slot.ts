import type { ServerResponse } from 'node:http';
import { RehearsalModel } from './rehearsal-model';

/** Holds the stand-in for the model while a rehearsal is under way. */
export class RehearsalSlot {
  private model?: RehearsalModel;

  async during<T>(model: RehearsalModel, rehearse: () => Promise<T>): Promise<T> {
    this.model = model;
    try {
      return await rehearse();
    } finally {
      model.end();
      this.model = undefined;
    }
  }

  /** Returns whether a rehearsal took the call. */
  answer(body: Buffer, response: ServerResponse): boolean {
    this.model?.answer(body, response);
    return this.model !== undefined;
  }

  /** A rehearsal holds the warden's lock, so whatever can't wait for it calls this first. */
  cancel(): void {
    this.model?.cancel();
  }
}
