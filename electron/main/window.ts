import { join } from 'node:path';
import { BrowserWindow, ipcMain, session } from 'electron';
import { type AppRequest, type AppState, requestSchema } from '../../shared/api';
import { CHANNELS } from '../../shared/channels';

/** The one window. Closing it leaves the tray. */
export class MainWindow {
  private window?: BrowserWindow;

  constructor(onRequest: (request: AppRequest) => void) {
    session.defaultSession.setPermissionRequestHandler((_contents, _permission, answer) => answer(false));
    ipcMain.on(CHANNELS.request, (event, payload: unknown) => {
      const request = requestSchema.safeParse(payload).data;
      if (request && event.senderFrame === this.window?.webContents.mainFrame) onRequest(request);
    });
  }

  open(): void {
    if (this.window) return this.window.show();
    const window = new BrowserWindow({
      title: 'Lidhop',
      width: 900,
      height: 560,
      minWidth: 640,
      minHeight: 360,
      show: false,
      autoHideMenuBar: true,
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
    window.once('ready-to-show', () => window.show()).once('closed', () => (this.window = undefined));
    void window.loadFile(join(__dirname, 'renderer', 'index.html'));
    this.window = window;
  }

  show(state: AppState): void {
    this.window?.webContents.send(CHANNELS.state, state);
  }
}
