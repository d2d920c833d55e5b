import { clip, plainLine } from '../../shared/text/plain-text';
import { listSome, plural } from '../../shared/text/quantities';
import { briefly, type Notice } from '../../shared/view/notice';
import type { ReturnResult } from '../../shared/view/return-views';
import type { Engine } from '../engine/engine';
import { returnIfClean } from '../engine/return/automatic';
import { noop } from '../system/async';

type ReturnNotice = Omit<Notice, 'sandbox'>;

function leftForUser({ conflicts, warnings }: ReturnResult): ReturnNotice {
  const clash =
    conflicts.length > 0 ? [`It conflicts with your changes to ${listSome(conflicts.map(plainLine))}.`] : [];
  return {
    title: 'the work is finished, and waits for you',
    body: [...clash, ...warnings].join(' '),
    offers: 'bringBack',
  };
}

/** A setting, a URL or anything quoted may hold a secret, which a notification must not show. */
const MAY_HOLD_SECRET = /['=:]/;

function howToGoOn({ id, sessions }: ReturnResult): string {
  const [first, ...others] = sessions;
  if (!first) return '';
  const both = sessions.some(({ localResumeCommand }) => localResumeCommand)
    ? 'You talked to the session here too, and both conversations are kept. '
    : '';
  const isPlain = others.length === 0 && !MAY_HOLD_SECRET.test(first.resumeCommand);
  return `${both}To go on: ${isPlain ? first.resumeCommand : `lidhop back ${id} --resume`}`;
}

function cameHome(result: ReturnResult): ReturnNotice {
  const { id, files, commits, summary, warnings, home } = result;
  const what = `${id} changed ${plural(files.length, 'file')}${commits > 0 ? `, with ${plural(commits, 'commit')}` : ''}.`;
  const body = [what, clip(briefly(summary) ?? '', 300), ...warnings, howToGoOn(result)].filter(Boolean).join(' ');
  return { title: home ? 'the work is home' : 'part of the work is home', body, offers: null };
}

/** Brings finished work home with nobody there. A conflict, or anything else that needs a yes, is left for the user. */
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

  /** Returns what to tell the user, which is nothing if another process has brought the work home meanwhile. */
  async attempt(id: string): Promise<ReturnNotice | undefined> {
    this.begun.add(id);
    const { kind, result, wasHome } = await returnIfClean(this.engine, { id, progress: noop });
    this.forget(id);
    if (wasHome) return undefined;
    return kind === 'home' ? cameHome(result) : leftForUser(result);
  }
}
