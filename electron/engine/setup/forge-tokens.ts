import type { ForgeToken } from '../../../shared/model/credential';
import { hasCode, LidhopError, messageOf, reportOf } from '../../../shared/model/errors';
import { cleanForgeUrl } from '../../forges/address';
import { deleteForgeToken, listForgeTokens, storeForgeToken } from '../../store/forge-tokens';
import type { KeyCheck } from '../../store/key-checks';
import type { Engine, Progress } from '../engine';

const LONGEST_TOKEN = 4096;

/** Takes a token as it is pasted: with spaces, quotes, line breaks or the `export NAME=` that it was copied with. */
export function cleanToken(pasted: string): string {
  const token = pasted
    .replace(/^\s*(?:export\s+)?[A-Z0-9_]*(?:TOKEN|PAT)\s*=|^\s*(?:Bearer|token)\s/, '')
    .replace(/[\s\u200b-\u200d"'‘’“”]/g, '');
  const refuse = (message: string): never => {
    throw new LidhopError(
      'bad_key',
      message,
      'Paste an access token from the forge’s settings, one that may write to the repo.',
    );
  };
  if (token === '') refuse('No token was given.');
  if (/^-----BEGIN|^ssh-(?:rsa|ed25519)/.test(token))
    refuse('That is an SSH key. An SSH remote is used over HTTPS, with a token.');
  if (token.startsWith('sk-')) refuse('That is a model’s API key, and it was not sent to the forge.');
  if (token.length > LONGEST_TOKEN || !/^[\w.~+/=-]+$/.test(token)) refuse('That does not look like a token.');
  return token;
}

/** A token that the forge rejects is an error. Whether it may write is known only for a repo, at a handoff. */
async function tryToken(token: ForgeToken): Promise<KeyCheck> {
  // These load Node's HTTP clients, which most commands don't need.
  const [{ connectToForge }, { identifyForge }] = await Promise.all([
    import('../../forges/connection'),
    import('../../forges/api-calls'),
  ]);
  let message = `${token.baseUrl} did not answer as GitHub, GitLab, Gitea or Forgejo does, so no pull request can be opened there.`;
  try {
    if (await identifyForge(connectToForge(token))) return { status: 'working', problem: null };
  } catch (error) {
    if (!hasCode(error, 'forge_unreachable')) {
      const report = reportOf(error);
      throw new LidhopError(report.code, `${report.message} Nothing was saved.`, report.hint);
    }
    message = messageOf(error);
  }
  const hint = 'It is tried from the host before each handoff that may push.';
  return { status: 'unchecked', problem: { code: 'forge_unreachable', message, hint } };
}

export interface SetForgeTokenRequest {
  baseUrl: string;
  /** Called only once the URL has been accepted, so that nobody pastes a token in vain. */
  readToken: (baseUrl: string) => Promise<string> | string;
  progress?: Progress;
}

export async function setForgeToken(
  { home }: Engine,
  request: SetForgeTokenRequest,
): ReturnType<typeof storeForgeToken> {
  const baseUrl = cleanForgeUrl(request.baseUrl);
  const token = { baseUrl, key: cleanToken(await request.readToken(baseUrl)) };
  request.progress?.('Checking it with the forge');
  const saved = await storeForgeToken(home, token, await tryToken(token));
  const isExposed = /^http:\/\/(?!(?:localhost|127\.[\d.]+|\[::1\])(?:[:/]|$))/.test(baseUrl);
  const warnings = [saved.warning, isExposed && `${baseUrl} is not HTTPS, so the token travels unencrypted.`];
  return { ...saved, warning: warnings.filter(Boolean).join(' ') || null };
}

/** The URL may be left out while only one token is saved. Returns the forge's URL. */
export async function removeForgeToken(home: string, typedUrl: string | undefined): Promise<string> {
  const saved = (await listForgeTokens(home)).map(({ baseUrl }) => baseUrl);
  if (typedUrl === undefined && saved.length > 1)
    throw new LidhopError('usage', `Tokens are saved for ${saved.join(' and ')}.`, 'Name one with --base-url.');
  const baseUrl = typedUrl === undefined ? saved[0] : cleanForgeUrl(typedUrl);
  if (!baseUrl) throw new LidhopError('no_key', 'No forge’s token is saved.', 'See `lidhop key ls`.');
  await deleteForgeToken(home, baseUrl);
  return baseUrl;
}
