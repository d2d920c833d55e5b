import { isAbsolute } from 'node:path';
import { LidhopError } from '../../shared/model/errors';
import { TERM_PARSERS } from '../../shared/model/terms';
import {
  answerQuestion,
  cancelInstruction,
  changeNetwork,
  copyFromSandbox,
  copyToSandbox,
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
import { noop } from '../system/async';
import { expandHome } from '../system/files';
import type { App } from './app';
import type { AppHandlers } from './handlers';

const PROGRESS_LABELS = {
  pause: 'Pausing',
  resume: 'Resuming',
  stop: 'Stopping',
  keep: 'Keeping it here',
};

export function sandboxHandlers(
  app: App,
): AppHandlers<
  | 'control'
  | 'recover'
  | 'remove'
  | 'extend'
  | 'changeNetwork'
  | 'copyFiles'
  | 'send'
  | 'cancelInstruction'
  | 'answerQuestion'
  | 'spending'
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
      performOn(id, PROGRESS_LABELS[action], async (sandbox) => {
        if (action === 'keep') return [(await keepHere(engine, sandbox.record)).note];
        await { pause: pauseSandbox, resume: resumeSandbox, stop: stopSandbox }[action](engine, sandbox);
        return [];
      }),
    recover: ({ id, host }) =>
      app.performMove(id, 'Recovering', async (watcher) => {
        const sandbox = await findSandbox(engine, { id, cwd: '/' });
        return (await recoverSandbox(engine, sandbox, { host }, watcher)).warnings;
      }),
    remove: ({ id, force }) => performOn(id, 'Removing', (sandbox) => removeSandbox(engine, sandbox, force)),
    extend: ({ id, ...typed }) => performOn(id, 'Extending', (sandbox) => extendSandbox(engine, sandbox, typed)),
    changeNetwork: ({ id, mode, allow, remove }) =>
      performOn(id, 'Saving', (sandbox) =>
        changeNetwork(engine, sandbox, { mode, allow: allow.map(TERM_PARSERS.allow), remove }),
      ),
    copyFiles: ({ id, direction, here, there }) =>
      performOn(id, 'Copying', async (sandbox) => {
        const path = expandHome(here.trim());
        if (!isAbsolute(path))
          throw new LidhopError('usage', `"${here}" is not a full path.`, 'Write it like ~/Downloads/report.pdf.');
        const copying =
          direction === 'to'
            ? copyToSandbox(sandbox, path, there.trim() || '.', noop)
            : copyFromSandbox(engine, sandbox, there.trim() || '.', path, noop);
        return (await copying).notices;
      }),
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
