// The start of a push, which names the refs to change, and the report that answers it.
import { LidhopError } from '../../shared/model/errors';
import type { ObjectFormat } from '../../shared/model/manifest';
import { ByteReader } from '../system/byte-reader';
import { DATA_BAND, FLUSH, inDataBand, lineOf, packet, readPackets } from './pkt-line';

const MOST_LINES = 2000;
const LONGEST_LINE = 1000;
const SIDE_BAND = 'side-band-64k';
/** The capabilities that are passed on. The others, such as push options, could make a forge do more than move a ref. */
const HARMLESS = /^(?:report-status(?:-v2)?|side-band-64k|quiet|atomic|object-format=sha(?:1|256)|agent=[!-~]+)$/;

export interface RefUpdate {
  ref: string;
  /** Null where the ref does not exist, before or after. */
  from: string | null;
  to: string | null;
}

export interface PushRequest {
  updates: RefUpdate[];
  /** The commits at which the sender's history is cut off. */
  shallow: string[];
  capabilities: string[];
}

/** For each ref of a push, why it was refused, or null if it was changed. */
export type PushReport = Map<string, string | null>;

const noOid = (format: ObjectFormat): string => '0'.repeat(format === 'sha1' ? 40 : 64);

/** Leaves `reader` at the pack. */
export async function readPushRequest(reader: ByteReader, format: ObjectFormat): Promise<PushRequest> {
  const oid = `([0-9a-f]{${noOid(format).length}})`;
  const shapes = { shallow: new RegExp(`^shallow ${oid}$`), update: new RegExp(`^${oid} ${oid} ([^ \n]+)$`) };
  const orNull = (id: string): string | null => (id === noOid(format) ? null : id);
  const request: PushRequest = { updates: [], shallow: [], capabilities: [] };
  for await (const content of readPackets(reader)) {
    if (request.updates.length + request.shallow.length >= MOST_LINES || content.length > LONGEST_LINE)
      throw new LidhopError('push_refused', 'The push names too many refs, or too long a one.');
    const [line = '', capabilities = ''] = lineOf(content).split('\0');
    const [, shallow] = shapes.shallow.exec(line) ?? [];
    const [, from, to, ref] = shapes.update.exec(line) ?? [];
    if (shallow) request.shallow.push(shallow);
    else if (from && to && ref) request.updates.push({ ref, from: orNull(from), to: orNull(to) });
    else throw new LidhopError('push_refused', 'Only a plain push is passed on, and not a signed one.');
    if (request.updates.length === 1) request.capabilities.push(...capabilities.split(' ').filter(Boolean));
  }
  return request;
}

/** The request is written anew, so that the forge can't read anything in it that was not checked. */
export function encodePushRequest({ updates, shallow, capabilities }: PushRequest, format: ObjectFormat): Buffer {
  const passed = new Set(['report-status', ...capabilities.filter((name) => HARMLESS.test(name))]);
  const commands = updates.map(({ ref, from, to }, position) => {
    const command = `${from ?? noOid(format)} ${to ?? noOid(format)} ${ref}`;
    return position === 0 ? `${command}\0 ${[...passed].join(' ')}` : command;
  });
  return Buffer.concat([...[...shallow.map((oid) => `shallow ${oid}`), ...commands].map(packet), FLUSH]);
}

/** The answer that makes git print each ref as rejected, with its reason. */
export function encodeRefusals({ capabilities }: PushRequest, reasons: ReadonlyMap<string, string>): Buffer {
  const lines = ['unpack ok\n', ...Array.from(reasons, ([ref, reason]) => `ng ${ref} ${reason}\n`)];
  const report = Buffer.concat([...lines.map(packet), FLUSH]);
  return capabilities.includes(SIDE_BAND) ? inDataBand(report) : report;
}

export async function readPushReport({ capabilities }: PushRequest, answer: Buffer): Promise<PushReport> {
  const data = capabilities.includes(SIDE_BAND) ? [] : [answer];
  if (data.length === 0)
    for await (const content of readPackets(new ByteReader([answer])))
      if (content[0] === DATA_BAND) data.push(content.subarray(1));
  const report: PushReport = new Map();
  for await (const content of readPackets(new ByteReader(data))) {
    const [, outcome, ref, reason = ''] = /^(ok|ng) (\S+) ?(.*)/.exec(lineOf(content)) ?? [];
    if (ref) report.set(ref, outcome === 'ok' ? null : reason);
  }
  return report;
}
