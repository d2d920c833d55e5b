import { contextBridge, ipcRenderer } from 'electron';
import type { AppEvent, Bridge, Reply } from '../../shared/protocol/app-api';
import { CHANNELS } from '../../shared/protocol/ipc-channels';

const bridge: Bridge = {
  call: (method, params) => ipcRenderer.invoke(CHANNELS.call, method, params) as Promise<Reply>,
  onEvent: (listener) => void ipcRenderer.on(CHANNELS.event, (_event, event: AppEvent) => listener(event)),
};

contextBridge.exposeInMainWorld('lidhop', bridge);
