import type { AppMethod, AppParams, WindowDestination } from '../../shared/protocol/app-api';
import type { App } from '../app/app';
import type { Client } from '../app/client';
import type { MainWindow } from './window';

/** What the tray and notifications can do. */
export interface TrayActions {
  /** With no destination, the window stays on the page that it shows. */
  goTo(destination?: WindowDestination): void;
  /** A failure becomes a notice, since there may be no window to show it in. */
  call<M extends AppMethod>(method: M, params: AppParams<M> & { id?: string }): void;
}

export function actionsFor(app: App, client: Client, window: MainWindow): TrayActions {
  return {
    goTo: (destination) => window.open(destination),
    call(method, params) {
      const { id = null } = params;
      const announce = (title: string, notes: unknown[]): void =>
        app.announce({ title, body: notes.join(' '), sandbox: id, offers: null });
      void client.call(method, params).then((reply) => {
        if ('error' in reply) announce(`${id ?? 'Lidhop'}: that did not work`, [reply.error.message, reply.error.hint]);
        else if (id && Array.isArray(reply.result) && reply.result.length > 0) announce(id, reply.result);
      });
    },
  };
}
