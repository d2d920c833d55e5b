import { TERM_PARSERS } from '../../shared/model/terms';
import {
  answerQuestion,
  cancelInstruction,
  changeNetwork,
  extendSandbox,
  findSandbox,
  keepHere,
  pauseSandbox,
  type ProgressReporter,
  readSpending,
  recoverSandbox,
  removeSandbox,
  resumeSandbox,
  type SandboxHandle,
  sendPrompt,
  stopSandbox,
} from '../engine';
import type { App } from './app';
import type { AppHandlers } from './handlers';

const PROGRESS_LABELS = {
  pause: 'Pausing',
  resume: 'Resuming',
  stop: 'Stopping',
  recover: 'Recovering',
  keep: 'Keeping it here',
};

export function sandboxHandlers(
  app: App,
): AppHandlers<
  'control' | 'remove' | 'extend' | 'allow' | 'send' | 'cancelInstruction' | 'answerQuestion' | 'spending'
> {
  const { engine } = app;
  const performOn = <T>(
    id: string,
    doing: string,
    work: (sandbox: SandboxHandle, watcher: ProgressReporter) => Promise<T>,
  ): Promise<T> =>
    app.perform(id, doing, async (watcher) => work(await findSandbox(engine, { id, cwd: '/' }), watcher));
  return {
    control: ({ id, action }) =>
      performOn(id, PROGRESS_LABELS[action], async (sandbox, watcher) => {
        if (action === 'keep') return [(await keepHere(engine, sandbox.record)).note];
        if (action === 'recover') return (await recoverSandbox(engine, sandbox, {}, watcher)).warnings;
        await { pause: pauseSandbox, resume: resumeSandbox, stop: stopSandbox }[action](engine, sandbox);
        return [];
      }),
    remove: ({ id, force }) => performOn(id, 'Removing', (sandbox) => removeSandbox(engine, sandbox, force)),
    extend: ({ id, ...typed }) => performOn(id, 'Extending', (sandbox) => extendSandbox(engine, sandbox, typed)),
    allow: ({ id, rule }) =>
      performOn(id, 'Allowing', (sandbox) =>
        changeNetwork(engine, sandbox, { allow: [TERM_PARSERS.allow(rule)], remove: [] }),
      ),
    send: ({ id, prompt, ...options }) =>
      performOn(id, 'Sending', (sandbox) =>
        sendPrompt(engine, sandbox, prompt, { ...options, howToRetry: () => 'Send it again unchanged' }),
      ),
    cancelInstruction: ({ id, instructionId }) =>
      performOn(id, 'Cancelling', (sandbox) => cancelInstruction(engine, sandbox, instructionId)),
    answerQuestion: ({ id, ...reply }) =>
      performOn(id, 'Answering', (sandbox) => answerQuestion(engine, sandbox, reply)),
    spending: () => readSpending(engine.home),
  };
}
