// A command can use the running guard's connection to a host, which saves logging in and starting a gate.
import * as z from 'zod';
import { type Host, hostSchema } from '../../../shared/model/host';
import { type LAPTOP_CALLS, method } from '../../../shared/protocol/calls';
import { SECOND } from '../../../shared/text/quantities';
import { bundleName, type HostCaller } from '../../hosts';
import { logIgnored } from '../../system/debug-log';
import { callerFor, dispatchTo } from '../../wire/calls';
import { type Dispatch, Peer, type PeerOptions, relay, socketPipe } from '../../wire/peer';
import type { Engine } from '../engine';
import { BACKGROUND_IN_FLIGHT } from '../handoff/history';
import { connectToGuard } from './guard-client';

const LENDING_CALLS = {
  /** Answers whether the guard is of this build, and has a live connection to the host. If so, later calls go to the host. */
  useHost: method({ host: hostSchema, build: z.string() }, z.boolean()),
};
/** A connection that takes longer than this to answer has probably died. */
const ANSWER_MS = SECOND;

async function borrow({ home, hostProgram }: Engine, host: Host, options: PeerOptions): Promise<Peer | undefined> {
  const socket = host.kind === 'ssh' ? await connectToGuard(home) : undefined;
  if (!socket) return undefined;
  const peer = new Peer(socketPipe(socket), options);
  const ask = async (): Promise<boolean> => {
    const params = { host, build: await bundleName(hostProgram) };
    return callerFor(LENDING_CALLS, peer)('useHost', params, { signal: AbortSignal.timeout(ANSWER_MS) });
  };
  if (await ask().catch(logIgnored('use the guard’s connection'))) return peer;
  peer.close();
  return undefined;
}

/** For a command that moves a session. One that runs for long keeps its own connection, which outlasts the app. */
export function useGuardConnections(engine: Engine): void {
  engine.hosts.borrowWith((host, options) => borrow(engine, host, options));
}

/** Returns how the guard answers one command's calls: its own by `ownCalls`, and a host's once that has been asked for. */
export function connectionLender({ hosts, hostProgram }: Engine): (ownCalls: Dispatch) => Dispatch {
  // An upgrade may replace the file while this process runs.
  const ownBuild = bundleName(hostProgram).catch(logIgnored('read Lidhop’s program for hosts'));
  return (ownCalls) => {
    let toHost: HostCaller | undefined;
    const lend = dispatchTo(LENDING_CALLS, {
      async useHost({ host, build }, { signal }) {
        if (build !== (await ownBuild) || !hosts.isAnswering(host)) return false;
        await hosts.to(host)('list', {}, { signal });
        toHost = hosts.to(host);
        return true;
      },
    });
    return (name, params, exchange) => {
      if (Object.hasOwn(LENDING_CALLS, name)) return lend(name, params, exchange);
      if (!toHost) return ownCalls(name, params, exchange);
      // The guard's leases share the connection, and must not queue behind a large upload.
      const options = { ...relay(exchange), mostInFlight: BACKGROUND_IN_FLIGHT };
      return toHost(name as keyof typeof LAPTOP_CALLS, params as never, options);
    };
  };
}
