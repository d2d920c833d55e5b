// The multiplexed protocol, over in-memory streams.
import { execFileSync, spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { PassThrough, Writable } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { root } from '../../build/setup.mjs';
import { deferred } from '../../electron/system/async';
import { collect } from '../../electron/system/byte-reader';
import { CALL_LIMITS } from '../../electron/wire/call-limits';
import { encodeFrame, FRAME, FrameDecoder } from '../../electron/wire/frames';
import * as current from '../../electron/wire/peer';
import { LidhopError } from '../../shared/model/errors';

const { Peer } = current;
const RELEASE = '609986b';
const MEGABYTE = 1024 * 1024;
const REFUSED = { code: 'busy', hint: expect.stringContaining('Try again') };
const lost = () => new LidhopError('host_unreachable', 'The connection was lost.');

/** peer.ts as the first release had it. Undefined in a checkout that lacks that commit. */
async function loadRelease() {
  if (spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: root }).status !== 0) return undefined;
  const fromGit = (plugin) => {
    plugin.onResolve({ filter: /^\./ }, ({ path, importer, namespace, kind }) =>
      namespace === 'git' || kind === 'entry-point'
        ? { path: posix.join(posix.dirname(importer), `${path}.ts`), namespace: 'git' }
        : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: 'git' }, ({ path }) => ({
      contents: execFileSync('git', ['show', `${RELEASE}:${path}`], { cwd: root }),
      loader: 'ts',
      resolveDir: root,
    }));
  };
  const outfile = join(tmpdir(), 'released-peer.cjs');
  const plugins = [{ name: 'from git', setup: fromGit }];
  await build({ entryPoints: ['./electron/wire/peer'], outfile, bundle: true, platform: 'node', plugins });
  return createRequire(import.meta.url)(outfile);
}
const released = await loadRelease();

/** The calling end of a new connection, whose other end answers with `dispatch`. */
function connect(dispatch, { caller = current, answerer = current } = {}) {
  const up = new PassThrough();
  const down = new PassThrough();
  new answerer.Peer({ readable: up, writable: down, close: () => down.end() }, { dispatch, lost });
  return new caller.Peer({ readable: down, writable: up, close: () => up.end() }, { lost });
}

/** Passes each call on over a connection of its own, as the gate does. */
const gateTo = (dispatch, versions) => async (method, params, exchange) => {
  const warden = connect(dispatch, versions);
  return warden.call(method, params, current.relay(exchange)).finally(() => warden.close());
};

/** Passes every call on over one connection, as the warden does. */
const relayTo = (peer) => (method, params, exchange) => peer.call(method, params, current.relay(exchange));

const ROUTES = [
  ['directly', (dispatch) => connect(dispatch)],
  ['through the gate', (dispatch) => connect(gateTo(dispatch))],
  ['through the gate and the warden', (dispatch) => connect(gateTo(relayTo(connect(dispatch))))],
];

/** Answers with the method and the input, once the input has ended. */
async function echo(method, _params, { input }) {
  return `${method}${await collect(input)}`;
}

/** Opens calls that stay open until their `finish` is called. `outcome` is the result or the error's code. */
function openCalls(peer, method, count) {
  return Array.from({ length: count }, () => {
    const input = new PassThrough();
    const outcome = peer.call(method, {}, { input }).catch(({ code }) => code);
    return { outcome, finish: () => input.end() };
  });
}

function finishAll(calls) {
  for (const { finish } of calls) finish();
  return Promise.all(calls.map(({ outcome }) => outcome));
}

async function settle() {
  for (let round = 0; round < 20; round++) await turn();
}

/** A peer whose other end is the test, frame by frame. Its pipe takes a frame only at `readOne`, unless `isRead`. */
function rawEnd({ isRead = true, ...options } = {}) {
  const decoder = new FrameDecoder();
  const frames = [];
  let takeNext;
  const readable = new PassThrough();
  const writable = new Writable({
    write(chunk, _encoding, done) {
      frames.push(...decoder.push(chunk));
      if (isRead) done();
      else takeNext = done;
    },
  });
  const peer = new Peer({ readable, writable, close: () => undefined }, { lost, ...options });
  const send = (kind, call, payload = '') => readable.write(encodeFrame({ kind, call, payload: Buffer.from(payload) }));
  send(FRAME.hello, 0, '{"protocol":1}');
  const readOne = () => {
    const done = takeNext;
    takeNext = undefined;
    done?.();
  };
  const call = (number, method) => send(FRAME.call, number, JSON.stringify({ method, params: {} }));
  return { peer, readable, writable, frames, send, call, readOne };
}

describe.each(ROUTES)('%s', (_name, route) => {
  test.each(['terminal', 'logs', 'exec', 'wait'])('a %s past the limit is refused alone', async (method) => {
    const peer = route(echo);
    const streams = openCalls(peer, method, CALL_LIMITS.stream);
    await expect(peer.call(method, {})).rejects.toMatchObject(REFUSED);
    expect(await peer.call('renew', {})).toBe('renew');
    expect(await peer.call('goOnSleep', {}, { input: [Buffer.from(' delta')] })).toBe('goOnSleep delta');
    expect(await peer.call('stop', {})).toBe('stop');

    await finishAll([streams.pop()]);
    expect(await peer.call(method, {})).toBe(method);
    expect(new Set(await finishAll(streams))).toEqual(new Set([method]));
  });

  test('a lease is renewed while ordinary calls are at their limit too', async () => {
    const peer = route(echo);
    const calls = [...openCalls(peer, 'logs', 300), ...openCalls(peer, 'checkpoint', 300)];
    await expect(peer.call('status', {})).rejects.toMatchObject(REFUSED);
    expect(await peer.call('renew', {})).toBe('renew');
    expect((await finishAll(calls)).filter((outcome) => outcome !== 'busy')).toHaveLength(CALL_LIMITS.ordinary);
  });

  test('a handler ends its output, and then reads more input than a window holds', async () => {
    await expectHalfClose(route(halfClosing));
  });

  test('a caller ends its input, and then reads more output than a window holds', async () => {
    await expectOutputAfterInput(route(answeringLate));
  });

  test('an error after the end of the output still reaches the caller', async () => {
    const peer = route(async (_method, _params, { endOutput, input }) => {
      endOutput();
      await collect(input);
      throw new LidhopError('wrong_state', 'Too late.');
    });
    const input = new PassThrough();
    const output = (bytes) => collect(bytes).then(() => input.end());
    await expect(peer.call('exec', {}, { input, output })).rejects.toMatchObject({ code: 'wrong_state' });
  });

  test('a half-closed call can be cancelled, and its input then fails instead of ending', async () => {
    const inputOutcome = deferred();
    const peer = route(async (_method, _params, { endOutput, input }) => {
      endOutput();
      await collect(input).then(inputOutcome.resolve, inputOutcome.resolve);
    });
    const aborter = new AbortController();
    const output = (bytes) => collect(bytes).then(() => aborter.abort(new Error('Enough.')));
    const options = { input: new PassThrough(), output, signal: aborter.signal };
    await expect(peer.call('exec', {}, options)).rejects.toThrow('Enough.');
    expect(await inputOutcome.promise).toBeInstanceOf(LidhopError);
  });
});

async function halfClosing(_method, _params, { write, endOutput, input }) {
  // Not awaited, and larger than a window: the end has to wait behind it.
  const writing = write(Buffer.alloc(2 * MEGABYTE));
  endOutput();
  await writing;
  return (await collect(input)).length;
}

/** The input begins only once the output has ended, so without a half-close this never finishes. */
async function expectHalfClose(peer) {
  const input = new PassThrough();
  let received;
  const output = async (bytes) => {
    received = await collect(bytes);
    input.end(Buffer.alloc(3 * MEGABYTE));
  };
  expect(await peer.call('exec', {}, { input, output })).toBe(3 * MEGABYTE);
  expect(received.length).toBe(2 * MEGABYTE);
}

async function answeringLate(_method, _params, { write, input }) {
  const text = String(await collect(input));
  await write(Buffer.alloc(3 * MEGABYTE));
  return text;
}

async function expectOutputAfterInput(peer) {
  let received;
  const output = async (bytes) => {
    received = await collect(bytes);
  };
  expect(await peer.call('exec', {}, { input: [Buffer.from('all')], output })).toBe('all');
  expect(received.length).toBe(3 * MEGABYTE);
}

test('writing after the end of the output is an error', async () => {
  const peer = connect(async (_method, _params, { write, endOutput }) => {
    endOutput();
    endOutput();
    await write('more');
  });
  await expect(peer.call('exec', {})).rejects.toThrow('after its end');
});

test('a handler can go on writing after a call that it relayed has finished', async () => {
  const keeper = connect((_method, _params, { write }) => write('relayed '));
  const peer = connect(async (method, params, exchange) => {
    await keeper.call(method, params, current.relay(exchange));
    await exchange.write('own');
  });
  let received;
  const output = async (bytes) => {
    received = String(await collect(bytes));
  };
  await peer.call('setUp', {}, { output });
  expect(received).toBe('relayed own');
});

test('two laptops that fill the link to one keeper are refused there, and a takeover still passes', async () => {
  const warden = relayTo(connect(echo));
  const [first, second] = [1, 2].map(() => connect(gateTo(warden)));
  const streams = openCalls(first, 'exec', CALL_LIMITS.stream);
  await settle();
  await expect(second.call('exec', {})).rejects.toMatchObject(REFUSED);
  expect(await second.call('startAgent', {})).toBe('startAgent');
  expect(new Set(await finishAll(streams))).toEqual(new Set(['exec']));
});

test('in a full pipe, a renewal and the last delta go ahead of the streams that are waiting', async () => {
  const { peer, frames, readOne } = rawEnd({ isRead: false });
  const calls = Array.from({ length: 50 }, () => peer.call('copyIn', {}, { input: [Buffer.alloc(MEGABYTE)] }));
  await settle();
  calls.push(peer.call('renew', {}), peer.call('goOnSleep', {}, { input: [Buffer.alloc(4 * 65536)] }));
  while (!frames.some(({ kind, call }) => kind === FRAME.end && call === 52)) {
    readOne();
    await turn();
  }
  expect(frames.some(({ kind, call }) => kind === FRAME.call && call === 51)).toBe(true);
  expect(frames.filter(({ kind, call }) => kind === FRAME.data && call <= 50).length).toBeLessThanOrEqual(1);
  peer.close();
  await Promise.allSettled(calls);
});

describe('a peer that floods', () => {
  const neverAnswer = () => new Promise(() => undefined);

  test('starts no more handlers than the limit, and has the rest refused', async () => {
    let started = 0;
    const dispatch = () => {
      started++;
      return neverAnswer();
    };
    const { peer, frames, send, call } = rawEnd({ dispatch });
    for (let number = 1; number <= 3000; number++) call(number, ['logs', 'status', 'renew'][number % 3]);
    // The input of a refused call is dropped, however much of it comes.
    for (let chunk = 0; chunk < 100; chunk++) send(FRAME.data, 3000, Buffer.alloc(65536));
    await settle();
    expect([peer.isOpen, started]).toEqual([true, CALL_LIMITS.urgent]);
    expect(frames.filter(({ kind }) => kind === FRAME.error)).toHaveLength(3000 - started);
  });

  test.each([
    ['answers', async () => null],
    ['refusals', neverAnswer],
  ])('and never reads the %s is disconnected', async (_name, dispatch) => {
    const { peer, call } = rawEnd({ dispatch, isRead: false });
    for (let number = 1; number < 30_000 && peer.isOpen; number++) {
      call(number, 'event');
      if (number % 100 === 0) await turn();
    }
    expect(peer.isOpen).toBe(false);
    expect((await peer.closed).message).toBe('The other end has stopped reading.');
  });

  test('past a call’s window is disconnected', async () => {
    const { peer, send, call } = rawEnd({ dispatch: neverAnswer });
    call(1, 'exec');
    for (let chunk = 0; chunk < 18; chunk++) send(FRAME.data, 1, Buffer.alloc(65536));
    expect((await peer.closed).message).toBe('The other end sent more than it may.');
  });

  test('can’t keep a large buffer in memory with one unread byte', async () => {
    const firstChunk = deferred();
    const dispatch = async (_method, _params, { input }) => firstChunk.resolve((await input.next()).value);
    const { readable, call } = rawEnd({ dispatch });
    call(1, 'exec');
    const byte = encodeFrame({ kind: FRAME.data, call: 1, payload: Buffer.from('x') });
    readable.write(Buffer.concat([byte, encodeFrame({ kind: FRAME.data, call: 2, payload: Buffer.alloc(MEGABYTE) })]));
    expect((await firstChunk.promise).buffer.byteLength).toBe(1);
  });

  test('with credit for bytes that it never read makes nothing pile up', async () => {
    const dispatch = (_method, _params, { write }) => write(Buffer.alloc(50_000_000));
    const { peer, writable, send, call } = rawEnd({ dispatch, isRead: false });
    call(1, 'logs');
    send(FRAME.credit, 1, Buffer.from('ffffffff', 'hex'));
    await settle();
    expect(peer.isOpen).toBe(true);
    expect(writable.writableLength).toBeGreaterThan(60_000);
    expect(writable.writableLength).toBeLessThan(200_000);
  });
});

describe('on the clock that is passed in', () => {
  /** `fire` runs every timer that has not been cancelled, once. */
  function manualClock() {
    const timers = new Map();
    const add = (milliseconds, action) => {
      const timer = { cancel: () => timers.delete(timer), unref: () => timer };
      timers.set(timer, { milliseconds, action });
      return timer;
    };
    const fire = async () => {
      for (const { action } of [...timers.values()]) action();
      await settle();
    };
    return { after: add, every: add, fire, pending: () => [...timers.values()].map((timer) => timer.milliseconds) };
  }

  test('a peer pings, and closes after five pings in a row go unanswered', async () => {
    const clock = manualClock();
    const { peer, frames, send } = rawEnd({ clock, silenceMs: 5000 });
    await settle();
    expect(clock.pending()).toEqual([1000]);
    for (let ping = 0; ping < 5; ping++) await clock.fire();
    send(FRAME.pong, 0);
    await settle();
    for (let ping = 0; ping < 5; ping++) await clock.fire();
    expect([peer.isOpen, frames.filter(({ kind }) => kind === FRAME.ping).length]).toEqual([true, 10]);
    await clock.fire();
    expect([peer.isOpen, clock.pending()]).toEqual([false, []]);
  });

  test.each([true, false])('a probed connection stays open only if it answers (%s)', async (answers) => {
    const clock = manualClock();
    const { peer, send } = rawEnd({ clock });
    await settle();
    peer.expectLife(2000);
    if (answers) send(FRAME.pong, 0);
    expect(clock.pending()).toEqual([2000]);
    await clock.fire();
    expect(peer.isOpen).toBe(answers);
  });
});

describe.skipIf(!released)(`with ${RELEASE}`, () => {
  test.each(['caller', 'answerer'])('as the %s, streams pass both ways and the link survives 300', async (side) => {
    await expectOutputAfterInput(connect(answeringLate, { [side]: released }));
    const peer = connect(echo, { [side]: released });
    const streams = openCalls(peer, 'logs', 300);
    await expect(peer.call('logs', {})).rejects.toMatchObject(REFUSED);
    expect(await peer.call('renew', {})).toBe('renew');
    expect((await finishAll(streams)).filter((outcome) => outcome === 'logs')).toHaveLength(CALL_LIMITS.stream);
  });

  test('as the caller, a half-close is understood', async () => {
    await expectHalfClose(connect(halfClosing, { caller: released }));
  });

  test('as the warden, calls pass through this release’s gate', async () => {
    await expectOutputAfterInput(connect(gateTo(answeringLate, { answerer: released })));
  });

  test('as the answerer, cancelled calls count until their handlers have ended', async () => {
    const handlersEnd = deferred();
    const dispatch = async (method) => (method === 'renew' ? method : handlersEnd.promise);
    const peer = connect(dispatch, { answerer: released });
    for (let call = 0; call < 300; call++) {
      const aborter = new AbortController();
      const calling = peer.call('exec', {}, { signal: aborter.signal });
      aborter.abort();
      await Promise.allSettled([calling]);
    }
    expect(await peer.call('renew', {})).toBe('renew');
    handlersEnd.resolve('ended');
    await settle();
    expect(await peer.call('exec', {})).toBe('ended');
  });
});
