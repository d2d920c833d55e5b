import type { WardenState } from '../../../shared/model/warden-state';
import { WARDEN_CALLS } from '../../../shared/protocol/calls';
import { noop } from '../../system/async';
import { logIgnored } from '../../system/debug-log';
import type { Handlers } from '../../wire/calls';
import { relay, sendAll } from '../../wire/peer';
import { answerQuestion } from './answers';
import { resumeCutOff } from './auto-resume';
import { readStoredPack, takeCheckpoint } from './checkpoints';
import { fill, goByCommand, prepare, receiveHistory, settleSessions, setUp } from './handoff';
import { cancelInstruction, send } from './instructions';
import { KeptKey } from './kept-key';
import { extend, pause, resume, stop, stopIfFinished } from './lifecycle';
import { LoginTrials } from './login-trials';
import { changeNetwork } from './network';
import { runningSandbox } from './ports';
import { rehearse } from './rehearsal';
import { prepareReturn, releaseSession } from './return';
import type { SandboxProcess } from './sandbox-process';
import { dismiss, goOnSleep, refresh, renewLease, standBy } from './standby';
import { stopProcesses, withKeeper } from './start-stop';
import { openTerminal, viewTerminal } from './terminal';
import { sendLog, waitForAgent } from './waiting';
import { type LockedWarden, Warden } from './warden';

export function wardenHandlers(
  warden: Warden,
  keptKey: KeptKey,
  onRetired: () => Promise<void>,
): Handlers<typeof WARDEN_CALLS> {
  const { store } = warden;
  const logins = new LoginTrials(warden);

  /** Runs `work` under the warden's lock, and answers with the state that it leaves. */
  async function step(work: (locked: LockedWarden) => Promise<void> | void): Promise<WardenState> {
    await warden.withLock(work);
    await keptKey.sync();
    return store.report();
  }

  /** For a step that a rehearsal must not hold up. */
  function urgentStep(work: (locked: LockedWarden) => Promise<void>): Promise<WardenState> {
    warden.rehearsals.cancel();
    return step(work);
  }

  /** For a step that a laptop asks for only once it has given up whatever it was sending. */
  function stepAfterUpload(work: (locked: LockedWarden) => Promise<void>): Promise<WardenState> {
    if (warden.state.ownership.owner === 'laptop') warden.upload.cancel('The laptop gave this upload up.');
    return urgentStep(work);
  }

  /** The user's own commands and copies count as activity, and what they change is checkpointed. */
  function forUser<T>(work: (sandbox: SandboxProcess) => Promise<T>): Promise<T> {
    return withKeeper(warden, async (sandbox) => {
      try {
        return await work(sandbox);
      } finally {
        warden.apply({ type: 'wasActive' });
        await takeCheckpoint(warden);
      }
    });
  }

  return {
    status: () => store.report(),
    prepare: ({ first, ...preparation }, { input }) =>
      stepAfterUpload(async (locked) => {
        await prepare(locked, preparation);
        if (first) await fill(locked, warden.state.ownership.epoch, first, input);
      }),
    fill: ({ epoch, checkpoint, cut, packs, held }, { input, signal }) =>
      stepAfterUpload((locked) => fill(locked, epoch, { checkpoint, cut, packs, held }, input, signal)),
    history: ({ checkpoint, packs }, exchange) =>
      receiveHistory(warden, checkpoint, packs, exchange).then(() => store.report()),
    setUp: ({ script, key }, exchange) => setUp(warden, script, key, exchange).then(() => store.report()),
    async rehearse(_, exchange) {
      const trying = logins.requireWorking();
      trying.catch(noop);
      const state = await step((locked) => rehearse(locked, exchange));
      await trying;
      return state;
    },
    go: ({ epoch, checkpoint, prompt, recovered, sessions }, { input }) =>
      step(async (locked) => {
        if (sessions) await settleSessions(locked, epoch, sessions);
        if (checkpoint) await fill(locked, epoch, { checkpoint, cut: warden.state.cut }, input);
        await goByCommand(locked, { epoch, prompt, cause: recovered ? 'recovery' : 'command' });
      }),
    settle: () =>
      stepAfterUpload(() => {
        warden.apply({ type: 'ownershipSettled' });
        return store.save();
      }),

    standBy: (update) => step((locked) => standBy(locked, update)),
    refresh: ({ checkpoint, cut, packs, held, revision }, exchange) =>
      refresh(warden, { checkpoint, cut, packs, held }, exchange, revision),
    renew: async (renewal) => ({ isAccepted: await renewLease(warden, renewal), state: await store.report() }),
    goOnSleep: ({ epoch }, exchange) => urgentStep((locked) => goOnSleep(locked, epoch, exchange)),
    dismiss: ({ staysUp }) => stepAfterUpload((locked) => dismiss(locked, staysUp)),

    endAgent: () => step(prepareReturn),
    release: ({ computer, checkpoint, keep }) => step((locked) => releaseSession(locked, computer, checkpoint, keep)),
    async checkpoint({ afresh }) {
      await (afresh ? withKeeper(warden, () => takeCheckpoint(warden, { afresh })) : takeCheckpoint(warden));
      return store.report();
    },
    readCheckpoint: async ({ checkpoint }, exchange) => sendAll(await readStoredPack(warden, checkpoint), exchange),
    exportCheckpoint: ({ checkpoint, have }, exchange) =>
      withKeeper(warden, ({ keeper }) =>
        keeper('pack', { checkpoint, cut: warden.state.cut, since: [], have }, relay(exchange)),
      ),

    logs: ({ after, follow, forever }, exchange) => sendLog(warden, after, forever ? 'forever' : follow, exchange),
    openTerminal: (terminal) => step((locked) => openTerminal(locked, terminal)),
    terminal: (view, exchange) => viewTerminal(warden, view, exchange),
    wait: async ({ timeoutMs }, exchange) => ({
      isAtRest: await waitForAgent(warden, timeoutMs, exchange),
      state: await store.report(),
    }),
    exec: ({ command }, exchange) => forUser(({ keeper }) => keeper('exec', { command }, relay(exchange))),
    copyIn: ({ path, name }, exchange) => forUser(({ keeper }) => keeper('copyIn', { path, name }, relay(exchange))),
    copyOut: ({ path }, exchange) => forUser(({ keeper }) => keeper('copyOut', { path }, relay(exchange))),
    ports: () => runningSandbox(warden).keeper('ports', {}),
    port: ({ port }, exchange) => runningSandbox(warden).keeper('port', { port }, relay(exchange)),

    send: (sent) => step((locked) => send(locked, sent)),
    answer: (answered) => step((locked) => answerQuestion(locked, answered)),
    cancelInstruction: ({ instructionId }) => step((locked) => cancelInstruction(locked, instructionId)),
    resume: (keys) => step((locked) => resume(locked, keys)),
    resumeCutOff: (keys) => step((locked) => resumeCutOff(locked, keys)),
    pause: () => step(pause),
    stop: () => step((locked) => stop(locked, 'user')),
    stopIfFinished: () => step(stopIfFinished),
    // This takes no lock: a transfer may hold that for longer than the VM has left.
    setExpiry({ inMs }) {
      warden.apply({ type: 'vmExpiryChanged', inMs });
      return store.report();
    },
    extend: ({ byMs, budgetUsd }) => step((locked) => extend(locked, byMs, budgetUsd)),
    setNetwork: ({ network }) => step((locked) => changeNetwork(locked, network)),
    async retire() {
      // The first stop makes whatever holds the lock fail. The second ends anything that was started meanwhile.
      await stopProcesses(warden).catch(logIgnored('stop the sandbox'));
      await warden.withLock(stopProcesses);
      await onRetired();
    },
  };
}
