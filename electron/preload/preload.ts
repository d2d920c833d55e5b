import { contextBridge, ipcRenderer } from 'electron';
import type { AppEvent, AppReply, Bridge } from '../../shared/protocol/app-api';
import { CHANNELS } from '../../shared/protocol/ipc-channels';

const bridge: Bridge = {
  call: (method, params) => ipcRenderer.invoke(CHANNELS.call, method, params) as Promise<AppReply>,
  onEvent(listener) {
    ipcRenderer.on(CHANNELS.event, (_event, event: AppEvent) => listener(event));
  },
};

contextBridge.exposeInMainWorld('lidhop', bridge);
