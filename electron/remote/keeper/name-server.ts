import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { decode, encode, type Packet, RECURSION_AVAILABLE, RECURSION_DESIRED } from 'dns-packet';
import { normalHost } from '../../../shared/model/network-policy';
import { logIgnored } from '../../system/debug-log';

const RESULTS = { found: 0, failed: 2, noSuchName: 3 };
const TTL_SECONDS = 5;
/** Further queries fail, so that they leave room at the warden for connections. */
const MOST_QUERIES = 256;
/** /etc/hosts has these too, but not every resolver reads it first. */
const OWN_NAME = /^(?:sandbox|(?:.*\.)?localhost)$/;

/** A name's IPv4 address in the sandbox. Undefined if there is no such name. */
type Resolve = (name: string) => Promise<string | undefined>;

async function answerTo({ questions: [question] = [] }: Packet, resolve: Resolve): Promise<Packet> {
  // No other type has records. A name with only an IPv6 address outside still gets an IPv4 one here.
  if (question?.type !== 'A') return { flags: RESULTS.found };
  const name = normalHost(question.name);
  const address = OWN_NAME.test(name) ? '127.0.0.1' : await resolve(name);
  if (!address) return { flags: RESULTS.noSuchName };
  return { flags: RESULTS.found, answers: [{ type: 'A', name: question.name, ttl: TTL_SECONDS, data: address }] };
}

/** A DNS server on a free UDP port of the loopback. */
export async function startNameServer(resolve: Resolve): Promise<Socket> {
  const socket = createSocket('udp4');
  let queries = 0;
  const limited: Resolve = async (name) => {
    if (queries >= MOST_QUERIES) throw new Error('Too many names are being looked up.');
    queries++;
    return resolve(name).finally(() => queries--);
  };
  const reply = async (message: Buffer): Promise<Buffer> => {
    const query = decode(message);
    const { flags = 0, answers } = await answerTo(query, limited).catch((error: unknown): Packet => {
      logIgnored('look up a name')(error);
      return { flags: RESULTS.failed };
    });
    const recursion = RECURSION_AVAILABLE | ((query.flags ?? 0) & RECURSION_DESIRED);
    return encode({ type: 'response', id: query.id, flags: flags | recursion, questions: query.questions, answers });
  };
  socket.on('message', (message, { port, address }) => {
    reply(message)
      .then((bytes) => socket.send(bytes, port, address))
      .catch(logIgnored('answer a DNS query'));
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return socket.on('error', logIgnored('serve DNS'));
}
