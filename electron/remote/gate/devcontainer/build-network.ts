// A build has no network of its own. As a sandbox does, it goes out through a proxy that applies the repo's policy.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import {
  formatAllowRule,
  type NetworkPolicy,
  parseAllowRule,
  REGISTRIES,
} from '../../../../shared/model/network-policy';
import { connectToSocket, listenOnSocket } from '../../../system/sockets';
import { LIDHOP_FOLDER } from '../../isolation/layout';
import { EgressProxy } from '../../warden/egress-proxy';
import { hostRegistries } from '../../warden/registries';

/** Where a build's containers have the folder of its sockets. */
export const LINK = `${LIDHOP_FOLDER}/link`;
export const RELAY_PROGRAM = `${LINK}/relay.cjs`;
const PORT = 3128;
const SOCKET = 'proxy.sock';
const DIRECT = 'localhost,127.0.0.1,::1';
/** The devcontainer CLI asks it about features, and goes on without an answer. */
const ADVISORIES_HOST = 'containers.dev';

/** Every name that an engine would otherwise fill in with the host's own proxy, and its password. */
export const PROXY_VARIABLES = Object.entries({
  http: `http://127.0.0.1:${PORT}`,
  https: `http://127.0.0.1:${PORT}`,
  ftp: '',
  all: '',
  no: DIRECT,
}).flatMap(([kind, value]) => [`${kind}_proxy=${value}`, `${kind.toUpperCase()}_PROXY=${value}`]);

/** Gives the proxy a port inside a container. It then runs the Node program in its arguments, or waits for its input to end. */
const RELAY = `const net = require('net');
net.createServer({ allowHalfOpen: true }, (client) => {
  const proxy = net.connect({ path: '${LINK}/${SOCKET}', allowHalfOpen: true });
  for (const [from, to] of [[client, proxy], [proxy, client]]) from.on('error', () => to.destroy()).pipe(to);
}).listen(${PORT}, '127.0.0.1', () => {
  process.stdin.on('end', () => process.exit(1)).resume();
  if (process.argv.length === 2) return console.log('listening');
  require('child_process').spawn(process.execPath, process.argv.slice(2), { stdio: ['ignore', 1, 2] }).on('exit', (code) => process.exit(code ?? 1));
});
`;

export interface BuildNetwork {
  /** The places that the policy has refused so far. */
  denied: Set<string>;
  /** Whether the policy lets the build reach a place, such as a registry that the engine is about to pull from. */
  allows(hostAndPort: string): Promise<boolean>;
  close(): void;
}

export async function openBuildNetwork(linkFolder: string, { mode, allow }: NetworkPolicy): Promise<BuildNetwork> {
  const denied = new Set<string>();
  const proxy = new EgressProxy((host, port) => {
    if (host !== ADVISORIES_HOST) denied.add(formatAllowRule({ host, port }));
  });
  const ofRegistries = allow.includes(REGISTRIES) ? (await hostRegistries()).rules : [];
  proxy.setPolicy({
    mode,
    rules: [...allow.filter((rule) => rule !== REGISTRIES).map(parseAllowRule), ...ofRegistries],
  });
  await writeFile(join(linkFolder, 'relay.cjs'), RELAY);
  await listenOnSocket(proxy.server, join(linkFolder, SOCKET));
  return {
    denied,
    async allows(path) {
      const socket = await connectToSocket(join(linkFolder, SOCKET));
      const asking = request({ createConnection: () => socket, method: 'CONNECT', path });
      const [answer] = (await once(asking.end(), 'connect').finally(() => socket.destroy())) as [
        IncomingMessage,
        Duplex,
      ];
      return answer.statusCode !== 403;
    },
    close() {
      proxy.setPolicy({ mode: 'none', rules: [] });
      proxy.server.close();
      proxy.server.closeAllConnections();
    },
  };
}
