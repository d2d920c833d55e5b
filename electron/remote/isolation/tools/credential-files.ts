import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isEnvFile } from '../../../../shared/rules/file-kinds';
import { logIgnored } from '../../../system/debug-log';
import { readText, unlessMissing } from '../../../system/files';

const DEEPEST = 4;
const MOST_FOLDERS = 400;
/** These hold a tool's own code, and most of its files. */
const NOT_SEARCHED =
  /^(?:lib(?:32|64|exec)?|share|include|src|pkgs?|node_modules|store|Cellar|objects|tests?|docs?|man)$/;

const SECRET_FOLDER = /^\.(?:ssh|gnupg|aws|kube|docker)$|^\.?(?:secrets|credentials)$/;
const SECRET_FILE =
  /^(?:id_(?:rsa|dsa|ecdsa|ed25519)(?:_\w+)?|\.(?:netrc|pypirc|pgpass|git-credentials|envrc)|\.?(?:credentials|secrets?|token|auth)(?:\.(?:toml|json|ya?ml|txt))?)$/;
/** These are hidden only if they hold a secret, since a tool may need them. */
const SETTINGS_FILE =
  /(?:\/\.?(?:npmrc|condarc|yarnrc(?:\.yml)?|pip\.conf|uv\.toml|settings\.xml|gradle\.properties|hosts\.yml)|\/\.git\/config|\.(?:pem|key))$/;
const SECRET_TEXT = /_auth|(?:password|passphrase|token)\w*\s*[=:>]|:\/\/[^/\s]+@|PRIVATE KEY/i;

export interface CredentialFile {
  path: string;
  isFolder: boolean;
}

async function isCredential(entry: Dirent, path: string): Promise<boolean> {
  if (entry.isDirectory()) return SECRET_FOLDER.test(entry.name);
  // A read-only mount doesn't stop a connection to a socket.
  if (!entry.isFile()) return entry.isSocket() || entry.isFIFO();
  if (SECRET_FILE.test(entry.name) || isEnvFile(entry.name)) return true;
  if (!SETTINGS_FILE.test(path)) return false;
  const text = await readText(path).catch(logIgnored(`look for a secret in ${path}`));
  return SECRET_TEXT.test(text?.replace(/<!--.*?-->/gs, '') ?? '');
}

/** The keys, tokens and sockets near the top of a tool's folder, which a sandbox must not get with the rest. */
export async function credentialFilesIn(top: string): Promise<CredentialFile[]> {
  const found: CredentialFile[] = [];
  const folders = top === '/nix/store' ? [] : [{ folder: top, depth: 1 }];
  for (const { folder, depth } of folders) {
    const entries = await unlessMissing(readdir(folder, { withFileTypes: true })).catch(logIgnored(`list ${folder}`));
    for (const entry of entries ?? []) {
      const path = join(folder, entry.name);
      const isFolder = entry.isDirectory();
      if (await isCredential(entry, path)) found.push({ path, isFolder });
      else if (isFolder && depth < DEEPEST && folders.length < MOST_FOLDERS && !NOT_SEARCHED.test(entry.name))
        folders.push({ folder: path, depth: depth + 1 });
    }
  }
  return found;
}
