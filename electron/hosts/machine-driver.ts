import { LidhopError } from '../../shared/model/errors';
import type { Host } from '../../shared/model/host';
import { LAPTOP_CALLS } from '../../shared/protocol/calls';
import { SECOND } from '../../shared/text/quantities';
import { finishesWithin, noop } from '../system/async';
import { callerFor } from '../wire/calls';
import { Peer } from '../wire/peer';
import type { DriverContext, HostDriver } from './driver';
import type { MachineShell } from './shell';

const CONNECT_MS = 8 * SECOND;
/** A younger attempt to connect was begun after the wake. */
const FRESH_ATTEMPT_MS = SECOND;
const UPLOAD_MS = 90 * SECOND;
const SILENCE_MS = 20 * SECOND;
/** Reading a repo keeps this process too busy to open a socket, so a warm-up waits this long for the connection. */
const HEAD_START_MS = 40;

interface Attempt {
  beganMs: number;
  /** How long the host gets for its first sign of life. */
  limitMs: number;
  /** Another process's connection will do. */
  mayBorrow: boolean;
}

async function connect(
  host: Host,
  shell: MachineShell,
  { connector, clock }: DriverContext,
  attempt: Attempt,
): Promise<Peer> {
  const { connection, close } = connector.newConnection();
  const onAnswer = (): void => connector.setAnswering(host, true);
  const release = (): void => {
    connector.setAnswering(host, false);
    close();
  };
  try {
    const lost = (): LidhopError => new LidhopError('host_unreachable', `The connection to ${host.name} was lost.`);
    const options = { lost, silenceMs: SILENCE_MS, clock };
    const open = async (): Promise<Peer> => {
      const opening = connector.openGate({ host, shell, connection, onUpload: onAnswer });
      const limitMs = (): number => (connector.isAnswering(host) ? UPLOAD_MS : attempt.limitMs);
      return new Peer(await connector.withHostTimeout(opening, limitMs, host), options);
    };
    const borrowed = attempt.mayBorrow && connector.borrow ? await connector.borrow(host, options) : undefined;
    if (borrowed) connection.signal.addEventListener('abort', () => borrowed.close());
    const peer = borrowed ?? (await open());
    onAnswer();
    void peer.closed.then(release);
    return peer;
  } catch (error) {
    release();
    throw error;
  }
}

/** The driver of one machine that stays on: one connection carries every call, and there is nothing to start or stop. */
export function machineDriver(host: Host, shell: MachineShell, context: DriverContext): HostDriver {
  let current: Promise<Peer> | undefined;
  let attempt: Attempt | undefined;
  const forget = (): void => {
    current = undefined;
  };
  const peer = (mayBorrow = false): Promise<Peer> => {
    if (!current) {
      attempt = { beganMs: context.clock.sinceBoot().ms, limitMs: CONNECT_MS, mayBorrow };
      current = connect(host, shell, context, attempt);
      current.then(({ closed }) => closed).then(forget, forget);
    }
    return current;
  };
  const nothingToDo = (): Promise<void> => Promise.resolve();

  return {
    call: async (method, params, options) => callerFor(LAPTOP_CALLS, await peer())(method, params, options),
    async warmUp() {
      await finishesWithin(peer(true), HEAD_START_MS, context.clock);
    },
    dropDead(withinMs, hasSlept) {
      if (hasSlept && attempt && context.clock.sinceBoot().ms - attempt.beganMs > FRESH_ATTEMPT_MS) attempt.limitMs = 0;
      current?.then((open) => open.expectLife(withinMs), noop);
    },
    validate: () => Promise.resolve(host),
    installPrograms: async (order, progress) =>
      (await import('./runtime/install')).installPrograms(host, shell, context, order, progress),
    canReuse: () => Promise.resolve(true),
    discard: nothingToDo,
    readyToArm: nothingToDo,
    stopIfIdle: nothingToDo,
    finish: nothingToDo,
    takeNotices: () => [],
  };
}
