import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { type AllowRule, PUBLIC_REGISTRIES, ruleForUrl } from '../../../shared/model/network-policy';
import { logDebug, logIgnored } from '../../system/debug-log';
import { readText } from '../../system/files';

export interface Registries {
  rules: AllowRule[];
  /** With `variables`, points the sandbox's package managers at the same registries. Neither holds a credential. */
  npmrc: string;
  variables: Record<string, string>;
}

function urlsIn(text = ''): string[] {
  return [...text.matchAll(/https?:\/\/[^\s"',|]+/g)].flatMap(([url]) => {
    try {
      const { origin, pathname } = new URL(url);
      return [origin + pathname];
    } catch {
      // The text is left out of the log, since it may hold a password.
      logDebug('Skipped a registry whose address is not a valid URL.');
      return [];
    }
  });
}

/** `name = value` lines of several files. Later files win. */
async function settingsIn(files: string[]): Promise<Map<string, string>> {
  const texts = await Promise.all(files.map((file) => readText(file).catch(logIgnored(`read ${file}`))));
  const lines = texts.flatMap((text) => [...(text ?? '').matchAll(/^[ \t]*([^\s#;=]+)[ \t]*=[ \t]*(.*)$/gm)]);
  return new Map(lines.map(([, name = '', value = '']) => [name.toLowerCase(), value]));
}

/** Where the host's own package managers fetch from. */
export async function hostRegistries(
  env: NodeJS.ProcessEnv = process.env,
  home = homedir(),
  etc = '/etc',
): Promise<Registries> {
  const nodeNpmrc = join(dirname(dirname(process.execPath)), 'etc', 'npmrc');
  const [npm, pip, go, cargo] = await Promise.all([
    settingsIn([join(etc, 'npmrc'), nodeNpmrc, join(home, '.npmrc')]),
    settingsIn([join(etc, 'pip.conf'), join(home, '.pip/pip.conf'), join(home, '.config/pip/pip.conf')]),
    settingsIn([join(home, '.config/go/env')]),
    readText(join(home, '.cargo/config.toml')).catch(logIgnored('read cargo’s settings')),
  ]);
  const fromEnv = env.npm_config_registry ?? env.NPM_CONFIG_REGISTRY;
  if (fromEnv) npm.set('registry', fromEnv);
  const npmUrls = [...npm]
    .filter(([name]) => /^(?:@[^:]+:)?registry$/.test(name))
    .flatMap(([name, value]) => urlsIn(value).map((url) => ({ name, url })));
  const index = urlsIn(env.PIP_INDEX_URL ?? pip.get('index-url'));
  const extraIndexes = urlsIn(env.PIP_EXTRA_INDEX_URL ?? pip.get('extra-index-url'));
  const goProxies = urlsIn(env.GOPROXY ?? go.get('goproxy'));
  const cargoUrls = urlsIn(cargo?.match(/^\s*(?:registry|index)\s*=.*$/gm)?.join('\n'));

  const urls = [
    ...npmUrls.map(({ url }) => url),
    ...(npm.has('registry') ? [] : PUBLIC_REGISTRIES.npm),
    ...(index.length > 0 ? index : PUBLIC_REGISTRIES.pip),
    ...extraIndexes,
    ...(goProxies.length > 0 ? goProxies : PUBLIC_REGISTRIES.go),
    ...cargoUrls,
    ...PUBLIC_REGISTRIES.cargo,
    ...PUBLIC_REGISTRIES.others,
    ...PUBLIC_REGISTRIES.toolchains,
  ];
  const variables = {
    PIP_INDEX_URL: index.join(''),
    UV_DEFAULT_INDEX: index.join(''),
    PIP_EXTRA_INDEX_URL: extraIndexes.join(' '),
    GOPROXY: goProxies.join(','),
  };
  return {
    rules: urls.map(ruleForUrl),
    npmrc: npmUrls.map(({ name, url }) => `${name}=${url}\n`).join(''),
    variables: Object.fromEntries(Object.entries(variables).filter(([, value]) => value)),
  };
}
