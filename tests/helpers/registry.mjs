import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { LAB } from '../lab/places.mjs';
import { read } from './index.mjs';

export const MODULES = join(LAB, 'agents/node_modules');
export const CLAUDE_PACKAGES = ['claude-code', `claude-code-linux-${process.arch}`].map((name) =>
  join(MODULES, '@anthropic-ai', name),
);

/**
 * An npm registry on loopback that serves folders as packages, and any other `files`. `@private` ones need the token.
 * A package that is packed already is given as `{ manifest, tarball }`.
 */
export async function startRegistry(s, folders, files = {}) {
  const packuments = {};
  const server = createServer((request, response) => {
    const path = decodeURIComponent(request.url.slice(1));
    if (path.startsWith('@private') && request.headers.authorization !== 'Bearer lab-token')
      return response.writeHead(401).end('{}');
    if (files[path]) return createReadStream(files[path]).pipe(response);
    response
      .writeHead(packuments[path] ? 200 : 404, { 'content-type': 'application/json' })
      .end(JSON.stringify(packuments[path] ?? {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const address = `127.0.0.1:${server.address().port}`;
  for (const [number, folder] of folders.entries()) {
    const manifest = folder.manifest ?? JSON.parse(read(folder, 'package.json'));
    const path = `${manifest.name}/-/${number}.tgz`;
    const file = folder.tarball ?? join(s.folder, `${number}.tgz`);
    if (!folder.tarball) await s.laptop.sh(folder, `tar -cf ${file} --transform 's,^[.],package,' .`);
    files[path] = file;
    const dist = {
      tarball: `http://${address}/${path}`,
      integrity: `sha512-${createHash('sha512').update(readFileSync(file)).digest('base64')}`,
    };
    packuments[manifest.name] ??= { name: manifest.name, 'dist-tags': { latest: manifest.version }, versions: {} };
    packuments[manifest.name].versions[manifest.version] = { ...manifest, dist };
  }
  return address;
}
