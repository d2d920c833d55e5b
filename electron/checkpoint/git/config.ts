import type { ObjectFormat, RepoState } from '../../../shared/model/manifest';
import { type GitPlace, gitRecords, tryGit } from './command';

/** git's settings from every level. The last value of a key wins. */
export type GitConfig = Map<string, string>;

export async function readConfig(place: GitPlace): Promise<GitConfig> {
  const records = await gitRecords(place, ['config', '--list', '-z']);
  return new Map(
    records.map((record) => {
      const end = record.indexOf('\n');
      return end < 0 ? [record, 'true'] : [record.slice(0, end), record.slice(end + 1)];
    }),
  );
}

/** The name that the user's commits get, when it comes from variables or git's own guess rather than a setting. */
export async function impliedIdentity(place: GitPlace, config: GitConfig): Promise<RepoState['config']> {
  if (config.has('user.name') && config.has('user.email')) return [];
  const env = Object.fromEntries(
    ['GIT_AUTHOR_NAME', 'GIT_AUTHOR_EMAIL'].flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])),
  );
  const { stdout } = await tryGit({ ...place, env: { ...place.env, ...env } }, ['var', 'GIT_AUTHOR_IDENT']);
  const [, name, email] = /^(.+) <(.*)>/.exec(stdout.toString()) ?? [];
  return name && email
    ? [
        ['user.name', name],
        ['user.email', email],
      ]
    : [];
}

// The settings that a sandbox gets: only what changes how status, log and commits read. Nothing here names a
// program or holds a credential.
const PORTABLE_KEYS =
  /^(?:user\.(?:name|email)|core\.(?:autocrlf|eol|safecrlf|symlinks|sparsecheckout(?:cone)?)|branch\..+\.(?:remote|merge)|remote\..+\.(?:url|fetch|promisor)|submodule\..+\.active)$/;

export function withoutCredentials(url: string): string {
  return url
    .replace(/^((?!ssh:)[a-z][a-z0-9+.-]*:\/\/)[^/]*@/i, '$1')
    .replace(/^(ssh:\/\/[^/:@]*):[^/]*@/i, '$1@')
    .replace(/\?.*/s, '');
}

export function travellingConfig(config: GitConfig): RepoState['config'] {
  return [...config]
    .filter(([key]) => PORTABLE_KEYS.test(key))
    .map(([key, value]) => [key, /\.(?:url|remote)$/.test(key) ? withoutCredentials(value) : value]);
}

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

export function configText(settings: RepoState['config']): string {
  return settings
    .map(([key, value]) => {
      const first = key.indexOf('.');
      const last = key.lastIndexOf('.');
      const subsection = first === last ? '' : ` ${quoted(key.slice(first + 1, last))}`;
      return `[${key.slice(0, first)}${subsection}]\n\t${key.slice(last + 1)} = ${quoted(value)}\n`;
    })
    .join('');
}

/** The whole config file of a sandbox's repo. */
export function configFile(settings: RepoState['config'], format: ObjectFormat, isBare = false): string {
  const basics: RepoState['config'] = [
    ['core.repositoryformatversion', format === 'sha1' ? '0' : '1'],
    ['core.bare', String(isBare)],
  ];
  if (format !== 'sha1') basics.push(['extensions.objectformat', format]);
  return configText([...basics, ...settings]);
}
