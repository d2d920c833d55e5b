import { join } from 'node:path';
import { BrowserWindow, ipcMain, nativeTheme, protocol, session } from 'electron';
import type { WindowDestination } from '../../shared/protocol/app-api';
import { CHANNELS } from '../../shared/protocol/ipc-channels';
import type { App } from '../app/app';
import { type Client, connectClient } from '../app/client';
import { pageFile } from '../app/page-files';

/** The page has a scheme of its own, since a page from file:// may read other files. */
const PAGE_URL = 'lidhop://app/';
/** The window may copy when the user asks it to, and nothing else. */
const isGranted = (permission: string): boolean => permission === 'clipboard-sanitized-write';

/** Must be called before the app is ready. */
export function registerPageScheme(): void {
  protocol.registerSchemesAsPrivileged([{ scheme: 'lidhop', privileges: { standard: true, secure: true } }]);
}

/** The one window. When it is closed, the app runs on in the tray. */
export class MainWindow {
  private window?: BrowserWindow;
  private client?: Client;

  constructor(private readonly app: App) {
    session.defaultSession.setPermissionRequestHandler((_contents, permission, answer) =>
      answer(isGranted(permission)),
    );
    session.defaultSession.setPermissionCheckHandler((_contents, permission) => isGranted(permission));
    protocol.handle('lidhop', async ({ url }) => {
      const file = await pageFile(new URL(url).pathname);
      return new Response(file && new Uint8Array(file.body), { status: file ? 200 : 404, headers: file?.headers });
    });
    ipcMain.handle(CHANNELS.call, ({ senderFrame }, method: unknown, params: unknown) => {
      const { window } = this;
      if (!window || senderFrame !== window.webContents.mainFrame || senderFrame.url !== PAGE_URL)
        throw new Error('Not Lidhop’s window.');
      // A page that has loaded afresh has none of the old one's panes.
      if (method === 'hello') {
        this.client?.close();
        this.client = connectClient(app, (event) => {
          if (!window.isDestroyed()) window.webContents.send(CHANNELS.event, event);
        });
      }
      return this.client?.call(method, params);
    });
  }

  get isOpen(): boolean {
    return this.window !== undefined;
  }

  get isInFront(): boolean {
    return this.window?.isFocused() ?? false;
  }

  open(destination?: WindowDestination): void {
    if (destination && this.client) this.app.emit({ kind: 'navigate', destination });
    else if (destination) this.app.destination = destination;
    if (this.window?.isMinimized()) this.window.restore();
    if (this.window) return this.window.show();
    const window = new BrowserWindow({
      title: 'Lidhop',
      width: 1120,
      height: 720,
      minWidth: 860,
      minHeight: 520,
      show: false,
      backgroundColor: nativeTheme.shouldUseDarkColors ? '#16171a' : '#ffffff',
      icon: join(__dirname, 'renderer', 'icon.png'),
      webPreferences: {
        preload: join(__dirname, 'preload.cjs'),
        sandbox: true,
        contextIsolation: true,
        spellcheck: false,
      },
    });
    window.webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
    window.webContents.on('will-navigate', (event) => event.preventDefault());
    window.webContents.on('render-process-gone', (_event, { reason }) => {
      if (reason === 'crashed') window.reload();
    });
    window.once('ready-to-show', () => window.show());
    window.once('closed', () => {
      this.client?.close();
      this.app.sshPrompts.answer(false);
      this.window = undefined;
      this.client = undefined;
    });
    void window.loadURL(PAGE_URL);
    this.window = window;
  }
}
