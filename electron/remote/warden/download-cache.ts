// The host's copies of tool archives. A sandbox can only name a URL: the warden fetches it, and keeps it under that URL.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream } from 'node:fs';
import { open, rename, rm, utimes } from 'node:fs/promises';
import { type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { connect as connectTls } from 'node:tls';
import { formatAllowRule, isAddress, ruleForUrl } from '../../../shared/model/network-policy';
import { GIGABYTE, MINUTE } from '../../../shared/text/quantities';
import { noop } from '../../system/async';
import { listFolder, lstatIfExists, makePrivateFolder } from '../../system/files';

const MOST_REDIRECTS = 5;
const LONGEST_ETAG = 100;

export interface CacheOptions {
  folder: string;
  /** Connects as the sandbox would, so that its network policy decides. */
  connect: (target: string) => Promise<Socket>;
  mostBytes?: number;
}

async function get(
  url: URL,
  etag: string | undefined,
  options: CacheOptions,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  for (let redirects = 0, at = url; redirects <= MOST_REDIRECTS && /^https?:$/.test(at.protocol); redirects++) {
    const place = ruleForUrl(at.origin);
    const { host } = place;
    const tunnel = await options.connect(formatAllowRule(place));
    const socket =
      at.protocol === 'https:' ? connectTls({ socket: tunnel, host, servername: isAddress(host) ? '' : host }) : tunnel;
    const headers = { host: at.host, 'user-agent': 'lidhop', ...(etag && { 'if-none-match': etag }) };
    const asking = request({ path: at.pathname + at.search, headers, signal, createConnection: () => socket });
    asking.setTimeout(MINUTE, () => asking.destroy(new Error(`${host} has stopped answering.`)));
    asking.once('close', () => tunnel.destroy());
    // Once there is an answer, a failure shows as the end of that.
    for (const emitter of [asking, tunnel]) emitter.on('error', noop);
    const [answer] = (await once(asking.end(), 'response')) as [IncomingMessage];
    const { location } = answer.headers;
    if (location === undefined || answer.statusCode === 304 || answer.statusCode === 200) return answer;
    answer.destroy();
    at = new URL(location, at);
  }
  throw new Error(`${url.host} redirects too often, or not to HTTP.`);
}

/** Removes the files that were used longest ago. */
async function makeRoom(folder: string, room: number): Promise<void> {
  const paths = (await listFolder(folder)).map((name) => join(folder, name));
  const files = await Promise.all(paths.map(async (path) => ({ path, info: await lstatIfExists(path) })));
  let total = 0;
  for (const { path, info } of files.sort((a, b) => (b.info?.mtimeMs ?? 0) - (a.info?.mtimeMs ?? 0))) {
    total += info?.size ?? 0;
    if (total > room) await rm(path, { force: true });
  }
}

/** Passes the answer on as it arrives. It becomes `file` only once it is whole. */
async function keep(answer: IncomingMessage, response: ServerResponse, file: string): Promise<void> {
  const unfinished = join(dirname(file), `unfinished-${randomUUID()}`);
  const copy = await open(unfinished, 'wx', 0o600);
  try {
    await pipeline(
      answer,
      async function* (chunks: AsyncIterable<Buffer>) {
        let last: Buffer | undefined;
        for await (const chunk of chunks) {
          await copy.writeFile(chunk);
          if (last) yield last;
          last = chunk;
        }
        // Before the last bytes, since a client that has them all hangs up.
        await rename(unfinished, file);
        if (last) yield last;
      },
      response,
    );
  } finally {
    await copy.close();
    await rm(unfinished, { force: true });
  }
}

/**
 * Answers with the file at `url`. Its server is asked each time whether the copy is still right, so a sandbox gets
 * nothing that it couldn't fetch itself.
 */
export async function serveDownload(url: URL, response: ServerResponse, options: CacheOptions): Promise<void> {
  const { folder, mostBytes = 4 * GIGABYTE } = options;
  const hungUp = new AbortController();
  response.once('close', () => hungUp.abort());
  const prefix = `${createHash('sha256').update(url.href).digest('hex')}.`;
  const copyName = (await listFolder(folder)).find((name) => name.startsWith(prefix));
  const copyEtag = copyName && Buffer.from(copyName.slice(prefix.length), 'base64url').toString();
  const answer = await get(url, copyEtag, options, hungUp.signal);

  if (copyName && answer.statusCode === 304) {
    answer.destroy();
    await utimes(join(folder, copyName), new Date(), new Date());
    return pipeline(createReadStream(join(folder, copyName)), response);
  }
  const { etag = '', 'content-length': length } = answer.headers;
  response.writeHead(answer.statusCode ?? 502, length === undefined ? {} : { 'content-length': length });
  const isKept =
    answer.statusCode === 200 && etag !== '' && etag.length <= LONGEST_ETAG && Number(length) <= mostBytes / 4;
  if (!isKept) return pipeline(answer, response);
  if (copyName) await rm(join(folder, copyName), { force: true });
  await makePrivateFolder(folder);
  await makeRoom(folder, mostBytes - Number(length));
  await keep(answer, response, join(folder, prefix + Buffer.from(etag).toString('base64url')));
  // Other downloads may have been under way meanwhile.
  await makeRoom(folder, mostBytes);
}
