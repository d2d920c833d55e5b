import type { AppMethod, AppParams, AppResult } from '../../shared/protocol/app-api';

/** The part of the app's API that one file carries out. */
export type AppHandlers<M extends AppMethod> = {
  [K in M]: (params: AppParams<K>) => Promise<AppResult<K>> | AppResult<K>;
};
