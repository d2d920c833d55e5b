import { LidhopError } from '../../../shared/model/errors';
import { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { waitsForAnswer } from '../../../shared/rules/warden/status';
import type { Pipe } from '../../system/command-pipe';
import { dispatchTo } from '../../wire/calls';
import { Peer } from '../../wire/peer';
import { ownProgram } from '../paths';
import { isWiped, readSavedState } from '../saved-state';
import { wardenHandlers } from './handlers';
import { KeptKey, readKeptKeys } from './kept-key';
import { receiveKeys } from './lifecycle';
import { EventLog } from './log';
import { Notifier } from './notifications/notifier';
import { startScheduler } from './scheduler';
import { WardenStore } from './store';
import { Warden, type WardenEnvironment } from './warden';

/** A warden that is watching over its sandbox. How callers reach it, and when it exits, is up to whoever opened it. */
export interface OpenWarden {
  warden: Warden;
  notifier: Notifier;
  /** Answers the calls that come over `pipe`. Resolves when that closes. */
  serve(pipe: Pipe): Promise<unknown>;
  /** Stops the timers, and waits for the state and the log to be written. */
  close(): Promise<void>;
}

/** `onRetired` is called when the gate has asked the warden to end for good. */
export async function openWarden(environment: WardenEnvironment, onRetired: () => void): Promise<OpenWarden> {
  const { paths, clock } = environment;
  const saved = await readSavedState(paths);
  const log = await EventLog.open(paths.log, clock);
  const store = new WardenStore(paths.state, saved, log, clock);
  store.apply({ type: 'wardenStarted', program: ownProgram(), isWiped: await isWiped(paths, saved) });
  await store.report();

  const warden = new Warden(environment, store, log);
  // A question can be answered, and a choice's patience runs out, after a restart of the host too.
  if (waitsForAnswer(warden)) receiveKeys(warden, await readKeptKeys(paths));
  const keptKey = new KeptKey(warden);
  void keptKey.follow();
  const scheduler = startScheduler(warden);
  const notifier = await Notifier.start(warden);

  async function close(): Promise<void> {
    scheduler.cancel();
    await Promise.all([store.close(), log.flushed(), notifier.close()]);
  }
  const handlers = wardenHandlers(warden, keptKey, () => {
    onRetired();
    return close();
  });
  const dispatch = dispatchTo(WARDEN_CALLS, handlers);
  const lost = (): LidhopError => new LidhopError('cancelled', 'The laptop went away.');
  return { warden, notifier, close, serve: (pipe) => new Peer(pipe, { dispatch, lost }).closed };
}
