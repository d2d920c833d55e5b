import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { connect, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex, Writable } from 'node:stream';
import { messageOf } from '../../../shared/model/errors';
import { type Egress, formatAllowRule, normalHost } from '../../../shared/model/network-policy';
import { LOOKUP_PATH, OWN_CALL_HEADER } from '../../../shared/protocol/network';
import { isOwnTrafficHost } from '../../agents/own-traffic';
import { noop } from '../../system/async';
import { connectThrough } from '../../system/proxy';
import { splice } from '../../system/sockets';
import { forwardHttp } from './egress-http';
import { type Destination, type Route, routesTo } from './egress-route';
import { answerLookup } from './egress-names';
import { hostNetwork } from './host-network';
import { rawResponse } from './http';

const CONNECT_MS = 10_000;
const MOST_CONNECTIONS = 512;

type Policy = Omit<Egress, 'ownAddresses'>;

class Denied extends Error {
  constructor(destination: Destination) {
    super(`the sandbox’s network policy does not allow ${formatAllowRule(destination)}.`);
  }
}

async function connectTo(address: string, port: number): Promise<Socket> {
  const socket = connect({ host: address, port, allowHalfOpen: true, noDelay: true });
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_MS) });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** The sandbox's only way out: an HTTP proxy that decides on the address that it is about to connect to. */
export class EgressProxy {
  readonly server: Server;
  private policy: Policy = { mode: 'none', rules: [] };
  private readonly open = new Map<Writable, { route: Route; destination: Destination }>();
  private requests = 0;
  /** Holds a tunnel that the policy allows until it may be made, or refuses it by failing. */
  awaitTurn?: (host: string, client: Duplex) => Promise<void>;

  constructor(
    private readonly onDenied: (host: string, port: number) => void,
    private readonly network = hostNetwork(),
  ) {
    this.server = createServer({ requestTimeout: 0 }, (request, response) => {
      const isLookup = request.url?.startsWith(LOOKUP_PATH);
      this.counted(() => (isLookup ? this.lookUp(request, response) : this.forward(request, response))).catch(
        (error: unknown) => {
          if (response.headersSent) response.destroy();
          else
            response
              .writeHead(error instanceof Denied ? 403 : 502, { connection: 'close' })
              .end(`Lidhop: ${messageOf(error)}\n`);
        },
      );
    });
    this.server.maxConnections = MOST_CONNECTIONS;
    this.server.on('connect', (request: IncomingMessage, client: Duplex, head: Buffer) => {
      // Until the tunnel is up, an error only means that the client hung up. After that, `splice` handles it.
      client.on('error', noop);
      this.counted(() => this.tunnel(request, client, head)).catch((error: unknown) => {
        const status = error instanceof Denied ? '403 Forbidden' : '502 Bad Gateway';
        client.end(rawResponse(status, `Lidhop: ${messageOf(error)}\n`), () => client.destroy());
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
    // With an error, so that the sandbox's end is closed even if the server had already ended its output.
    for (const [connection, { route, destination }] of this.open)
      if (!route.isAllowed(egress)) connection.destroy(new Denied(destination));
  }

  /** A limit on connections is not enough: one can carry any number of requests at once, and hang up on them. */
  private async counted(work: () => Promise<void>): Promise<void> {
    if (this.requests >= MOST_CONNECTIONS) throw new Error('too many requests are under way.');
    this.requests++;
    await work().finally(() => this.requests--);
  }

  private deny(destination: Destination): Denied {
    if (!destination.isOwnCall) this.onDenied(destination.host.slice(0, 253), destination.port);
    return new Denied(destination);
  }

  private async allowedRoutes(destination: Destination): Promise<Route[]> {
    const routes = await routesTo(this.network, this.egress, destination);
    const { egress } = this;
    const allowed = routes.filter(({ isAllowed }) => isAllowed(egress));
    if (allowed.length === 0) throw this.deny(destination);
    return allowed;
  }

  /** Subjects a new connection to changes of the policy, also to one that came while it was being made. */
  private track(connection: Writable, route: Route, destination: Destination): void {
    // The sandbox is told of a failure: by the proxy's answer, or by the end of its connection.
    connection.on('error', noop);
    if (!route.isAllowed(this.egress)) {
      connection.destroy();
      throw this.deny(destination);
    }
    this.open.set(connection, { route, destination });
    connection.once('close', () => this.open.delete(connection));
  }

  private async dial(routes: Route[], destination: Destination): Promise<Socket> {
    const { host, port } = destination;
    let failure: unknown;
    for (const route of routes) {
      const connecting = route.proxy ? connectThrough(route.proxy, host, port) : connectTo(route.address, port);
      const socket = await connecting.catch((error: unknown) => void (failure = error));
      if (!socket) continue;
      this.track(socket, route, destination);
      return socket;
    }
    throw failure;
  }

  private async lookUp(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [type = '', name = ''] = request.url?.slice(LOOKUP_PATH.length).split('/') ?? [];
    const answer = await answerLookup(this.network, this.egress, type, normalHost(name));
    response.end(JSON.stringify(answer));
  }

  private async tunnel(request: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    const [, host = '', port] = /^(.+):(\d{1,5})$/.exec(request.url ?? '') ?? [];
    if (!port || Number(port) > 65535) throw new Error('CONNECT needs a host and a port.');
    const name = normalHost(host);
    const isOwnCall = OWN_CALL_HEADER in request.headers && isOwnTrafficHost(name);
    const destination = { host: name, port: Number(port), isPlainHttp: false, isOwnCall };
    const routes = await this.allowedRoutes(destination);
    await this.awaitTurn?.(name, client);
    const server = await this.dial(routes, destination);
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
    const destination = { host: normalHost(url.hostname), port: Number(url.port || 80), isPlainHttp: true };
    const routes = await this.allowedRoutes(destination);
    const [route] = routes;
    const way = route?.proxy
      ? { proxy: route.proxy, track: (upstream: Writable) => this.track(upstream, route, destination) }
      : { socket: await this.dial(routes, destination) };
    await forwardHttp(request, response, url, way);
  }
}
