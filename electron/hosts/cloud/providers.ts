import { type ProviderName, PROVIDERS } from '../../../shared/model/cloud-providers';
import { LidhopError } from '../../../shared/model/errors';
import type { CloudHost } from '../../../shared/model/host';
import { readAccountKey } from '../../store/account-keys';
import type { DriverContext } from '../driver';
import type { Provider, ProviderContext } from './provider';

/** Every cloud provider. Its code is loaded only when it is used. */
const PROVIDER_MODULES: Record<ProviderName, () => Promise<{ openProvider(context: ProviderContext): Provider }>> = {
  'docker-cloud': () => import('./docker-cloud/provider'),
  e2b: () => import('./e2b/provider'),
};

/** `unsavedKey` is an account key that is being tried, and is used in place of the saved one. */
export async function loadProvider(host: CloudHost, context: DriverContext, unsavedKey?: string): Promise<Provider> {
  if (context.providerOf) return context.providerOf(host);
  const { name, provider } = host;
  const { title, accountKeyVariable } = PROVIDERS[provider];
  const accountKey = async (): Promise<string> => {
    const key =
      unsavedKey ??
      (await readAccountKey(context.home, name)) ??
      (accountKeyVariable && process.env[accountKeyVariable]);
    if (key) return key;
    throw new LidhopError(
      'not_signed_in',
      `No ${title} key is saved for ${name}.`,
      `Run \`lidhop host login ${name}\`.`,
    );
  };
  return (await PROVIDER_MODULES[provider]()).openProvider({ hostName: name, clock: context.clock, accountKey });
}
