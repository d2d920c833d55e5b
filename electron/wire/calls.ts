import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import type { Contract } from '../../shared/protocol/calls';
import type { CallOptions, Dispatch, Exchange, Peer } from './peer';

export type Caller<C extends Contract> = <M extends keyof C & string>(
  method: M,
  params: z.input<C[M]['params']>,
  options?: CallOptions,
) => Promise<z.output<C[M]['result']>>;

type Answer<T> = [T] extends [null] ? Promise<unknown> | undefined : Promise<T> | T;

export type Handlers<C extends Contract> = {
  [M in keyof C]: (params: z.output<C[M]['params']>, exchange: Exchange) => Answer<z.input<C[M]['result']>>;
};

function validated(schema: z.ZodType | undefined, value: unknown, method: string): unknown {
  if (!schema) throw new LidhopError('protocol', `This end does not know the call "${method}".`);
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new LidhopError(
    'protocol',
    `A "${method}" message was malformed: ${z.prettifyError(parsed.error).slice(0, 300)}`,
  );
}

/** Typed calls whose answers are validated. */
export function callerFor<C extends Contract>(contract: C, peer: Peer): Caller<C> {
  return async (method, params, options) =>
    validated(contract[method]?.result, await peer.call(method, params, options), method) as never;
}

/** Typed handlers whose parameters are validated. */
export function dispatchTo<C extends Contract>(contract: C, handlers: Handlers<C>): Dispatch {
  return async (method, params, exchange) => {
    const schemas = Object.hasOwn(contract, method) ? contract[method] : undefined;
    const valid = validated(schemas?.params, params, method);
    const result: unknown = await Promise.resolve(handlers[method as keyof C](valid as never, exchange));
    return schemas?.result instanceof z.ZodNull ? null : result;
  };
}
