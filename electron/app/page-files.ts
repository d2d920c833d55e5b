import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { isSafePath } from '../../shared/model/repo-path';
import { logIgnored } from '../system/debug-log';

const CONTENT_TYPES: Partial<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
};

/** xterm.js colours its cells with inline styles. They can leak nothing, since the page can request no other site. */
const CONTENT_SECURITY_POLICY = [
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
  const type = CONTENT_TYPES[extname(name)];
  if (!type || !isSafePath(name)) return undefined;
  const body = await readFile(join(__dirname, 'renderer', name)).catch(logIgnored('read a file of the window'));
  const headers = {
    'content-security-policy': CONTENT_SECURITY_POLICY,
    'x-content-type-options': 'nosniff',
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-store',
    'content-type': type,
  };
  return body && { body, headers };
}
