import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { StreamReader } from '../../electron/agents/claude/stream-reader';
import { TranscriptReader } from '../../electron/agents/claude/transcript-reader';
import { ThreadReader } from '../../electron/agents/codex/thread-reader';
import { AGENT_DEFINITIONS } from '../../electron/agents/registry';
import { withIdReplaced } from '../../electron/agents/transcript-import';
import { decodePath, encodePath } from '../../electron/checkpoint/git/path-bytes';
import { MODEL_PROVIDERS } from '../../electron/models/registry';
import { UsageReader } from '../../electron/models/usage-reader';
import { collect } from '../../electron/system/byte-reader';
import { parseRow } from '../../electron/system/json-rows';
import { encodeFrame, FRAME, FrameDecoder } from '../../electron/wire/frames';
import { Peer, sendAll } from '../../electron/wire/peer';
import { parsePortPair } from '../../shared/model/ports';
import { LidhopError } from '../../shared/model/errors';

const SESSION_ID = '0190a1b2-0000-7000-8000-000000000001';
const TRANSCRIPT_NAMES = {
  claude: 'session/transcript.jsonl',
  codex: `session/rollout-2026-01-02T03-04-05-${SESSION_ID}.jsonl`,
};
const SEEDED = { seed: 7, numRuns: 200 };
const bytes = fc.uint8Array({ maxLength: 60 }).map((array) => Buffer.from(array));
const cutUp = (whole, size) =>
  Array.from({ length: Math.ceil(whole.length / size) }, (_, n) => whole.subarray(n * size, (n + 1) * size));
const lost = () => new LidhopError('host_unreachable', 'Lost.');
const hello = (protocol) =>
  encodeFrame({ kind: FRAME.hello, call: 0, payload: Buffer.from(JSON.stringify({ protocol })) });

function pipeEnds() {
  const [up, down] = [new PassThrough(), new PassThrough()];
  const close = () => [up, down].forEach((stream) => stream.destroy());
  return [
    { readable: down, writable: up, close },
    { readable: up, writable: down, close },
  ];
}

test('frames survive being cut anywhere', () => {
  const frames = fc.array(fc.record({ kind: fc.nat(255), call: fc.nat(), payload: bytes }));
  const survives = (sent, size) => {
    const decoder = new FrameDecoder();
    expect(cutUp(Buffer.concat(sent.map(encodeFrame)), size).flatMap((chunk) => decoder.push(chunk))).toEqual(sent);
  };
  fc.assert(fc.property(frames, fc.integer({ min: 1, max: 50 }), survives), SEEDED);
});

test('malformed traffic ends a call with an answer or a coded error, never a crash or a hang', async () => {
  const payload = fc.oneof(
    bytes,
    fc.json().map((text) => Buffer.from(text)),
  );
  const frame = fc.record({ kind: fc.nat(12), call: fc.constantFrom(0, 1, 0x80000001), payload }).map(encodeFrame);
  const survives = async (junk) => {
    const [ours, theirs] = pipeEnds();
    const outcome = new Peer(ours, { lost, dispatch: async () => null }).call('status', {}).then(
      () => 'answered',
      (error) => error instanceof LidhopError,
    );
    theirs.writable.end(Buffer.concat([hello(1), ...junk]));
    expect(await outcome).toBeTruthy();
  };
  await fc.assert(fc.asyncProperty(fc.array(fc.oneof(frame, frame, bytes)), survives), SEEDED);
});

test('another protocol version is named', async () => {
  const [ours, theirs] = pipeEnds();
  theirs.writable.write(hello(2));
  await expect(new Peer(ours, { lost }).call('list', {})).rejects.toThrow('speaks protocol 2');
});

test('a call whose reader is stuck holds back only its own sender', async () => {
  const [ours, theirs] = pipeEnds();
  let sent = 0;
  const flood = function* () {
    while (sent < 200) yield Buffer.alloc(65536, sent++);
  };
  new Peer(theirs, {
    lost,
    dispatch: async (method, _params, exchange) => (method === 'flood' ? sendAll(flood(), exchange) : 'pong'),
  });
  const peer = new Peer(ours, { lost });
  let sentWhileStuck, received;
  const output = async (chunks) => {
    for (let n = 0; n < 50; n++) expect(await peer.call('ping', {})).toBe('pong');
    sentWhileStuck = sent;
    received = await collect(chunks);
  };
  await peer.call('flood', {}, { output });
  expect([sentWhileStuck, received.length, received.at(-1)]).toEqual([17, 200 * 65536, 199]);
});

const READERS = {
  claude: () =>
    [new StreamReader(() => Promise.resolve(), 'default'), new TranscriptReader()].map(
      (reader) => (row) => reader.read(row),
    ),
  codex: () =>
    ['item/started', 'item/completed', 'turn/completed', 'error'].map(
      (method) => (row) => new ThreadReader().read(method, row),
    ),
};

test.each(['claude', 'codex'])('%s’s transcript and event parsers take anything', async (agent) => {
  const key = fc.constantFrom(
    'type',
    'subtype',
    'payload',
    'message',
    'content',
    'item',
    'input',
    'name',
    'attachment',
    'permissionMode',
    'thread_settings',
    'permission_denials',
    'output',
    'changes',
    'toString',
    'error_status',
  );
  const word = fc.constantFrom(
    'assistant',
    'user',
    'result',
    'init',
    'api_retry',
    'tool_use',
    'tool_result',
    'turn_context',
    'event_msg',
    'response_item',
    'function_call',
    'userMessage',
    'fileChange',
    null,
    7,
  );
  const row = fc.dictionary(key, fc.oneof(word, fc.anything({ key, values: [word], maxDepth: 3 })));
  const folder = mkdtempSync(join(tmpdir(), 'rows-'));
  const definition = AGENT_DEFINITIONS[agent];
  const place = { home: folder, repo: folder, cwd: folder, id: SESSION_ID };
  const file = await definition.locate(place, TRANSCRIPT_NAMES[agent]);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, '');
  expect(await definition.conversationFiles(place)).toEqual([file]);
  const survives = async (lines) => {
    writeFileSync(file, lines.join('\n'));
    const readers = READERS[agent]();
    for (const row of lines.flatMap((line) => parseRow(line) ?? []))
      for (const event of readers.flatMap((read) => read(row))) expect(event.text).toBeTypeOf('string');
    const { permissions } = await definition.readFacts(place);
    expect(definition.resumeCommand(place, permissions).every((part) => typeof part === 'string')).toBe(true);
    expect((await definition.cutOffCommand(place)) ?? '').toBeTypeOf('string');
  };
  await fc.assert(
    fc.asyncProperty(
      fc.array(
        fc.oneof(
          row.map((value) => JSON.stringify(value)),
          fc.json(),
          fc.string(),
        ),
      ),
      survives,
    ),
    SEEDED,
  );
});

test('any file name’s bytes survive being held as text', () => {
  fc.assert(
    fc.property(bytes, (name) => encodePath(JSON.parse(JSON.stringify(decodePath(name)))).equals(name)),
    SEEDED,
  );
});

test('an id is replaced wherever the chunks are cut', async () => {
  const text = Buffer.from('abcd-é-abcdabcd-abc');
  for (let size = 1; size <= text.length; size++)
    expect(String(await collect(withIdReplaced(cutUp(text, size), 'abcd', 'WXYZ')))).toBe('WXYZ-é-WXYZWXYZ-abc');
});

test('a stream’s repeated usage rows count once', () => {
  const events = [
    { message: { model: 'm', usage: { input_tokens: 10, output_tokens: 1 } } },
    { usage: { input_tokens: null, output_tokens: 20 } },
    { usage: { output_tokens: 50 } },
  ];
  const reader = new UsageReader(MODEL_PROVIDERS.anthropic.answers, true);
  for (const chunk of cutUp(Buffer.from(events.map((event) => `data: ${JSON.stringify(event)}\r\n\r\n`).join('')), 7))
    reader.push(chunk);
  expect(reader.read()).toEqual({ model: 'm', usage: { input_tokens: 10, output_tokens: 50 } });
});

test('a port is a number, with another for this computer after a colon', () => {
  expect(['3000', ' 5432:15432 ', '65535'].map(parsePortPair)).toEqual([
    { remote: 3000 },
    { remote: 5432, local: 15432 },
    { remote: 65535 },
  ]);
  for (const text of ['', '0', '65536', '3000:', ':3000', '3000:0', '0:3000', '1:2:3', 'http', '80.5'])
    expect(() => parsePortPair(text)).toThrow('is not a port');
});
