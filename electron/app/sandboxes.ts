import { TERM_PARSERS } from '../../shared/model/terms';
import type { Watcher } from '../engine/handoff/standby';
import { keepHere } from '../engine/ownership/keep';
import {
  changeNetwork,
  extendSandbox,
  pauseSandbox,
  removeSandbox,
  resumeSandbox,
  sendPrompt,
  stopSandbox,
} from '../engine/sandboxes/control';
import { findSandbox, type SandboxHandle } from '../engine/sandboxes/find';
import { recoverSandbox } from '../engine/sandboxes/recover';
import { readSpending } from '../store/ledger';
import type { App } from './app';
import type { AppHandlers } from './handlers';

const DOING = {
  pause: 'Pausing',
  resume: 'Resuming',
  stop: 'Stopping',
  recover: 'Recovering',
  keep: 'Keeping it here',
};

export function sandboxHandlers(
  app: App,
): AppHandlers<'control' | 'remove' | 'extend' | 'allow' | 'send' | 'spending'> {
  const { engine } = app;
  const on = <T>(id: string, doing: string, work: (found: SandboxHandle, watcher: Watcher) => Promise<T>): Promise<T> =>
    app.perform(id, doing, async (watcher) => work(await findSandbox(engine, { id, cwd: '/' }), watcher));
  return {
    control: ({ id, action }) =>
      on(id, DOING[action], async (found, watcher) => {
        if (action === 'keep') return [(await keepHere(engine, found.record)).note];
        if (action === 'recover') return (await recoverSandbox(engine, found, {}, watcher)).warnings;
        await { pause: pauseSandbox, resume: resumeSandbox, stop: stopSandbox }[action](engine, found);
        return [];
      }),
    remove: ({ id, force }) => on(id, 'Removing', (found) => removeSandbox(engine, found, force)),
    extend: ({ id, ...typed }) => on(id, 'Extending', (found) => extendSandbox(engine, found, typed)),
    allow: ({ id, rule }) =>
      on(id, 'Allowing', (found) => changeNetwork(engine, found, { allow: [TERM_PARSERS.allow(rule)], remove: [] })),
    send: ({ id, prompt }) => on(id, 'Sending', (found) => sendPrompt(engine, found, prompt)),
    spending: () => readSpending(engine.home),
  };
}
