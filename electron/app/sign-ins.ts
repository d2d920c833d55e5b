import { PassThrough } from 'node:stream';
import { LidhopError } from '../../shared/model/errors';
import type { AppEvent } from '../../shared/protocol/app-api';
import { signIn, signOut } from '../engine';
import type { App } from './app';
import type { AppHandlers } from './handlers';

/** The sign-ins to a plan that one window has under way. */
export class SignIns {
  private readonly running = new Map<string, { typed: PassThrough; cancel: AbortController }>();

  constructor(
    private readonly app: App,
    private readonly send: (event: AppEvent) => void,
  ) {}

  readonly handlers: AppHandlers<'signIn' | 'typeInSignIn' | 'cancelSignIn' | 'signOut'> = {
    signIn: async ({ name: host, agent, pane }) => {
      const typed = new PassThrough();
      const cancel = new AbortController();
      const onText = (text: string): void => this.send({ kind: 'text', pane, text });
      this.running.set(pane, { typed, cancel });
      try {
        await this.app.perform(`login:${host}:${agent}`, 'Signing in', () =>
          signIn(this.app.engine, { agent, host, typed, onText, signal: cancel.signal }),
        );
      } finally {
        this.running.delete(pane);
        typed.end();
      }
    },
    typeInSignIn: ({ pane, line }) => void this.running.get(pane)?.typed.write(`${line.trim()}\n`),
    cancelSignIn: ({ pane }) => this.cancel(pane),
    signOut: ({ name: host, agent, force }) =>
      this.app.perform(`login:${host}:${agent}`, 'Signing out', () => signOut(this.app.engine, { agent, host, force })),
  };

  private cancel(pane: string): void {
    this.running.get(pane)?.cancel.abort(new LidhopError('cancelled', 'The sign-in was cancelled.'));
  }

  close(): void {
    for (const pane of this.running.keys()) this.cancel(pane);
  }
}
