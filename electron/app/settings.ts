import { hasCode } from '../../shared/model/errors';
import { needsAccountKey } from '../../shared/model/host';
import { PLATFORM_AGENT } from '../../shared/model/payment';
import type { Check } from '../../shared/protocol/calls';
import { parseHost } from '../../shared/rules/host-form';
import {
  addHost,
  addNotifyTarget,
  checkNamedHost,
  editHost,
  ntfyTopicUrl,
  type ProgressReporter,
  recentRepos,
  removeForgeToken,
  removeHost,
  removeKey,
  removeNotifyTarget,
  replaceAccountKey,
  saveDefaults,
  setDefaultHost,
  setForgeToken,
  setIsFallback,
  setKey,
  setUpHost,
  sshAliases,
  testNotifyTargets,
} from '../engine';
import type { App } from './app';
import type { AppHandlers } from './handlers';

type Method =
  | 'sshAliases'
  | 'recentRepos'
  | 'addHost'
  | 'editHost'
  | 'checkHost'
  | 'setUpHost'
  | 'removeHost'
  | 'setDefaultHost'
  | 'setFallback'
  | 'setKeepKeys'
  | 'setHostAuth'
  | 'logIn'
  | 'setKey'
  | 'setPlatformKey'
  | 'removeKey'
  | 'setForgeToken'
  | 'removeForgeToken'
  | 'addNotifyTarget'
  | 'removeNotifyTarget'
  | 'testNotifyTarget'
  | 'ntfyTopicUrl'
  | 'saveDefaults';

const keyChecks = (warning: string | null): Check[] =>
  warning ? [{ name: 'key', status: 'warn', detail: warning }] : [];

export function settingsHandlers(app: App): AppHandlers<Method> {
  const { engine } = app;
  const onHost = <T>(name: string, doing: string, work: (watcher: ProgressReporter) => Promise<T>): Promise<T> =>
    app.perform(`host:${name}`, doing, work);
  return {
    sshAliases: () => sshAliases(),
    recentRepos,
    addHost: ({ key = '', ...typed }) =>
      onHost(typed.name, 'Checking', async () => {
        let checks: Check[] = [];
        const host = parseHost(typed);
        try {
          const onChecks = (results: Check[]): void => {
            checks = results;
          };
          const { warning } = await addHost(engine, host, onChecks, needsAccountKey(host) ? key : undefined);
          return { isAdded: true, checks: [...checks, ...keyChecks(warning)] };
        } catch (error) {
          if (checks.length > 0 && hasCode(error, 'host_missing_tool', 'isolation_unavailable'))
            return { isAdded: false, checks };
          throw error;
        }
      }),
    editHost: ({ name, ...typed }) =>
      onHost(name, 'Checking', async () => (await editHost(engine, name, typed)).checks),
    checkHost: ({ name }) => onHost(name, 'Checking', () => checkNamedHost(engine, name)),
    setUpHost: ({ name }) => onHost(name, 'Installing', ({ progress }) => setUpHost(engine, name, undefined, progress)),
    removeHost: ({ name, force }) => onHost(name, 'Removing', () => removeHost(engine, name, force)),
    setDefaultHost: ({ name }) => onHost(name, 'Saving', () => setDefaultHost(engine, name)),
    setFallback: ({ name, isOn }) => onHost(name, 'Saving', () => setIsFallback(engine, name, isOn)),
    setKeepKeys: ({ name, isOn }) =>
      onHost(name, 'Saving', async () => (await editHost(engine, name, { keepKeys: isOn })).checks),
    setHostAuth: ({ name, auth }) => onHost(name, 'Saving', () => editHost(engine, name, { auth })),
    logIn: ({ name, key }) =>
      onHost(name, 'Checking', async () => {
        const warning = await replaceAccountKey(engine, name, () => key);
        return [{ name: 'account', status: 'ok', detail: 'signed in' }, ...keyChecks(warning)];
      }),
    setKey: ({ agent, key, baseUrl, headers = '' }) =>
      app.perform(`key:${agent}`, 'Checking', async () => {
        const request = { baseUrl: baseUrl.trim() || undefined, headers: headers.split('\n'), readKey: () => key };
        const { warning } = await setKey(engine, agent, request);
        return { warning };
      }),
    setPlatformKey: ({ key, baseUrl, ...platform }) =>
      app.perform(`key:${PLATFORM_AGENT}`, 'Checking', () =>
        setKey(engine, PLATFORM_AGENT, { platform, baseUrl: baseUrl.trim() || undefined, readKey: () => key }),
      ),
    removeKey: ({ agent, platform }) =>
      app.perform(`key:${agent}`, 'Removing', () => removeKey(engine.home, agent, platform)),
    setForgeToken: ({ baseUrl, token }) =>
      app.perform('key:git', 'Checking', async () => {
        const { warning } = await setForgeToken(engine, { baseUrl, readToken: () => token });
        return { warning };
      }),
    removeForgeToken: ({ baseUrl }) => app.perform('key:git', 'Removing', () => removeForgeToken(engine.home, baseUrl)),
    addNotifyTarget: ({ token, ...typed }) =>
      app.perform('notify', 'Saving', async () => {
        const readToken = token.trim() === '' ? undefined : () => token;
        const { name, warnings } = await addNotifyTarget(engine, { ...typed, readToken });
        return { name, warnings };
      }),
    removeNotifyTarget: ({ name }) => app.perform('notify', 'Removing', () => removeNotifyTarget(engine, name)),
    testNotifyTarget: ({ name }) =>
      app.perform('notify', 'Sending', async () =>
        (await testNotifyTargets(engine, { name })).flatMap(({ host, checks }) =>
          checks.map((check) => ({ ...check, name: host ?? 'this computer' })),
        ),
      ),
    ntfyTopicUrl: ({ name }) => ntfyTopicUrl(engine, name),
    saveDefaults: (typed) => app.perform('defaults', 'Saving', () => saveDefaults(engine, typed)),
  };
}
