import { LidhopError, reportOf } from '../../shared/model/errors';
import { APP_CALLS, type AppEvent, type AppMethod, type Reply } from '../../shared/protocol/app-api';
import type { App, Desktop } from './app';
import type { AppHandlers } from './handlers';
import { moveHandlers } from './moves';
import { sandboxHandlers } from './sandboxes';
import { settingsHandlers } from './settings';
import { Views } from './views';

/** One window's, browser tab's or the tray's use of the app. */
export interface Client {
  /** Takes anything: the method and its parameters are validated here. It never rejects. */
  call(method: unknown, params: unknown): Promise<Reply>;
  close(): void;
}

export function connectClient(app: App, send: (event: AppEvent) => void): Client {
  const views = new Views(app, send);
  const stopListening = app.listen(send);
  const desktop = (): Desktop => {
    if (!app.desktop) throw new LidhopError('usage', 'Only the desktop app can do that.', 'Open the Lidhop app.');
    return app.desktop;
  };
  const handlers: AppHandlers<AppMethod> = {
    ...settingsHandlers(app),
    ...moveHandlers(app),
    ...sandboxHandlers(app),
    ...views.handlers,
    hello() {
      const { state, destination } = app;
      app.destination = null;
      return { state, destination };
    },
    answer: ({ value }) => app.questions.answer(value),
    cancel: ({ id }) => app.cancel(id),
    openLink: ({ url }) => desktop().openLink(url),
    setLaunchAtLogin: ({ isOn }) => app.perform('login', 'Saving', () => desktop().setLaunchAtLogin(isOn)),
    installCommand: () => app.perform('command', 'Installing', () => desktop().installCommand()),
    quit: () => desktop().quit(),
  };
  return {
    async call(method, params) {
      try {
        const known =
          typeof method === 'string' && Object.hasOwn(APP_CALLS, method) ? (method as AppMethod) : undefined;
        const valid = known && APP_CALLS[known].safeParse(params).data;
        if (!known || !valid)
          throw new LidhopError('usage', 'Lidhop does not understand that request.', 'Reload the window.');
        return { result: (await handlers[known](valid as never)) ?? null };
      } catch (error) {
        return { error: reportOf(error) };
      }
    },
    close() {
      stopListening();
      views.close();
    },
  };
}
