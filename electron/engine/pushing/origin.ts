// Which repo on which forge is a repo's origin. This is read on the laptop, and a sandbox has no say in it.
import { LidhopError } from '../../../shared/model/errors';
import { type PushAccess, repoUrlOf } from '../../../shared/model/push';
import { plainLine } from '../../../shared/text/plain-text';
import { readConfig, withoutCredentials } from '../../checkpoint/git/config';
import { isPlainFolder } from '../../checkpoint/git/plain-folders';
import { porcelain } from '../../checkpoint/git/porcelain';
import { parseRemote, repoOn } from '../../forges/address';
import { sshHostName } from '../../hosts';
import { listForgeTokens } from '../../store/forge-tokens';
import { logIgnored } from '../../system/debug-log';

export type Origin = Omit<PushAccess, 'branches'>;

const unavailable = (message: string, hint?: string): LidhopError => new LidhopError('push_unavailable', message, hint);
const shown = (url: string): string => plainLine(withoutCredentials(url));

/** Looks for the remote among the forges that have a token. */
async function locate(home: string, url: string): Promise<Pick<Origin, 'baseUrl' | 'repo'>> {
  const remote = parseRemote(url);
  if (!remote) throw unavailable(`The origin, ${shown(url)}, is not an SSH or HTTP address.`);
  const realHost = remote.isSsh
    ? await sshHostName(home, remote.host).catch(logIgnored('resolve the origin’s SSH alias'))
    : undefined;
  const saved = (await listForgeTokens(home)).map(({ baseUrl }) => baseUrl);
  const [found, other] = saved.flatMap((baseUrl) => {
    const repo = repoOn(baseUrl, { ...remote, host: realHost ?? remote.host }) ?? repoOn(baseUrl, remote);
    return repo === undefined ? [] : [{ baseUrl, repo }];
  });
  if (found && other)
    throw unavailable(
      `The origin, ${shown(url)}, could be on ${found.baseUrl} or on ${other.baseUrl}.`,
      'Remove the wrong token with `lidhop key rm git --base-url URL`, or give the origin its HTTP address.',
    );
  if (found) return found;
  const others = saved.length > 0 ? `, only for ${saved.join(', ')}` : '';
  const likelyUrl = `${url.startsWith('http:') ? 'http' : 'https'}://${realHost ?? remote.host}`;
  throw new LidhopError(
    'no_key',
    `No token is saved for the forge of the origin, ${shown(url)}${others}.`,
    `Save one with \`lidhop key set git --base-url ${plainLine(likelyUrl)}\`, or hand off with --push none.`,
  );
}

export async function findOrigin(home: string, root: string): Promise<Origin> {
  const place = { cwd: root };
  const written = (await isPlainFolder(root)) ? undefined : (await readConfig(place)).get('remote.origin.url');
  if (!written)
    throw unavailable(
      'This folder has no remote named origin to push to.',
      'Add one with `git remote add origin URL`, or hand off with --push none.',
    );
  // These have the user's insteadOf and pushurl settings applied.
  const [fetchUrl, pushUrl] = await Promise.all([
    porcelain(place, ['remote', 'get-url', 'origin']),
    porcelain(place, ['remote', 'get-url', '--push', 'origin']),
  ]);
  const origin = await locate(home, fetchUrl);
  const pushedTo =
    pushUrl === fetchUrl ? origin : await locate(home, pushUrl).catch(logIgnored('locate the origin’s push URL'));
  if (!pushedTo || repoUrlOf(pushedTo) !== repoUrlOf(origin))
    throw unavailable(
      `The origin is fetched from ${shown(fetchUrl)}, but pushed to ${shown(pushUrl)}.`,
      'Make origin the one repo that the agent may push to, or hand off with --push none.',
    );
  return { ...origin, remoteUrls: [...new Set([withoutCredentials(written), `${repoUrlOf(origin)}.git`])] };
}
