import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type AllowRule, formatAllowRule } from '../../../shared/model/network-policy';
import type { Forward } from '../../../shared/model/warden-state';
import { EGRESS_SOCKET, type Layout } from '../../../shared/protocol/keeper-calls';
import {
  FORWARD_PREFIX,
  LOOKUP_PATH,
  type LookupAnswer,
  OWN_CALL_HEADER,
  REDIRECT_PREFIX,
  type RedirectPorts,
} from '../../../shared/protocol/network';
import { connectToSocket, listenOnLoopback } from '../../system/sockets';
import { tunnelThrough } from '../../system/tunnel';
import { startNameServer } from './name-server';
import { NameTable } from './name-table';
import { isOwnCall } from './own-calls';
import { relayServer } from './relays';

const hasPrefix = (address: string, prefix: readonly number[]): boolean => address.startsWith(`${prefix.join('.')}.`);

/** Carries the sandbox's connections to the warden's proxy, which decides on each. */
export class SandboxNetwork {
  private readonly names = new NameTable();
  private forwards: readonly Forward[] = [];
  private listeners: Server[] = [];
  private readonly socketPath: string;

  constructor(private readonly layout: Pick<Layout, 'link' | 'agents'>) {
    this.socketPath = join(layout.link, EGRESS_SOCKET);
  }

  /** Returns the URL for `HTTP_PROXY`. */
  async listenAsProxy(): Promise<string> {
    const server = relayServer(async (client) => {
      await once(client, 'readable');
      const start = (client.read() as Buffer | null)?.toString('latin1') ?? '';
      const [, host = ''] = /^CONNECT (\S+):\d+ .*\r\n/.exec(start) ?? [];
      const isOwn = await isOwnCall(client, host, this.layout.agents);
      const warden = await connectToSocket(this.socketPath);
      warden.write(isOwn ? start.replace('\r\n', `\r\n${OWN_CALL_HEADER}: 1\r\n`) : start, 'latin1');
      return warden;
    });
    return `http://127.0.0.1:${await listenOnLoopback(server)}`;
  }

  async listenForRedirects(): Promise<RedirectPorts> {
    const server = relayServer(async (client) => {
      const target = this.targetOf(client);
      const isOwn = await isOwnCall(client, target.host, this.layout.agents);
      return tunnelThrough(this.socketPath, formatAllowRule(target), isOwn ? { [OWN_CALL_HEADER]: '1' } : {});
    });
    const nameServer = await startNameServer({
      lookUp: (type, name) => this.lookUp(type, name),
      addressOf: (name) => this.names.addressOf(name),
    });
    // Connections arrive at many addresses, and the sandbox has no interface but its loopback.
    return { tcp: await listenOnLoopback(server, 0, '0.0.0.0'), dns: nameServer.address().port };
  }

  /** Returns, for each forward, whether it works. It doesn't if it needs a listener, and the agent has taken its port. */
  async replaceForwards(forwards: readonly Forward[], isRedirected = false): Promise<boolean[]> {
    for (const listener of this.listeners.splice(0)) listener.close();
    this.forwards = forwards;
    const opening = forwards.map(async (forward) => {
      // A listener would keep the sandbox's own servers from binding that port on all addresses.
      if (isRedirected && hasPrefix(forward.address, FORWARD_PREFIX)) return;
      const listener = relayServer(() => tunnelThrough(this.socketPath, formatAllowRule(forward)));
      this.listeners.push(listener);
      await listenOnLoopback(listener, forward.port, forward.address);
    });
    return (await Promise.allSettled(opening)).map(({ status }) => status === 'fulfilled');
  }

  private async lookUp(type: string, name: string): Promise<LookupAnswer> {
    const asking = get({ socketPath: this.socketPath, path: `${LOOKUP_PATH}${type}/${name}`, agent: false });
    const [answer] = (await once(asking, 'response')) as [IncomingMessage];
    const body = await text(answer);
    if (answer.statusCode !== 200) throw new Error(body.trim());
    return JSON.parse(body) as LookupAnswer;
  }

  /** Reads what `redirectRules` has put in a connection's two addresses. */
  private targetOf({ localAddress = '', remoteAddress: address }: Socket): AllowRule {
    if (!address || !hasPrefix(localAddress, REDIRECT_PREFIX)) throw new Error('The connection was not redirected.');
    const port = Buffer.from(localAddress.split('.').map(Number)).readUInt16BE(2);
    const host = this.names.nameAt(address) ?? this.forwards.find((forward) => forward.address === address)?.host;
    return { host: host ?? address, port };
  }
}
