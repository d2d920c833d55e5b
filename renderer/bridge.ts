import { errorFrom, type ErrorReport } from '../shared/model/errors';
import type { AppEvent, AppMethod, AppParams, AppReply, AppResult, Bridge } from '../shared/protocol/app-api';

declare global {
  interface Window {
    lidhop?: Bridge;
  }
}

const listeners = new Set<(event: AppEvent) => void>();
const announce = (event: AppEvent): void => listeners.forEach((listener) => listener(event));

const SERVER_STOPPED: ErrorReport = {
  code: 'no_guard',
  message: '`lidhop ui` has stopped.',
  hint: 'Run it again, and open the address that it prints.',
};

const RECONNECT_MS = 2000;

/** A browser closes its sockets when the computer sleeps, though `lidhop ui` runs on. */
function reloadIfServed(): void {
  openSocket().addEventListener('open', () => location.reload());
}

const openSocket = (): WebSocket => new WebSocket(`ws://${location.host}/${location.search}`);

/** In a browser, the same API goes over a WebSocket to `lidhop ui`. */
function socketBridge(): Bridge {
  const socket = openSocket();
  const opened = new Promise((resolve) => ['open', 'close'].forEach((name) => socket.addEventListener(name, resolve)));
  const waiting = new Map<number, (reply: AppReply) => void>();
  let callCount = 0;
  socket.addEventListener('close', () => {
    waiting.forEach((resolve) => resolve({ error: SERVER_STOPPED }));
    announce({ kind: 'gone', problem: SERVER_STOPPED });
    setInterval(reloadIfServed, RECONNECT_MS);
  });
  return {
    async call(method, params) {
      await opened;
      if (socket.readyState !== WebSocket.OPEN) return { error: SERVER_STOPPED };
      callCount++;
      const number = callCount;
      socket.send(JSON.stringify({ number, method, params }));
      return new Promise((resolve) => waiting.set(number, resolve));
    },
    onEvent: (listener) =>
      socket.addEventListener('message', ({ data }: MessageEvent<string>) => {
        const message = JSON.parse(data) as { event: AppEvent } | { number: number; reply: AppReply };
        if ('event' in message) return listener(message.event);
        waiting.get(message.number)?.(message.reply);
        waiting.delete(message.number);
      }),
  };
}

const bridge = window.lidhop ?? socketBridge();
bridge.onEvent(announce);

export function listen(listener: (event: AppEvent) => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export async function call<M extends AppMethod>(method: M, params: AppParams<M>): Promise<AppResult<M>> {
  const reply = await bridge.call(method, params);
  if ('error' in reply) throw errorFrom(reply.error);
  return reply.result as AppResult<M>;
}

/** For a call whose result doesn't matter, such as a key press. */
export function callWithoutReply<M extends AppMethod>(method: M, params: AppParams<M>): void {
  void bridge.call(method, params);
}

export function openLink(url: string): void {
  if (!/^https?:\/\//i.test(url)) return;
  if (window.lidhop) callWithoutReply('openLink', { url });
  else window.open(url, '_blank', 'noopener,noreferrer');
}
