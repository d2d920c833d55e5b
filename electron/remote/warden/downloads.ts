import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { messageOf } from '../../../shared/model/errors';
import { CACHEABLE_URL, CACHED_PATH, MISE_PROGRAM } from '../../../shared/protocol/downloads';
import { EGRESS_SOCKET } from '../../../shared/protocol/keeper-calls';
import { logIgnored } from '../../system/debug-log';
import { tunnelThrough } from '../../system/tunnel';
import type { SandboxPaths } from '../paths';
import { serveDownload } from './download-cache';
import { provideMise } from './mise-program';

const MOST_AT_ONCE = 12;

/** Gives a sandbox mise, and the archives that mise asks for. */
export function createDownloadServer(paths: SandboxPaths): Server {
  const cache = {
    folder: join(paths.hostFolder, 'downloads'),
    connect: (target: string) => tunnelThrough(join(paths.link, EGRESS_SOCKET), target),
  };
  let providing: Promise<void> | undefined;
  let underWay = 0;

  async function answer({ url = '' }: IncomingMessage, response: ServerResponse): Promise<void> {
    if (underWay > MOST_AT_ONCE) return void response.writeHead(503).end();
    if (url === `/${MISE_PROGRAM}`) {
      providing ??= provideMise(paths).finally(() => (providing = undefined));
      return providing.then(() => void response.end());
    }
    const wanted = url.startsWith(CACHED_PATH) ? url.slice(CACHED_PATH.length) : '';
    if (new RegExp(CACHEABLE_URL).test(wanted)) await serveDownload(new URL(wanted), response, cache);
    else response.writeHead(404).end();
  }

  const server = createServer((request, response) => {
    underWay++;
    void answer(request, response)
      .catch((error: unknown) => {
        logIgnored('fetch a download for the sandbox')(error);
        // mise would wait and try again after a 5xx, and the keeper has a second way to try.
        if (response.headersSent) response.destroy();
        else response.writeHead(424).end(messageOf(error));
      })
      .finally(() => underWay--);
  });
  server.maxConnections = 4 * MOST_AT_ONCE;
  return server;
}
