// The files on the laptop that hold logins and keys. A set-up that names one of them does not make it travel.
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { foldName } from '../../shared/model/repo-path';
import { defaultHome } from '../system/default-home';
import { realPathOrSame, relativeInside } from '../system/files';

const IN_HOME = [
  ...['.ssh', '.gnupg', '.password-store', '.local/share/keyrings', 'Library/Keychains', '.vault-token'],
  ...['.aws', '.azure', '.config/gcloud', '.kube', '.docker/config.json', '.terraform.d/credentials.tfrc.json'],
  ...['.config/gh', '.config/glab-cli', '.config/git/credentials', '.config/op', '.config/sops'],
  ...['.npmrc', '.pypirc', '.cargo/credentials', '.cargo/credentials.toml', '.gem/credentials', '.m2/settings.xml'],
  ...['.codex/auth.json', '.claude/backups'],
];

const PRIVATE_NAME =
  /^(?:\.credentials\.json|\.claude\.json.*|\.git-credentials|[._]netrc|\.pgpass|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?)$/i;

/** Each as it is spelled and as its real path, since a dotfile is often a symlink. */
export async function privatePaths(): Promise<string[]> {
  const { CODEX_HOME } = process.env;
  const paths = [
    ...IN_HOME.map((path) => join(homedir(), path)),
    ...(CODEX_HOME ? [join(CODEX_HOME, 'auth.json')] : []),
    defaultHome(),
  ];
  return [...new Set([...paths, ...(await Promise.all(paths.map(realPathOrSame)))])];
}

/** `privates` is from `privatePaths`. */
export const isPrivate = (privates: readonly string[], path: string): boolean =>
  PRIVATE_NAME.test(basename(path)) ||
  privates.some((folder) => relativeInside(foldName(folder), foldName(path)) !== null);

/** Whether `path` is a login or a key, lies in a folder of them, or is a symlink to one. */
export async function isPrivatePath(path: string): Promise<boolean> {
  const privates = await privatePaths();
  return isPrivate(privates, path) || isPrivate(privates, await realPathOrSame(path));
}
