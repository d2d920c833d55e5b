// The sandbox's way to its repo's origin. It adds the token, which the sandbox never sees, to the few requests that are allowed.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { finished, pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { FORGE_KEY } from '../../../shared/model/agents';
import { LidhopError, messageOf } from '../../../shared/model/errors';
import { PULL_REQUEST_PATH, pullRequestSchema, type PushAccess, repoUrlOf } from '../../../shared/model/push';
import { pushAccessOf } from '../../../shared/model/spec';
import { MEGABYTE } from '../../../shared/text/quantities';
import { openPullRequest } from '../../forges/api-calls';
import { checkedPush } from '../../forges/checked-push';
import { connectToForge } from '../../forges/connection';
import { type GitService, RemoteRepo } from '../../forges/remote-repo';
import { noop, SerialQueue } from '../../system/async';
import { collect, limitBytes } from '../../system/byte-reader';
import { parseRow } from '../../system/json-rows';
import type { Bytes } from '../../system/run';
import type { Warden } from './warden';

const MOST_CONNECTIONS = 16;
const MOST_REFUSALS_LOGGED = 10;
const GIT_REQUEST = /^\/([\w.+~/-]+?)(?:\.git)?\/+(info\/refs\?service=)?(git-(?:upload|receive)-pack)$/;
/** The client's own headers that a fetch needs. */
const FETCH_HEADERS = ['git-protocol', 'content-encoding', 'content-length'];

interface Answer {
  status?: number;
  headers: Record<string, string>;
  body: Bytes;
}

/** git shows the text of a plain answer to its first request. */
const plainAnswer = (status: number, text: string): Answer => ({
  status,
  headers: { 'content-type': 'text/plain; charset=utf-8' },
  body: [Buffer.from(`${text}\n`)],
});

const refusal = (reason: string): Error => new LidhopError('push_refused', reason);

/** Leaving it early doesn't close the connection, so the client still gets its answer. */
function bodyOf(request: IncomingMessage): Bytes {
  if (request.headers['content-encoding'] !== 'gzip') return request.iterator({ destroyOnReturn: false });
  const unzipped = createGunzip().on('error', noop);
  finished(request).catch((error: Error) => unzipped.destroy(error));
  return request.pipe(unzipped);
}

class ForgeProxy {
  /** One change at a time: pushes share a file, and two requests for one pull request must not both open it. */
  private readonly changes = new SerialQueue();

  constructor(
    private readonly warden: Warden,
    private readonly access: PushAccess,
  ) {}

  /** A change gets no `signal`, or a sandbox could keep it out of the log by hanging up. */
  private origin(signal?: AbortSignal): RemoteRepo {
    const token = this.warden.memory.keys[FORGE_KEY];
    const { baseUrl, repo } = this.access;
    if (token?.baseUrl !== baseUrl)
      throw refusal(`the server has no token for ${baseUrl} now; the user’s \`lidhop resume\` sends the saved one`);
    return new RemoteRepo(connectToForge({ ...token, baseUrl }, signal), repo);
  }

  /** A standby or a rehearsal may fetch, and only the owner of the session changes anything. */
  private requireSession(): void {
    if (this.warden.state.ownership.owner !== 'sandbox')
      throw refusal('nothing is pushed from a sandbox that does not have the session');
  }

  private async push(request: IncomingMessage): Promise<Bytes> {
    const { warden, access } = this;
    const { objectFormat, limits } = warden.state.spec;
    this.requireSession();
    const { answer, pushed, refused } = await checkedPush(this.origin(), bodyOf(request), {
      branches: access.branches,
      format: objectFormat,
      mostBytes: limits.bytes,
      packFile: join(warden.paths.folder, 'push.pack'),
    });
    for (const event of pushed) warden.apply({ type: 'branchPushed', ...event });
    for (const event of refused.slice(0, MOST_REFUSALS_LOGGED)) warden.apply({ type: 'pushRefused', ...event });
    return [answer];
  }

  private async pullRequest(request: IncomingMessage): Promise<Answer> {
    this.requireSession();
    const text = await collect(limitBytes(bodyOf(request), MEGABYTE, () => refusal('its text is too long')));
    const wanted = pullRequestSchema.safeParse(parseRow(text)).data;
    if (!wanted) throw refusal('it needs a title of at most 255 characters, and a body of at most 60,000');
    const url = await openPullRequest(this.origin(), this.access.branches, wanted);
    this.warden.apply({ type: 'pullRequestOpened', branch: wanted.head, url });
    return plainAnswer(200, url);
  }

  private async git(request: IncomingMessage, signal: AbortSignal): Promise<Answer> {
    const { access } = this;
    const url = request.url ?? '';
    const [, path = '', isFirst, name] = GIT_REQUEST.exec(url) ?? [];
    const service = name as GitService;
    // git rewrites URLs by their beginning, so `me/shop-docs` comes here too. It is sent back to the network, without the token.
    if (path !== access.repo && path.startsWith(access.repo) && isFirst && service === 'git-upload-pack')
      return { status: 302, headers: { location: access.baseUrl + url }, body: [] };
    if (path !== access.repo || request.method !== (isFirst ? 'GET' : 'POST'))
      throw refusal(`only ${repoUrlOf(access)} can be fetched from and pushed to`);

    const repo = this.origin(signal);
    const headers = { 'content-type': `application/x-${service}-${isFirst ? 'advertisement' : 'result'}` };
    if (service === 'git-receive-pack') {
      this.requireSession();
      return {
        headers,
        body: await (isFirst ? repo.advertisement(service) : this.changes.run(() => this.push(request))),
      };
    }
    const passed = Object.fromEntries(
      FETCH_HEADERS.flatMap((header) => (request.headers[header] ? [[header, String(request.headers[header])]] : [])),
    );
    if (isFirst) delete passed['content-length'];
    const body = request.iterator({ destroyOnReturn: false });
    return { headers, body: await (isFirst ? repo.advertisement(service, passed) : repo.call(service, body, passed)) };
  }

  private async answer(request: IncomingMessage, signal: AbortSignal): Promise<Answer> {
    const url = request.url ?? '';
    if (url.includes('/info/lfs/')) {
      const body = [Buffer.from(JSON.stringify({ message: 'Lidhop does not pass Git LFS on.' }))];
      return { status: 501, headers: { 'content-type': 'application/vnd.git-lfs+json' }, body };
    }
    const isPullRequest = url === PULL_REQUEST_PATH;
    try {
      return await (isPullRequest ? this.changes.run(() => this.pullRequest(request)) : this.git(request, signal));
    } catch (error) {
      const what = isPullRequest ? 'a pull request' : `a ${url.endsWith('receive-pack') ? 'push' : 'fetch'}`;
      if (!signal.aborted) this.warden.apply({ type: 'pushRefused', what, reason: messageOf(error) });
      // A 401 would make git ask for a password.
      return plainAnswer(403, `Lidhop refused ${what}: ${messageOf(error)}`);
    }
  }

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const hungUp = new AbortController();
    response.once('close', () => hungUp.abort());
    const { status = 200, headers, body } = await this.answer(request, hungUp.signal);
    // git reads no answer until it has sent the whole of a push.
    await finished(request.unpipe().resume());
    await pipeline(body, response.writeHead(status, headers));
  }
}

/** Undefined for a sandbox that may not push. */
export function createForgeProxy(warden: Warden): Server | undefined {
  const access = pushAccessOf(warden.state.spec);
  if (!access) return undefined;
  const proxy = new ForgeProxy(warden, access);
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    // The sandbox hung up or the forge did, and git reports that itself.
    proxy.serve(request, response).catch(() => response.destroy());
  });
  server.maxConnections = MOST_CONNECTIONS;
  // git may pack for minutes between two requests on one connection.
  server.keepAliveTimeout = 0;
  return server;
}
