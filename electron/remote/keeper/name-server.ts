import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import type { SrvRecord } from 'node:dns';
import { once } from 'node:events';
import { type Answer, decode, encode, type Question, RECURSION_AVAILABLE, RECURSION_DESIRED } from 'dns-packet';
import { isName, normalHost } from '../../../shared/model/network-policy';
import { isRecordType, type LookupAnswer } from '../../../shared/protocol/network';
import { logIgnored } from '../../system/debug-log';

const RESULTS = { found: 0, failed: 2, noSuchName: 3 };
const TTL_SECONDS = 5;
/** Further queries fail, so that they leave room at the warden for connections. */
const MOST_QUERIES = 256;
/** /etc/hosts has these too, but not every resolver reads it first. */
const OWN_NAME = /^(?:sandbox|(?:.*\.)?localhost)$/;

export interface NameSource {
  lookUp: (type: string, name: string) => Promise<LookupAnswer>;
  /** The IPv4 address that a name has in the sandbox, even one that has only IPv6 outside. */
  addressOf: (name: string) => string;
}

/** Undefined if there is no such name. */
async function recordsFor({ type, name }: Question, { lookUp, addressOf }: NameSource): Promise<Answer[] | undefined> {
  const host = normalHost(name);
  const record = { name, ttl: TTL_SECONDS };
  if (OWN_NAME.test(host)) return type === 'A' ? [{ ...record, type, data: '127.0.0.1' }] : [];
  if (!isName(host)) return undefined;
  if (type !== 'A' && !isRecordType(type)) return [];
  const found = await lookUp(type, host);
  if (!found) return undefined;
  if (type === 'A') return [{ ...record, type, data: addressOf(host) }];
  if (type === 'TXT') return (found as string[][]).map((data) => ({ ...record, type, data }));
  return (found as SrvRecord[]).map((server) => ({ ...record, type, data: { ...server, target: server.name } }));
}

/** A DNS server on a free UDP port of the loopback. */
export async function startNameServer(source: NameSource): Promise<Socket> {
  const socket = createSocket('udp4');
  let queries = 0;

  async function resultOf(question: Question | undefined): Promise<{ code: number; answers?: Answer[] }> {
    if (!question || queries >= MOST_QUERIES) return { code: RESULTS.failed };
    queries++;
    try {
      const answers = await recordsFor(question, source);
      return { code: answers ? RESULTS.found : RESULTS.noSuchName, answers };
    } catch (error) {
      logIgnored('look up a name')(error);
      return { code: RESULTS.failed };
    } finally {
      queries--;
    }
  }

  async function reply(message: Buffer, { port, address }: RemoteInfo): Promise<void> {
    const { id, flags = 0, questions } = decode(message);
    const { code, answers } = await resultOf(questions?.[0]);
    const recursion = RECURSION_AVAILABLE | (flags & RECURSION_DESIRED);
    socket.send(encode({ type: 'response', id, flags: code | recursion, questions, answers }), port, address);
  }

  socket.on('message', (message, sender) => void reply(message, sender).catch(logIgnored('answer a DNS query')));
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  return socket.on('error', logIgnored('serve DNS'));
}
