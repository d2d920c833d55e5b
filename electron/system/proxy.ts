// Outgoing connections through the machine's HTTP proxy. No error from here holds the proxy's credentials.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type Agent, type IncomingMessage, request as httpRequest } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { connect as tlsConnect, type ConnectionOptions, rootCertificates } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { messageOf } from '../../shared/model/errors';
import { formatAllowRule, isAddress, normalHost } from '../../shared/model/network-policy';
import { chooseProxy, type Variables } from '../../shared/rules/proxy-choice';
import { SECOND } from '../../shared/text/quantities';
import { logIgnored } from './debug-log';

const CONNECT_MS = 15 * SECOND;

let readVariables = (): Promise<Variables> => Promise.resolve(process.env);

/** A program on a host says once where its proxy settings come from. Otherwise they are this process's own. */
export function setProxySource(source: () => Promise<Variables>): void {
  readVariables = source;
}

function parseProxy(address: string): URL {
  try {
    if (/^https?:/i.test(address)) return new URL(address);
  } catch {
    // URL's own error holds the address, and so the password.
  }
  throw new Error('the proxy in HTTPS_PROXY or HTTP_PROXY is not an http:// or https:// URL');
}

/** The proxy for connections to this place, or undefined if they are direct. */
export async function proxyFor(host: string, port: number, isPlainHttp = port === 80): Promise<URL | undefined> {
  const address = chooseProxy(await readVariables(), host, port, isPlainHttp);
  return address === undefined ? undefined : parseProxy(address);
}

function authorization({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const pair = Buffer.from(`${unescape(username)}:${unescape(password)}`);
  return { 'proxy-authorization': `Basic ${pair.toString('base64')}` };
}

/** A proxy that inspects TLS has its own certificate authority, which Node itself reads only as it starts. */
async function trustedAuthorities(): Promise<Pick<ConnectionOptions, 'ca'>> {
  const file = (await readVariables()).NODE_EXTRA_CA_CERTS;
  const extra = file && (await readFile(file, 'utf8').catch(logIgnored('read NODE_EXTRA_CA_CERTS')));
  return extra ? { ca: [...rootCertificates, extra] } : {};
}

export const PROXY_WANTS_LOGIN = 407;

export function proxyRefusal(status: number | undefined, target: string): Error {
  // tinyproxy answers a wrong password with 401.
  const reason =
    status === PROXY_WANTS_LOGIN || status === 401 ? ': it needs the right user and password in its URL' : '';
  return new Error(`the HTTP proxy answered ${status} for ${target}${reason}`);
}

/** A tunnel through the proxy. Either direction can end while the other goes on. */
export async function connectThrough(proxy: URL, host: string, port: number): Promise<Socket> {
  const target = formatAllowRule({ host: normalHost(host), port });
  const proxyHost = normalHost(proxy.hostname);
  const asking = (proxy.protocol === 'https:' ? httpsRequest : httpRequest)(proxy.origin, {
    method: 'CONNECT',
    path: target,
    headers: { host: target, ...authorization(proxy) },
    agent: false,
    // Otherwise Node checks the proxy's certificate against the Host header.
    servername: isAddress(proxyHost) ? '' : proxyHost,
    ...(await trustedAuthorities()),
  });
  const timer = setTimeout(() => asking.destroy(new Error('no answer')), CONNECT_MS);
  const [answer, socket, head] = (await once(asking.end(), 'connect')
    .catch((error: unknown) => {
      throw new Error(`the HTTP proxy ${proxy.host} can’t be reached: ${messageOf(error)}`);
    })
    .finally(() => clearTimeout(timer))) as [IncomingMessage, Socket, Buffer];
  if (answer.statusCode !== 200) {
    socket.destroy();
    throw proxyRefusal(answer.statusCode, target);
  }
  socket.allowHalfOpen = true;
  socket.unshift(head);
  return socket.setNoDelay();
}

/** https-proxy-agent would pass a refusal off as the server's own answer, and a 403 then reads as a rejected key. */
class TunnelAgent extends HttpsAgent {
  constructor(private readonly proxy: URL) {
    super();
  }

  override createConnection(
    options: ConnectionOptions,
    done: (error: Error | null, socket?: Duplex) => void,
  ): undefined {
    Promise.all([trustedAuthorities(), connectThrough(this.proxy, options.host ?? '', Number(options.port))])
      .then(([authorities, socket]) => done(null, tlsConnect({ ...options, ...authorities, socket })))
      .catch(done);
  }
}

/** Plain HTTP is forwarded, not tunnelled, since proxies usually refuse a tunnel to port 80. */
export function agentThrough(proxy: URL, url: URL): Agent {
  if (url.protocol === 'https:') return new TunnelAgent(proxy);
  return new HttpProxyAgent(proxy.origin, { headers: authorization(proxy) });
}

/** The `agent` for a request to this URL, or undefined if it goes directly. */
export async function proxyAgentFor(url: URL): Promise<Agent | undefined> {
  const isPlainHttp = url.protocol === 'http:';
  const proxy = await proxyFor(url.hostname, Number(url.port || (isPlainHttp ? 80 : 443)), isPlainHttp);
  return proxy && agentThrough(proxy, url);
}
