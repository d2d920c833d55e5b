import { LidhopError } from '../../../shared/model/errors';
import { MINUTE } from '../../../shared/text/quantities';
import { systemClock } from '../../system/clock';
import { logIgnored } from '../../system/debug-log';
import { Peer } from '../../wire/peer';
import { stdioPipe } from '../../wire/stdio';
import { textPipe } from '../../wire/text-pipe';
import { removeContainer } from '../isolation/container';
import { gateDispatch } from './gate';
import { installHostCommand } from './host-command';
import { machineHandlers } from './machine-calls';
import { signInsEnded } from './sign-in';
import { wardenProcesses } from './wardens';

/** A laptop that fell asleep never closes its connection. */
const SILENCE_MS = 5 * MINUTE;

/** The gate's process. It serves one laptop connection, on its standard input and output. */
export async function runGate(hostFolder: string, isText: boolean): Promise<void> {
  await installHostCommand(hostFolder).catch(logIgnored('install the host’s own `lidhop` command'));
  const dispatch = gateDispatch({
    hostFolder,
    clock: systemClock,
    wardens: wardenProcesses(hostFolder),
    machine: machineHandlers(hostFolder),
    removeContainer,
  });
  const lost = (): LidhopError => new LidhopError('cancelled', 'The laptop went away.');
  await new Peer(isText ? textPipe(stdioPipe()) : stdioPipe(), { dispatch, lost, silenceMs: SILENCE_MS }).closed;
  await signInsEnded();
}
