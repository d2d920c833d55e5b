import { setTimeout as sleep } from 'node:timers/promises';
import { LidhopError } from '../../../shared/model/errors';
import { isUp, type WardenState } from '../../../shared/model/warden-state';
import type { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { settle } from '../../../shared/rules/ownership';
import { ignore } from '../../system/async';
import type { Handlers } from '../../wire/calls';
import { type Exchange, relay, sendAll } from '../../wire/peer';
import { readStoredPack, takeCheckpoint } from './checkpoints';
import { fill, giveBack, goByCommand, prepare, prepareReturn, receiveHistory, setUp } from './handover';
import type { KeptKey } from './kept-key';
import { extend, pause, resume, send, stop, stopIfFinished } from './lifecycle';
import { applyNetwork } from './network';
import { powerOff, withKeeper } from './power';
import { rehearse } from './rehearsal';
import { resumeCutOff } from './resume';
import type { SandboxProcess } from './sandbox-process';
import { dismiss, goOnSleep, refresh, renewLease, standBy } from './standby';
import { openTerminal, viewTerminal } from './terminal';
import type { Warden } from './warden';

const isWorking = (warden: Warden): boolean => isUp(warden.state) && warden.isAgentBusy;

/** An agent that is being stopped has ended before its sandbox has. Whoever waits wants to see the end of that. */
async function hasComeToRest(warden: Warden): Promise<boolean> {
  if (isWorking(warden)) return false;
  return warden.steps.run(() =>
    Promise.resolve(!isWorking(warden) && !(warden.state.state === 'running' && warden.limitReached())),
  );
}

async function sendLog(
  warden: Warden,
  after: number,
  follow: boolean | 'forever',
  { write, signal }: Exchange,
): Promise<void> {
  // Not a race with one lasting promise, which would hold on to every round.
  let stir = (): void => undefined;
  signal.addEventListener('abort', () => stir());
  for (let seq = after; !signal.aborted;) {
    const next = [warden.log.grew, warden.record.changed, new Promise<void>((resolve) => (stir = resolve))];
    const isLast = follow !== 'forever' && (!follow || (await hasComeToRest(warden)));
    for (const entry of await warden.log.after(seq)) {
      await write(`${JSON.stringify(entry)}\n`);
      seq = entry.seq;
    }
    if (isLast) return;
    await Promise.race(next);
  }
}

async function waitForRest(warden: Warden, timeoutMs: number, { signal }: Exchange): Promise<boolean> {
  const expiry = sleep(timeoutMs, true, { signal }).catch(() => true);
  for (;;) {
    const { changed } = warden.record;
    if (await hasComeToRest(warden)) return true;
    if (await Promise.race([expiry, changed])) return false;
  }
}

export function wardenHandlers(
  warden: Warden,
  keptKey: KeptKey,
  retire: () => Promise<void>,
): Handlers<typeof WARDEN_CALLS> {
  const { record } = warden;
  const step = async (work: () => Promise<void> | void): Promise<WardenState> => {
    await warden.steps.run(async () => work());
    await keptKey.sync();
    return record.report();
  };
  /** For a step that a rehearsal must not hold up. */
  const urgentStep = (work: () => Promise<void>): Promise<WardenState> => {
    warden.rehearsalModel?.cancel();
    return step(work);
  };
  /** For a step of a laptop that has given up whatever it was sending before. */
  const stepAfterUpload = (work: () => Promise<void>): Promise<WardenState> => {
    if (record.state.ownership.owner === 'laptop') warden.cancelArrival('The laptop gave this upload up.');
    return urgentStep(work);
  };
  /** The user's own commands and copies count as activity, and what they change is checkpointed. */
  const forUser = <T>(work: (box: SandboxProcess) => Promise<T>): Promise<T> =>
    withKeeper(warden, async (box) => {
      try {
        return await work(box);
      } finally {
        warden.activeAt = Date.now();
        await takeCheckpoint(warden);
      }
    });

  return {
    status: () => record.report(),
    prepare: ({ first, ...preparation }, { input }) =>
      stepAfterUpload(async () => {
        await prepare(warden, preparation);
        if (first) await fill(warden, record.state.ownership.epoch, first, input);
      }),
    fill: ({ epoch, checkpoint, cut }, { input }) =>
      stepAfterUpload(() => fill(warden, epoch, { checkpoint, cut }, input)),
    history: ({ checkpoint }, { input }) => receiveHistory(warden, checkpoint, input).then(() => record.report()),
    setUp: ({ script, key }, exchange) => setUp(warden, script, key, exchange).then(() => record.report()),
    rehearse: (_, exchange) => step(() => rehearse(warden, exchange)),
    go: ({ epoch, checkpoint, prompt, recovered }, { input }) =>
      step(async () => {
        if (checkpoint) await fill(warden, epoch, { checkpoint, cut: record.state.cut }, input);
        await goByCommand(warden, epoch, prompt, recovered ? 'recovered' : 'moved');
      }),
    settle: () => stepAfterUpload(() => (record.update({ ownership: settle(record.state.ownership) }), record.save())),
    standBy: ({ session, key }) => step(() => standBy(warden, session, key)),
    refresh: ({ checkpoint, cut }, { input }) => refresh(warden, { checkpoint, cut }, input),
    renew: async (renewal) => ({ isAccepted: await renewLease(warden, renewal), state: await record.report() }),
    goOnSleep: ({ epoch }, exchange) => urgentStep(() => goOnSleep(warden, epoch, exchange)),
    dismiss: () => stepAfterUpload(() => dismiss(warden)),
    endAgent: () => step(() => prepareReturn(warden)),
    release: ({ computer, checkpoint, keep }) => step(() => giveBack(warden, computer, checkpoint, keep)),

    async checkpoint({ afresh }) {
      await (afresh ? withKeeper(warden, () => takeCheckpoint(warden, true)) : takeCheckpoint(warden));
      return record.report();
    },
    readCheckpoint: async ({ checkpoint }, exchange) => sendAll(await readStoredPack(warden, checkpoint), exchange),
    exportCheckpoint: ({ checkpoint, have }, exchange) =>
      withKeeper(warden, (box) =>
        box.keeper('pack', { checkpoint, cut: record.state.cut, since: [], have }, relay(exchange)),
      ),

    logs: ({ after, follow, forever }, exchange) => sendLog(warden, after, forever ? 'forever' : follow, exchange),
    openTerminal: ({ kind, key }) => step(() => openTerminal(warden, kind, key)),
    terminal: (view, exchange) => viewTerminal(warden, view, exchange),
    wait: async ({ timeoutMs }, exchange) => ({
      isAtRest: await waitForRest(warden, timeoutMs, exchange),
      state: await record.report(),
    }),
    exec: ({ command }, exchange) => forUser((box) => box.keeper('exec', { command }, relay(exchange))),
    copyIn: ({ path, name }, exchange) => forUser((box) => box.keeper('copyIn', { path, name }, relay(exchange))),
    copyOut: ({ path }, exchange) => forUser((box) => box.keeper('copyOut', { path }, relay(exchange))),

    send: ({ prompt, key }) => step(() => send(warden, prompt, key)),
    resume: ({ key }) => step(() => resume(warden, key)),
    resumeCutOff: ({ key }) => step(() => resumeCutOff(warden, key)),
    pause: () => step(() => pause(warden)),
    stop: () => step(() => stop(warden, 'user')),
    stopIfFinished: () => step(() => stopIfFinished(warden)),
    // Not a step: a transfer or a set-up may hold those up for longer than the VM has left.
    setExpiry: ({ inMs }) => (record.update({ expiresAt: Date.now() + inMs }), record.report()),
    extend: ({ byMs, budgetUsd }) => step(() => extend(warden, byMs, budgetUsd)),
    setNetwork: ({ network }) =>
      step(() => {
        if (record.state.spec.isolation === 'none') {
          throw new LidhopError(
            'isolation_unavailable',
            'A sandbox without isolation has no network policy.',
            'Use a host with bubblewrap.',
          );
        }
        record.update({ spec: { ...record.state.spec, network } });
        return applyNetwork(warden);
      }),

    async retire() {
      // Not queued: whatever holds the queue fails once the sandbox is gone.
      await powerOff(warden).catch(ignore);
      await warden.steps.run(() => powerOff(warden));
      await retire();
    },
  };
}
