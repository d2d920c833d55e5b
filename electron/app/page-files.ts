import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { isSafePath } from '../../shared/model/repo-path';
import { ignore } from '../system/async';

const TYPES: Partial<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
};

/** xterm.js colours its cells with inline styles. With no way out for a request, a style can carry nothing away. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** One of the renderer's files, with the headers that both the app and `lidhop ui` serve it under. */
export async function pageFile(
  pathname: string,
): Promise<{ body: Buffer; headers: Record<string, string> } | undefined> {
  const name = pathname === '/' ? 'index.html' : pathname.slice(1);
  const type = TYPES[extname(name)];
  const body = type && isSafePath(name) ? await readFile(join(__dirname, 'renderer', name)).catch(ignore) : undefined;
  const headers = {
    'content-security-policy': POLICY,
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-store',
  };
  return body && { body, headers: { ...headers, 'content-type': type ?? '' } };
}
