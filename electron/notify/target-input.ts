// Notification URLs and tokens as people paste and type them. No error repeats one.
import { randomBytes } from 'node:crypto';
import * as z from 'zod';
import { LidhopError } from '../../shared/model/errors';
import { type NotifyService, type NotifyTarget, type NotifyTargetView, PUBLIC_NTFY } from '../../shared/model/notify';

const LONGEST_INPUT = 2048;
const TOPIC = /^[\w-]{1,64}$/;
const RANDOM_TOPIC_BYTES = 16;
/** A shorter topic on an open server can be guessed. */
const SHORTEST_SAFE_TOPIC = 20;

const EXAMPLES = {
  ntfy: 'Write it like https://ntfy.example.com/my-topic, or leave it out for a random topic on ntfy.sh.',
  webhook: 'Paste the whole URL, which begins with https://.',
};

const withoutWrapping = (pasted: string): string =>
  pasted.replace(/^[\s\u200b-\u200d"'‘“<]+|[\s\u200b-\u200d"'’”>]+$/g, '');

function parseUrl(kind: NotifyTargetView['kind'], text: string): URL {
  // The phone's app shows a topic without https://, and links to it with ntfy://.
  const whole = /^[a-z]+:\/\//i.test(text) ? text.replace(/^ntfy:/i, 'https:') : `https://${text}`;
  const isValid =
    text.length <= LONGEST_INPUT && !/\s/.test(text) && z.url({ protocol: /^https?$/ }).safeParse(whole).success;
  // A single word is a topic or a slip, not a server.
  if (!isValid || /^[\w-]+$/.test(text))
    throw new LidhopError('usage', 'That is not an http or https URL.', EXAMPLES[kind]);
  return new URL(whole);
}

function cleanNtfyUrl(text: string): string {
  const url = parseUrl('ntfy', text || PUBLIC_NTFY);
  if (url.username || url.password || url.search)
    throw new LidhopError('usage', 'An ntfy URL has no login or query.', 'Give an access token in place of those.');
  const path = url.pathname.replace(/\/+$/, '') || `/lidhop-${randomBytes(RANDOM_TOPIC_BYTES).toString('hex')}`;
  if (!TOPIC.test(path.slice(path.lastIndexOf('/') + 1)))
    throw new LidhopError('usage', 'A topic has up to 64 letters, digits, dashes and underscores.', EXAMPLES.ntfy);
  return url.origin + path;
}

function serviceAt({ hostname, pathname }: URL): NotifyService {
  if (/^hooks\.slack(?:-gov)?\.com$/.test(hostname)) return 'slack';
  if (!/(?:^|\.)discord(?:app)?\.com$/.test(hostname)) return 'webhook';
  return /\/slack\/?$/.test(pathname) ? 'slack' : 'discord';
}

/** For ntfy, a URL that names no topic gets a random one. */
export function cleanAddress(kind: NotifyTargetView['kind'], pasted: string): Pick<NotifyTarget, 'service' | 'url'> {
  const text = withoutWrapping(pasted);
  const url = kind === 'ntfy' ? new URL(cleanNtfyUrl(text)) : parseUrl(kind, text);
  url.hash = '';
  const service = serviceAt(url);
  if (kind === 'ntfy' && service !== 'webhook')
    throw new LidhopError('usage', 'That is a webhook’s URL.', 'Add it as a webhook.');
  return { service: kind === 'ntfy' ? kind : service, url: url.href };
}

export function cleanAccessToken(pasted: string): string {
  const token = withoutWrapping(pasted).replace(/^(?:Authorization:\s*)?Bearer\s+/i, '');
  if (token.startsWith('sk-'))
    throw new LidhopError(
      'bad_key',
      'That is a model’s API key, and it was not saved.',
      'Paste the service’s access token.',
    );
  if (token.length > LONGEST_INPUT || !/^[!-~]+$/.test(token))
    throw new LidhopError('bad_key', 'That does not look like an access token.', 'ntfy’s begin with tk_.');
  return token;
}

export function warningsAbout({ service, url, token }: Omit<NotifyTarget, 'name'>): string[] {
  const { protocol, hostname, pathname } = new URL(url);
  const isExposed = protocol === 'http:' && !/^(?:localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
  const isGuessable = service === 'ntfy' && token === null && pathname.length <= SHORTEST_SAFE_TOPIC;
  return [
    isExposed && `${hostname} is not HTTPS, so the notifications travel unencrypted.`,
    isGuessable &&
      'That topic is short. Whoever guesses it can read your notifications and press their buttons. Give only the server, for a random topic.',
  ].filter((warning) => warning !== false);
}
