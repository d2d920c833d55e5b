import type { AppMethod, AppParams, Destination } from '../../shared/protocol/app-api';
import type { App } from '../app/app';
import type { Client } from '../app/client';
import type { MainWindow } from './window';

/** What the tray and notifications can do. */
export interface Actions {
  goTo(destination: Destination): void;
  /** A failure becomes a notice, since there may be no window to show it in. */
  call<M extends AppMethod>(method: M, params: AppParams<M> & { id: string }): void;
}

export function actionsFor(app: App, client: Client, window: MainWindow): Actions {
  return {
    goTo: (destination) => window.open(destination),
    call: (method, params) =>
      void client.call(method, params).then((reply) => {
        const notes =
          'error' in reply ? [reply.error.message, reply.error.hint] : Array.isArray(reply.result) ? reply.result : [];
        const title = 'error' in reply ? `${params.id}: that did not work` : params.id;
        if (notes.length > 0) app.tell({ title, body: notes.join(' '), sandbox: params.id, offers: null });
      }),
  };
}
