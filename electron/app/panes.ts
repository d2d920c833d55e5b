import type { LogEntry } from '../../shared/model/warden-state';
import type { AppEvent } from '../../shared/protocol/app-api';
import type { TerminalSize } from '../../shared/protocol/calls';
import { colouredText } from '../../shared/text/plain-text';
import { logPieces } from '../../shared/view/log-pieces';
import { COLOURS, isAboutSession } from '../../shared/view/log-text';
import { followLog, Screen } from '../client/terminal';
import { findSandbox, linkTo, openTerminal } from '../engine';
import { type Deferred, deferred } from '../system/async';
import type { App } from './app';
import type { AppHandlers } from './handlers';

// Flow control, in characters that were sent to a pane and that it has not yet drawn.
const PAUSE_ABOVE = 200_000;
const RESUME_BELOW = 50_000;
const SCROLLBACK_LINES = 2000;

/** Dim text is drawn in the theme's grey, which unlike half-bright text has a known contrast. */
const PANE_COLOURS = { ...COLOURS, dim: 90 };

function toTerminalText(entry: LogEntry): string {
  const pieces = logPieces(entry).map((piece) =>
    typeof piece === 'string' ? colouredText(piece) : `\x1b[${PANE_COLOURS[piece[0]]}m${colouredText(piece[1])}\x1b[0m`,
  );
  return `${pieces.join('')}\x1b[0m\n`.replaceAll('\n', '\r\n');
}

class Pane {
  readonly closing = new AbortController();
  screen?: Screen;
  size?: TerminalSize;
  private undrawn = 0;
  private caughtUp: Deferred<void> = deferred();

  constructor(private readonly send: (text: string) => void) {}

  async show(text: string): Promise<void> {
    this.send(text);
    this.undrawn += text.length;
    if (this.undrawn <= PAUSE_ABOVE || this.closing.signal.aborted) return;
    this.caughtUp = deferred();
    await this.caughtUp.promise;
  }

  acknowledge(length: number): void {
    this.undrawn -= length;
    if (this.undrawn < RESUME_BELOW) this.caughtUp.resolve();
  }

  close(): void {
    this.closing.abort();
    this.caughtUp.resolve();
  }
}

/** The terminal panes of one window. A slow window holds back only its own stream. */
export class Panes {
  private readonly panes = new Map<string, Pane>();

  constructor(
    private readonly app: App,
    private readonly send: (event: AppEvent) => void,
  ) {}

  readonly handlers: AppHandlers<'openTerminal' | 'view' | 'type' | 'resize' | 'acknowledge' | 'closeView'> = {
    openTerminal: ({ id, sessionId, kind }) =>
      this.app.perform(id, kind === 'shell' ? 'Opening a shell' : 'Opening the agent’s terminal', async () =>
        openTerminal(this.app.engine, await findSandbox(this.app.engine, { id, cwd: '/' }), kind, sessionId),
      ),
    view: async ({ id, sessionId, pane: name, kind, size }) => {
      const { engine, logs } = this.app;
      const pane = new Pane((text) => this.send({ kind: 'text', pane: name, text }));
      const viewer = {
        signal: pane.closing.signal,
        onLink: (isUp: boolean) => this.send({ kind: 'link', pane: name, isUp }),
      };
      this.panes.get(name)?.close();
      this.panes.set(name, pane);
      try {
        const view = this.app.state.sandboxes.find((sandbox) => sandbox.id === id);
        const show = async (entry: LogEntry): Promise<void> => {
          if (isAboutSession(entry, sessionId)) await pane.show(toTerminalText(entry));
        };
        const cached = view && kind === 'log' ? logs.entriesOf(view) : [];
        for (const entry of cached) await show(entry);
        const link = linkTo(engine, await findSandbox(engine, { id, cwd: '/' }));
        if (kind === 'log')
          return await followLog(link, viewer, cached.at(-1)?.seq ?? 0, (entry) => {
            if (view) logs.add(view, entry);
            return show(entry);
          });
        pane.screen = new Screen(link, {
          ...viewer,
          kind,
          sessionId,
          size: pane.size ?? size,
          history: SCROLLBACK_LINES,
          onText: (text) => pane.show(text),
        });
        await pane.screen.ended;
      } finally {
        if (this.panes.get(name) === pane) this.panes.delete(name);
      }
    },
    type: ({ pane, keys, isBinary }) =>
      this.panes.get(pane)?.screen?.type(Buffer.from(keys, isBinary ? 'latin1' : 'utf8')),
    resize: ({ pane: name, size }) => {
      const pane = this.panes.get(name);
      if (pane) pane.size = size;
      pane?.screen?.resize(size);
    },
    acknowledge: ({ pane, length }) => this.panes.get(pane)?.acknowledge(length),
    closeView: ({ pane }) => this.panes.get(pane)?.close(),
  };

  close(): void {
    for (const pane of this.panes.values()) pane.close();
  }
}
