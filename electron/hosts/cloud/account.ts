import { LidhopError } from '../../../shared/model/errors';
import type { CloudHost } from '../../../shared/model/host';
import { accountKeyReader } from '../../store/account-keys';
import type { Provider } from './provider';

/** Each provider's code is loaded only when it is used. `key` is one that is being tried, and is not saved yet. */
export async function openProvider(home: string, { provider, name }: CloudHost, key?: string): Promise<Provider> {
  if (provider === 'docker-cloud') return (await import('./docker-cloud/provider')).dockerCloud;
  const saved = accountKeyReader(home, name);
  const apiKey = async (): Promise<string> => {
    const found = key ?? (await saved()) ?? process.env.E2B_API_KEY;
    if (found) return found;
    throw new LidhopError('not_signed_in', `No E2B key is saved for ${name}.`, `Run \`lidhop host login ${name}\`.`);
  };
  return (await import('./e2b/provider')).e2bProvider(name, apiKey);
}
