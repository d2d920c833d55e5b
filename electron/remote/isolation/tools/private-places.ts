import { join } from 'node:path';
import { isWithin } from '../../../../shared/model/repo-path';
import { logIgnored } from '../../../system/debug-log';
import { realPathOrSame } from '../../../system/files';

/** No part of these is mounted, nor any folder that holds one. They need not exist yet. */
const PRIVATE_IN_HOME = [
  ...['.ssh', '.gnupg', '.password-store', '.pki', '.local/share/keyrings', '.local/state', '.netrc'],
  ...['.aws', '.azure', '.kube', '.docker', '.config/gcloud', '.config/containers', '.terraform.d', '.vault-token'],
  ...['.git-credentials', '.gitconfig', '.config/git', '.config/gh', '.config/glab-cli'],
  ...['.npmrc', '.pypirc', '.config/pip', '.config/uv', '.local/share/uv/credentials', '.config/pypoetry'],
  ...['.cargo/credentials', '.cargo/credentials.toml', '.gem/credentials', '.m2/settings.xml', '.config/mise'],
  ...['.gradle/gradle.properties', '.composer/auth.json', '.config/composer/auth.json'],
  ...['.claude', '.claude.json', '.codex', '.lidhop', '.config/lidhop', '.local/share/lidhop', '.cache/lidhop'],
];
const PRIVATE_ON_SYSTEM = ['/etc', '/proc', '/sys', '/dev', '/boot', '/run/user', '/run/secrets', '/nix/var'];
/** A tool may be installed somewhere in these, but as a whole they hold other programs' files and sockets. */
const SHARED_FOLDERS = /^\/(?:tmp|srv|mnt|media|root|home(?:\/[^/]+)?|var(?:\/(?:lib|tmp|run|log|spool|www))?)$/;

/** Says why no sandbox may see the folder or file at this real path, if that is so. */
export type WhyPrivate = (path: string) => string | undefined;

export async function privatePlaces(home: string, hostFolder: string): Promise<WhyPrivate> {
  // A dotfile is often a symlink into a folder with a harmless name.
  const withRealPath = async (path: string): Promise<string[]> => [
    path,
    (await realPathOrSame(path).catch(logIgnored(`resolve ${path}`))) ?? path,
  ];
  const homes = await withRealPath(home);
  const named = [
    hostFolder,
    ...PRIVATE_ON_SYSTEM,
    ...homes.flatMap((each) => PRIVATE_IN_HOME.map((name) => join(each, name))),
  ];
  const places = (await Promise.all(named.map(withRealPath))).flat();
  return (path) => {
    if (path === '/' || homes.some((each) => isWithin(path, each))) return 'it would show the whole home folder';
    if (SHARED_FOLDERS.test(path)) return 'it holds much more than tools';
    const place = places.find((each) => isWithin(each, path) || isWithin(path, each));
    return place && `${place} is private`;
  };
}
