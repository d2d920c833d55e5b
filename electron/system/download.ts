import { type IncomingMessage, get as httpGet } from 'node:http';
import { get as httpsGet } from 'node:https';
import { SECOND } from '../../shared/text/quantities';
import { collect, limitBytes } from './byte-reader';
import { proxyAgentFor } from './proxy';

const SILENCE_MS = 60 * SECOND;
const MOST_REDIRECTS = 5;

/** A small file, through the machine's proxy, which Node's `fetch` would go around. */
export async function download(address: string, mostBytes: number, redirectsLeft = MOST_REDIRECTS): Promise<Buffer> {
  const url = new URL(address);
  const options = { agent: await proxyAgentFor(url), timeout: SILENCE_MS };
  const request = (url.protocol === 'https:' ? httpsGet : httpGet)(url, options);
  request.on('timeout', () => request.destroy(new Error('no answer')));
  const answer = await new Promise<IncomingMessage>((resolve, reject) =>
    request.once('response', resolve).on('error', reject),
  );
  if (answer.statusCode === 200) return collect(limitBytes(answer, mostBytes, () => new Error('it is too large')));
  answer.destroy();
  const { location } = answer.headers;
  if (location === undefined || redirectsLeft === 0) throw new Error(`the answer was ${answer.statusCode}`);
  return download(new URL(location, url).href, mostBytes, redirectsLeft - 1);
}
