import { LidhopError, reportOf } from '../../shared/model/errors';
import { APP_CALLS, type AppEvent, type AppMethod, type AppReply } from '../../shared/protocol/app-api';
import type { App } from './app';
import { computerHandlers } from './computer';
import type { AppHandlers } from './handlers';
import { handoffHandlers } from './handoffs';
import { Panes } from './panes';
import { returnHandlers } from './returns';
import { sandboxHandlers } from './sandboxes';
import { settingsHandlers } from './settings';
import { SignIns } from './sign-ins';

/** The connection to the app of one window, one browser tab or the tray. */
export interface Client {
  /** Takes anything: the method and its parameters are validated here. It never rejects. */
  call(method: unknown, params: unknown): Promise<AppReply>;
  close(): void;
}

export function connectClient(app: App, send: (event: AppEvent) => void): Client {
  const panes = new Panes(app, send);
  const signIns = new SignIns(app, send);
  const stopListening = app.listen(send);
  const handlers: AppHandlers<AppMethod> = {
    ...settingsHandlers(app),
    ...computerHandlers(app),
    ...handoffHandlers(app),
    ...returnHandlers(app),
    ...sandboxHandlers(app),
    ...panes.handlers,
    ...signIns.handlers,
    ...app.openPorts.handlers,
    hello() {
      const { state, destination } = app;
      app.destination = null;
      return { state, destination };
    },
    answer: ({ value }) => app.sshPrompts.answer(value),
    cancel: ({ id }) => app.cancel(id),
    readNotices: ({ keys }) => app.readNotices(keys),
    dismissReports: ({ ids }) => app.dismissReports(ids),
  };
  return {
    async call(method, params) {
      try {
        const name = typeof method === 'string' && Object.hasOwn(APP_CALLS, method) ? (method as AppMethod) : undefined;
        const validParams = name && APP_CALLS[name].safeParse(params).data;
        if (!name || !validParams)
          throw new LidhopError('usage', 'Lidhop does not understand that request.', 'Reload the window.');
        return { result: (await handlers[name](validParams as never)) ?? null };
      } catch (error) {
        return { error: reportOf(error) };
      }
    },
    close() {
      stopListening();
      panes.close();
      signIns.close();
    },
  };
}
