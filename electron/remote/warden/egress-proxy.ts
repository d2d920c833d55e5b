import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import {
  createServer,
  type IncomingMessage,
  request as httpRequest,
  type Server,
  type ServerResponse,
} from 'node:http';
import { connect, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../../../shared/model/errors';
import { type Egress, formatAllowRule, mayConnect, mayResolve, normalHost } from '../../../shared/model/network-policy';
import { noop } from '../../system/async';
import { splice } from '../../system/sockets';
import { endToEndHeaders, rawResponse } from './http';

const CONNECT_MS = 10_000;
const MOST_CONNECTIONS = 512;

type Policy = Omit<Egress, 'ownAddresses'>;

class Denied extends Error {}

/** The sandbox's only way out: an HTTP proxy that decides on the address that it is about to connect to. */
export class EgressProxy {
  readonly server: Server;
  private policy: Policy = { mode: 'none', rules: [] };
  /** Each open connection, with a test of whether a new policy still allows it. */
  private readonly open = new Map<Socket, (egress: Egress) => boolean>();

  constructor(private readonly onDenied: (host: string, port: number) => void) {
    this.server = createServer({ requestTimeout: 0 }, (request, response) => {
      this.forward(request, response).catch((error: unknown) => {
        if (response.headersSent) response.destroy();
        else
          response
            .writeHead(error instanceof Denied ? 403 : 502, { connection: 'close' })
            .end(`Lidhop: ${messageOf(error)}\n`);
      });
    });
    this.server.maxConnections = MOST_CONNECTIONS;
    this.server.on('connect', (request: IncomingMessage, client: Duplex, head: Buffer) => {
      // Until the tunnel is up, an error only means that the client hung up. After that, `splice` handles it.
      client.on('error', noop);
      this.tunnel(request, client, head).catch((error: unknown) => {
        client.end(
          rawResponse(error instanceof Denied ? '403 Forbidden' : '502 Bad Gateway', `Lidhop: ${messageOf(error)}\n`),
        );
      });
    });
  }

  private get egress(): Egress {
    return {
      ...this.policy,
      ownAddresses: Object.values(networkInterfaces()).flatMap((list) => list?.map(({ address }) => address) ?? []),
    };
  }

  /** Also closes the open connections that the new policy would not have allowed. */
  setPolicy(policy: Policy): void {
    this.policy = policy;
    const { egress } = this;
    for (const [socket, isAllowed] of this.open) if (!isAllowed(egress)) socket.destroy();
  }

  private async dial(typedHost: string, port: number): Promise<Socket> {
    const host = normalHost(typedHost);
    const addresses = mayResolve(this.egress, host, port) ? await lookup(host, { all: true }) : [];
    const allowed = addresses
      .filter(({ address }) => mayConnect(this.egress, host, address, port))
      .sort((a, b) => a.family - b.family);
    if (allowed.length === 0) {
      this.onDenied(host.slice(0, 253), port);
      throw new Denied(`the sandbox’s network policy does not allow ${formatAllowRule({ host, port })}.`);
    }
    let failure: unknown;
    for (const { address } of allowed) {
      const socket = connect({ host: address, port, allowHalfOpen: true, noDelay: true });
      // The sandbox is told of a failure: by the proxy's answer, or by the end of its connection.
      socket.on('error', noop);
      this.open.set(socket, (egress) => mayConnect(egress, host, address, port));
      socket.once('close', () => this.open.delete(socket));
      try {
        await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_MS) });
        return socket;
      } catch (error) {
        socket.destroy();
        failure = error;
      }
    }
    throw failure;
  }

  private async tunnel(request: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const [, host = '', port] = /^(.+):(\d{1,5})$/.exec(request.url ?? '') ?? [];
    if (!port || Number(port) > 65535) throw new Error('CONNECT needs a host and a port.');
    const server = await this.dial(host, Number(port));
    if (client.destroyed) {
      server.destroy();
      return;
    }
    client.write('HTTP/1.1 200 Connected\r\n\r\n');
    server.write(head);
    splice(client, server);
  }

  private async forward(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(request.url ?? '');
    if (url.protocol !== 'http:') throw new Error('use CONNECT for anything but plain HTTP.');
    const socket = await this.dial(url.hostname, Number(url.port || 80));
    response.once('close', () => socket.destroy());
    const headers = { ...endToEndHeaders(request.headers), host: url.host };
    const upstream = httpRequest({
      createConnection: () => socket,
      method: request.method,
      path: url.pathname + url.search,
      headers,
    });
    // A failure is thrown below, while waiting for the response or while passing it on.
    request.pipe(upstream.on('error', noop));
    const [answer] = (await once(upstream, 'response')) as [IncomingMessage];
    await pipeline(answer, response.writeHead(answer.statusCode ?? 502, endToEndHeaders(answer.headers)));
  }
}
