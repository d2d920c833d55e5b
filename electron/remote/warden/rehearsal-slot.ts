import type { InterceptedCall, RehearsalModel } from './rehearsal-model';

/** Holds the stand-in for the model while a rehearsal is under way. */
export class RehearsalSlot {
  private model?: RehearsalModel;
  private session?: number;

  async during<T>(session: number, model: RehearsalModel, rehearse: () => Promise<T>): Promise<T> {
    this.model = model;
    this.session = session;
    try {
      return await rehearse();
    } finally {
      model.end();
      this.model = undefined;
    }
  }

  /** Returns whether a rehearsal took the call. */
  answer(session: number, call: InterceptedCall): boolean {
    if (session !== this.session) return false;
    this.model?.answer(call);
    return this.model !== undefined;
  }

  /** A rehearsal holds the warden's lock, so whatever can't wait for it calls this first. */
  cancel(): void {
    this.model?.cancel();
  }
}
