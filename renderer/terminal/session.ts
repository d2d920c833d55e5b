import { FitAddon } from '@xterm/addon-fit';
import { SearchAddon } from '@xterm/addon-search';
import { WebLinksAddon } from '@xterm/addon-web-links';
import { type ITheme, Terminal } from '@xterm/xterm';
import type { AppParams } from '../../shared/protocol/app-api';
import { call, callWithoutReply, listen, openLink } from '../bridge';

/** The terminal is dark in both colour schemes, because the agents' own colours are chosen for a dark terminal. */
const THEME: ITheme = {
  background: '#101114',
  foreground: '#ececf1',
  cursor: '#a5abff',
  selectionBackground: '#4a51d880',
  red: '#ff8585',
  green: '#6fd6a0',
  yellow: '#f0c070',
  blue: '#8fa8ff',
  magenta: '#d9a0f5',
  cyan: '#72cfe6',
  brightBlack: '#9a9da8',
};
const SCROLLBACK_LINES = 10_000;
const HIDE_CURSOR = '\x1b[?25l';
const IS_MAC = navigator.userAgent.includes('Mac');

export interface TerminalEvents {
  onLink: (isUp: boolean) => void;
  onFind: () => void;
  /** The user wants the keyboard back from the terminal. */
  onLeave: () => void;
}

/** An xterm.js terminal, fed with one of a sandbox's streams. */
export class TerminalSession {
  readonly ended: Promise<unknown>;
  private readonly terminal: Terminal;
  private readonly search = new SearchAddon();
  private readonly disposers: (() => void)[];

  constructor(element: HTMLElement, source: Omit<AppParams<'view'>, 'pane' | 'size'>, events: TerminalEvents) {
    const pane = crypto.randomUUID();
    const isLog = source.kind === 'log';
    const terminal = new Terminal({
      theme: THEME,
      fontFamily: getComputedStyle(element).getPropertyValue('--mono'),
      fontSize: 12.5,
      lineHeight: isLog ? 1.3 : 1.1,
      scrollback: SCROLLBACK_LINES,
      minimumContrastRatio: 4.5,
      disableStdin: isLog,
      cursorInactiveStyle: isLog ? 'none' : 'outline',
    });
    const fit = new FitAddon();
    for (const addon of [fit, this.search, new WebLinksAddon((_event, url) => openLink(url))])
      terminal.loadAddon(addon);
    terminal.open(element);
    terminal.attachCustomKeyEventHandler((event) => this.isForTerminal(event, isLog, events));
    fit.fit();
    if (isLog) terminal.write(HIDE_CURSOR);
    this.terminal = terminal;

    terminal.onData((keys) => callWithoutReply('type', { pane, keys, isBinary: false }));
    terminal.onBinary((keys) => callWithoutReply('type', { pane, keys, isBinary: true }));
    terminal.onResize((size) => callWithoutReply('resize', { pane, size }));
    const observer = new ResizeObserver(() => fit.fit());
    observer.observe(element);
    const stopListening = listen((event) => {
      if (event.kind === 'link' && event.pane === pane) events.onLink(event.isUp);
      if (event.kind === 'text' && event.pane === pane)
        terminal.write(event.text, () => callWithoutReply('acknowledge', { pane, length: event.text.length }));
    });
    this.disposers = [
      stopListening,
      () => observer.disconnect(),
      () => callWithoutReply('closeView', { pane }),
      () => terminal.dispose(),
    ];
    this.ended = call('view', { ...source, pane, size: { cols: terminal.cols, rows: terminal.rows } });
    // Arrowing along the tabs must not drop the keyboard into a terminal.
    if (!isLog && !document.activeElement?.matches('[role=tab]:focus-visible, textarea, .question *')) terminal.focus();
  }

  private isForTerminal(event: KeyboardEvent, isLog: boolean, { onFind, onLeave }: TerminalEvents): boolean {
    const isShortcut = IS_MAC ? event.metaKey : event.ctrlKey && (event.shiftKey || isLog);
    const key = event.key.toLowerCase();
    let action: (() => void) | undefined;
    if (event.ctrlKey && key === ']') action = onLeave;
    else if (isShortcut && key === 'f') action = onFind;
    else if (isShortcut && key === 'c') action = () => void this.copy();
    // A log takes only the keys that scroll it. Pasting is left to the browser.
    if (!action) return isLog ? event.shiftKey && key.startsWith('page') : !(isShortcut && key === 'v');
    event.preventDefault();
    if (event.type === 'keydown') action();
    return false;
  }

  /** Returns whether there is a match. */
  find(text: string, isBackwards: boolean): boolean {
    return isBackwards ? this.search.findPrevious(text) : this.search.findNext(text, { incremental: true });
  }

  findNext(text: string): boolean {
    return this.search.findNext(text);
  }

  /** Copies the selection, or everything if nothing is selected. */
  async copy(): Promise<void> {
    const { terminal } = this;
    const takesAll = !terminal.hasSelection();
    if (takesAll) terminal.selectAll();
    const text = terminal.getSelection().trimEnd();
    if (takesAll) terminal.clearSelection();
    await navigator.clipboard.writeText(text);
  }

  focus(): void {
    this.terminal.focus();
  }

  close(): void {
    for (const dispose of this.disposers) dispose();
  }
}
