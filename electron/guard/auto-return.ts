import { LidhopError } from '../../shared/model/errors';
import { clip } from '../../shared/text/plain-text';
import { plural } from '../../shared/text/quantities';
import type { Notice } from '../../shared/view/notice';
import type { ReturnResult } from '../../shared/view/return-views';
import type { Engine } from '../engine/engine';
import { bringBack, type ReturnRequest } from '../engine/return/bring-back';
import { noop } from '../system/async';

type ReturnNotice = Omit<Notice, 'sandbox'>;

function leftForUser({ applied, warnings }: ReturnResult): ReturnNotice {
  const why = applied ? warnings.join(' ') : 'The repo has changed here since the handoff, so it has to be merged.';
  return { title: 'the work is finished, and waits for you', body: why, offers: 'bringBack' };
}

/** Brings finished work home with nobody there. Anything that would need a question, or a merge, is left for the user. */
export class AutoReturn {
  /** The sandboxes whose return was begun and then failed. It is tried again. */
  private readonly begun = new Set<string>();

  constructor(private readonly engine: Engine) {}

  hasBegun(id: string): boolean {
    return this.begun.has(id);
  }

  forget(id: string): void {
    this.begun.delete(id);
  }

  /** Returns what to tell the user. */
  async attempt(id: string): Promise<ReturnNotice> {
    const request: ReturnRequest = {
      id,
      cwd: '/',
      strategy: 'plain',
      progress: noop,
      confirm: (warnings) =>
        Promise.reject(new LidhopError('needs_confirmation', warnings.map(({ text }) => text).join(' '))),
    };
    this.begun.add(id);
    const preview = await bringBack(this.engine, { ...request, dryRun: true });
    const needsNobody = preview.home && preview.warnings.length === 0;
    const result = needsNobody ? await bringBack(this.engine, request) : preview;
    this.forget(id);
    if (!needsNobody || !result.home) return leftForUser(result);
    // The conversation has a new id if the local agent wrote more before it was ended.
    const howToResume = result.resumeCommand ? ` To go on: ${result.resumeCommand}` : '';
    const body = `${id} changed ${plural(result.files.length, 'file')}. ${clip(result.summary ?? '', 300)}${howToResume}`;
    return { title: 'the work is home', body, offers: null };
  }
}
