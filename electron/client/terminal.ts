import { isOutOfReach } from '../../shared/model/errors';
import { sessionStatuses } from '../../shared/model/sessions';
import type { LogEntry, WardenState } from '../../shared/model/warden-state';
import { TERMINAL_INPUT, type TerminalKind, type TerminalSize } from '../../shared/protocol/calls';
import { SECOND } from '../../shared/text/quantities';
import { TerminalFilter } from '../../shared/text/terminal-filter';
import { isAboutSession } from '../../shared/view/log-text';
import { Wakeup } from '../system/async';
import { sleep } from '../system/clock';
import type { Bytes } from '../system/run';
import { sessionIdIn } from './instructions';
import { freshState, type WardenLink } from './link';
import { logReader } from './log-reader';

/** Keys are sent in pieces of this size, so that each piece and its leading byte still travel as one chunk. */
const PIECE = 32 * 1024;
const RETRY_MS = 250;
const SLOWEST_RETRY_MS = 3 * SECOND;
/** After sleep or a network change a link is often dead without saying so. */
const CHECK_LINK_MS = 3 * SECOND;
const LINK_TIMEOUT_MS = 6 * SECOND;

export interface Viewer {
  /** Told whether what is typed can reach the sandbox. */
  onLink(isUp: boolean): void;
  signal: AbortSignal;
}

async function reattaching(
  link: WardenLink,
  viewer: Viewer,
  attach: (onAttached: () => void) => Promise<unknown>,
): Promise<void> {
  const check = link.clock.every(CHECK_LINK_MS, () => link.dropIfDead(LINK_TIMEOUT_MS));
  let failures = 0;
  const onAttached = (): void => {
    failures = 0;
    viewer.onLink(true);
  };
  try {
    for (;;) {
      try {
        await attach(onAttached);
        return;
      } catch (error) {
        if (!isOutOfReach(error)) throw error;
      }
      viewer.onLink(false);
      await sleep(link.clock, Math.min(RETRY_MS * 2 ** failures, SLOWEST_RETRY_MS), viewer.signal);
      failures++;
    }
  } catch (error) {
    if (!viewer.signal.aborted) throw error;
  } finally {
    check.cancel();
  }
}

/** The agent's log after the entry numbered `after`, for as long as the viewer stays, with no gap or repeat across a lost link. */
export function followLog(
  link: WardenLink,
  viewer: Viewer,
  after: number,
  onEntry: (entry: LogEntry) => Promise<void>,
): Promise<void> {
  const { id } = link;
  const readOn = logReader(link, onEntry, after);
  return reattaching(link, viewer, async (onAttached) => {
    await link.call('status', { id });
    onAttached();
    await readOn({ follow: true, forever: true }, viewer.signal);
  });
}

/**
 * Starts the shell, or opens a session in its agent's own UI. A stopped sandbox starts again for it. Returns the full id
 * of `session`, which may also be the start of one, or an agent's name.
 */
export async function openTerminal(
  link: WardenLink,
  kind: TerminalKind,
  session?: string,
): Promise<{ sessionId: string | undefined; state: WardenState }> {
  const state = await freshState(link);
  const sessionId = sessionIdIn(state, session);
  const isOpen = sessionStatuses(state).find((each) => isAboutSession(each, sessionId))?.interactive;
  const keys = kind === 'agent' && !isOpen ? await link.keysFor(state.spec) : { key: null };
  return { sessionId, state: await link.call('openTerminal', { id: link.id, sessionId, kind, ...keys }) };
}

export interface ScreenViewer extends Viewer {
  kind: TerminalKind;
  /** As `openTerminal` returned it. */
  sessionId?: string;
  size: TerminalSize;
  /** Lines of scrollback to draw at each attach. With none, the viewer's own is left alone. */
  history: number;
  /** Already safe to write to a terminal. More comes only once it has resolved. */
  onText(text: string): Promise<void>;
}

/** One view of an open terminal. It reattaches by itself, and keys typed while it can't are dropped, never replayed. */
export class Screen {
  readonly ended: Promise<void>;
  private unsent?: { pieces: Buffer[]; wakeup: Wakeup };

  constructor(
    private readonly link: WardenLink,
    private readonly viewer: ScreenViewer,
  ) {
    this.ended = reattaching(link, viewer, (onAttached) => this.attach(onAttached));
  }

  type(keys: Buffer): void {
    for (let start = 0; start < keys.length; start += PIECE)
      this.send(TERMINAL_INPUT.keys, keys.subarray(start, start + PIECE));
  }

  resize(size: TerminalSize): void {
    this.viewer.size = size;
    this.send(TERMINAL_INPUT.size, Buffer.from(JSON.stringify(size)));
  }

  private send(kind: number, bytes: Buffer): void {
    this.unsent?.pieces.push(Buffer.concat([Buffer.of(kind), bytes]));
    this.unsent?.wakeup.wake();
  }

  private async attach(onAttached: () => void): Promise<void> {
    const { kind, sessionId, size, history, signal } = this.viewer;
    const unsent = { pieces: [] as Buffer[], wakeup: new Wakeup(this.link.clock) };
    let isOver = false;
    async function* input(): AsyncGenerator<Buffer> {
      while (!isOver) {
        yield* unsent.pieces.splice(0);
        await unsent.wakeup.wait(CHECK_LINK_MS);
      }
    }
    const decoder = new TextDecoder();
    const filter = new TerminalFilter(history === 0);
    const output = async (bytes: Bytes): Promise<void> => {
      for await (const chunk of bytes) {
        if (!this.unsent) {
          this.unsent = unsent;
          if (this.viewer.size !== size) this.resize(this.viewer.size);
          onAttached();
        }
        await this.viewer.onText(filter.push(decoder.decode(chunk, { stream: true })));
      }
    };
    try {
      await this.link.call(
        'terminal',
        { id: this.link.id, sessionId, kind, history, ...size },
        { input: input(), output, signal },
      );
    } finally {
      isOver = true;
      this.unsent = undefined;
      unsent.wakeup.wake();
    }
  }
}
