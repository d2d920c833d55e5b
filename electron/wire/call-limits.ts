// How many calls may be open at once in one direction of a connection. Each open call can hold a window of unread
// bytes, so the limit bounds what a flood costs. The last places are reserved for the calls that matter most.
import { LidhopError } from '../../shared/model/errors';
import type { LAPTOP_CALLS } from '../../shared/protocol/calls';
import type { KEEPER_CALLS, KEEPER_REPORTS } from '../../shared/protocol/keeper-calls';

type MethodName = keyof typeof LAPTOP_CALLS | keyof typeof KEEPER_CALLS | keyof typeof KEEPER_REPORTS;

/** Calls that stay open for as long as a user or a command likes. */
const STREAMS = new Set<string>(['terminal', 'logs', 'exec', 'wait', 'copyIn', 'copyOut'] satisfies MethodName[]);
/** Calls that decide who owns a session, or report that the agent has ended. They can't be put off until later. */
const URGENT = new Set<string>(['renew', 'goOnSleep', 'exited'] satisfies MethodName[]);

/**
 * A new call is refused while this many calls, of any kind, are open. None may exceed 256: an earlier release closes
 * the whole connection at the 257th.
 */
export const CALL_LIMITS = { port: 128, stream: 192, ordinary: 240, urgent: 256 };

export const isUrgent = (method: string): boolean => URGENT.has(method);

function limitFor(method: string): number {
  if (isUrgent(method)) return CALL_LIMITS.urgent;
  // A browser opens connections by itself, and must leave room for the user's terminals.
  if (method === 'port') return CALL_LIMITS.port;
  return STREAMS.has(method) ? CALL_LIMITS.stream : CALL_LIMITS.ordinary;
}

/** The error that refuses a new call, or undefined if the call may start. */
export function refusalOf(method: string, openCalls: number): LidhopError | undefined {
  if (openCalls < limitFor(method)) return undefined;
  return new LidhopError(
    'busy',
    'Too many requests are open on this connection.',
    'Try again in a moment. Closing terminals, logs or running commands frees some.',
  );
}
