import { hasCode, LidhopError } from '../../shared/model/errors';
import { needsAccountKey } from '../../shared/model/host';
import { parseTerms } from '../../shared/model/terms';
import type { Check } from '../../shared/protocol/calls';
import { parseLease } from '../../shared/rules/claim';
import { parseHost } from '../../shared/rules/host-form';
import { parseBudget } from '../../shared/text/quantities';
import { recentRepos } from '../engine/overview';
import { checkWithKeys } from '../engine/setup/doctor';
import { addHost, editHost, logIn, removeHost, setDefaultHost, setFallback, setUpHost } from '../engine/setup/hosts';
import { cleanEndpoint, cleanModelKey } from '../engine/setup/key-input';
import { saveKey } from '../engine/setup/key-proof';
import { sshAliases } from '../hosts/ssh/aliases';
import { findHost, readHosts } from '../store/hosts';
import { removeKey } from '../store/keys';
import { changeSettings } from '../store/settings';
import type { App } from './app';
import type { AppHandlers } from './handlers';

type Method =
  | 'sshAliases'
  | 'recentRepos'
  | 'addHost'
  | 'checkHost'
  | 'setUpHost'
  | 'removeHost'
  | 'setDefaultHost'
  | 'setFallback'
  | 'setKeepKeys'
  | 'logIn'
  | 'setKey'
  | 'removeKey'
  | 'saveDefaults';

const keyChecks = (warning: string | null): Check[] =>
  warning ? [{ name: 'key', status: 'warn', detail: warning }] : [];

export function settingsHandlers(app: App): AppHandlers<Method> {
  const { engine } = app;
  const onHost = <T>(name: string, doing: string, work: Parameters<typeof app.perform<T>>[2]): Promise<T> =>
    app.perform(`host:${name}`, doing, work);
  return {
    sshAliases: () => sshAliases(),
    recentRepos,
    addHost: ({ key = '', ...typed }) =>
      onHost(typed.name, 'Checking', async () => {
        let checks: Check[] = [];
        const host = parseHost(typed);
        try {
          const onChecks = (found: Check[]): unknown => (checks = found);
          const { warning } = await addHost(engine, host, onChecks, needsAccountKey(host) ? key : undefined);
          return { isAdded: true, checks: [...checks, ...keyChecks(warning)] };
        } catch (error) {
          if (checks.length > 0 && hasCode(error, 'host_missing_tool', 'isolation_unavailable'))
            return { isAdded: false, checks };
          throw error;
        }
      }),
    checkHost: ({ name }) =>
      onHost(name, 'Checking', async () => checkWithKeys(engine, await findHost(engine.home, name))),
    setUpHost: ({ name }) => onHost(name, 'Installing', ({ progress }) => setUpHost(engine, name, undefined, progress)),
    removeHost: ({ name }) => onHost(name, 'Removing', () => removeHost(engine, name, false)),
    setDefaultHost: ({ name }) => onHost(name, 'Saving', () => setDefaultHost(engine, name)),
    setFallback: ({ name, isOn }) =>
      onHost(name, 'Saving', async () => {
        const others = (await readHosts(engine.home)).fallback.filter((other) => other !== name);
        await setFallback(engine, isOn ? [...others, name] : others);
      }),
    setKeepKeys: ({ name, isOn }) =>
      onHost(name, 'Saving', async () => (await editHost(engine, name, { keepKeys: isOn })).checks),
    logIn: ({ name, key }) =>
      onHost(name, 'Checking', async () => {
        const host = await findHost(engine.home, name);
        if (!needsAccountKey(host)) throw new LidhopError('usage', `Lidhop holds no key for ${name}.`);
        return [{ name: 'account', status: 'ok', detail: 'signed in' }, ...keyChecks(await logIn(engine, host, key))];
      }),
    setKey: ({ agent, key, baseUrl, headers = '' }) =>
      app.perform(`key:${agent}`, 'Checking', async () => {
        const endpoint = cleanEndpoint(agent, { baseUrl: baseUrl.trim() || undefined, headers: headers.split('\n') });
        const { warning } = await saveKey(engine, agent, cleanModelKey(agent, key, endpoint));
        return { warning };
      }),
    removeKey: ({ agent }) => app.perform(`key:${agent}`, 'Removing', () => removeKey(engine.home, agent)),
    saveDefaults: ({ terms, dailyBudget, lease }) =>
      app.perform('defaults', 'Saving', () => {
        // The file holds them as they were typed, so they are read first.
        parseTerms(terms);
        if (dailyBudget !== undefined) parseBudget(dailyBudget);
        if (lease !== undefined) parseLease(lease);
        return changeSettings(engine.home, { defaults: terms, dailyBudget, lease });
      }),
  };
}
