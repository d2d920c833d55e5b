import type { IncomingHttpHeaders } from 'node:http';

const PER_HOP = [
  'host',
  'connection',
  'keep-alive',
  'proxy-connection',
  'proxy-authorization',
  'transfer-encoding',
  'te',
  'upgrade',
  'expect',
];

/** The headers that a proxy passes on. */
export function endToEndHeaders(headers: IncomingHttpHeaders, ...alsoDropped: string[]): IncomingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !PER_HOP.includes(name) && !alsoDropped.includes(name)),
  );
}

/** A whole response, for a socket that the HTTP server has already let go of. */
export function rawResponse(status: string, text = ''): string {
  return `HTTP/1.1 ${status}\r\nContent-Type: text/plain\r\nContent-Length: ${Buffer.byteLength(text)}\r\nConnection: close\r\n\r\n${text}`;
}
