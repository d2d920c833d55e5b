// How a streamed answer is cut into events: as server-sent events, or on Bedrock as AWS's binary messages.
import { StringDecoder } from 'node:string_decoder';
import { EventStreamCodec, type MessageHeaders } from '@smithy/eventstream-codec';
import { createParser } from 'eventsource-parser';
import { MEGABYTE } from '../../shared/text/quantities';
import { parseRow, type Row, textAt } from '../system/json-rows';
import type { AnswerFormat } from './provider';

const LONGEST_AWS_MESSAGE = 32 * MEGABYTE;

interface Framing {
  contentType: string;
  encode: (event: Row) => Buffer;
  /** Returns the function that takes the stream's bytes. `onEvent` gets each event's JSON. */
  decoder: (onEvent: (json: string) => void) => (chunk: Buffer) => void;
}

const serverSent: Framing = {
  contentType: 'text/event-stream',
  encode: (event) => Buffer.from(`event: ${String(event.type)}\ndata: ${JSON.stringify(event)}\n\n`),
  decoder(onEvent) {
    const text = new StringDecoder();
    const parser = createParser({ onEvent: ({ data }) => onEvent(data) });
    return (chunk) => parser.feed(text.write(chunk));
  },
};

const newCodec = (): EventStreamCodec =>
  new EventStreamCodec(
    (bytes: Uint8Array | string) => Buffer.from(bytes).toString(),
    (text) => Buffer.from(text),
  );

const CHUNK_HEADERS: MessageHeaders = {
  ':message-type': { type: 'string', value: 'event' },
  ':event-type': { type: 'string', value: 'chunk' },
  ':content-type': { type: 'string', value: 'application/json' },
};

/** A message holds the vendor's own event in base64, or else an exception. */
function eventIn(codec: EventStreamCodec, bytes: Buffer): string {
  const { headers, body } = codec.decode(bytes);
  const payload = parseRow(Buffer.from(body));
  const type = headers[':exception-type']?.value;
  if (type !== undefined) return JSON.stringify({ type: 'error', error: { type, message: payload?.message } });
  return Buffer.from(textAt(payload, 'bytes') ?? '', 'base64').toString();
}

const aws: Framing = {
  contentType: 'application/vnd.amazon.eventstream',
  encode(event) {
    const body = Buffer.from(JSON.stringify({ bytes: Buffer.from(JSON.stringify(event)).toString('base64') }));
    return Buffer.from(newCodec().encode({ headers: CHUNK_HEADERS, body }));
  },
  decoder(onEvent) {
    const codec = newCodec();
    let unread = Buffer.alloc(0);
    return (chunk) => {
      unread = Buffer.concat([unread, chunk]);
      // Each message begins with its own length.
      while (unread.length >= 4 && unread.length >= Math.min(unread.readUInt32BE(0), LONGEST_AWS_MESSAGE)) {
        const length = unread.readUInt32BE(0);
        onEvent(eventIn(codec, unread.subarray(0, length)));
        unread = unread.subarray(length);
      }
    };
  },
};

export const framingOf = ({ isAwsStream }: AnswerFormat): Framing => (isAwsStream ? aws : serverSent);
