import { contextBridge, ipcRenderer } from 'electron';
import type { AppState, Bridge } from '../../shared/api';
import { CHANNELS } from '../../shared/channels';

const bridge: Bridge = {
  request: (request) => ipcRenderer.send(CHANNELS.request, request),
  onState: (listener) => void ipcRenderer.on(CHANNELS.state, (_event, state: AppState) => listener(state)),
};

contextBridge.exposeInMainWorld('lidhop', bridge);
