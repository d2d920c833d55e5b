// ntfy's API. A button makes the phone publish a token to a second topic, to which the host subscribes.
import type { NotifyTarget } from '../../shared/model/notify';
import { MINUTE } from '../../shared/text/quantities';
import { rowsIn, textAt } from '../system/json-rows';
import type { Message } from './message';
import { askService, postJson, ServiceRefusal, type Transport } from './request';

export const BUTTONS_PER_MESSAGE = 3;
export const LONGEST_TOPIC = 64;
const REPLY_SUFFIX = '-reply';
/** The server sends a sign of life every 45 seconds. */
const SUBSCRIPTION_SILENCE_MS = 2 * MINUTE;

/** From 1 to 5. At 2 a phone makes no sound. */
const PRIORITIES: Partial<Record<Message['event'], number>> = { question: 4, failed: 4, takeover: 2, reply: 2 };
/** ntfy shows these tags as pictures before the title. */
const TAGS: Partial<Record<Message['event'], string>> = {
  question: 'question',
  done: 'white_check_mark',
  failed: 'x',
  retry: 'hourglass',
  deadline: 'alarm_clock',
  budget: 'dollar',
};

const topicOf = ({ url }: NotifyTarget): string => url.slice(url.lastIndexOf('/') + 1);
const authorizationOf = ({ token }: NotifyTarget): Record<string, string> =>
  token === null ? {} : { authorization: `Bearer ${token}` };

const replyUrl = (target: NotifyTarget, rest = ''): URL =>
  new URL(`./${topicOf(target).slice(0, LONGEST_TOPIC - REPLY_SUFFIX.length)}${REPLY_SUFFIX}${rest}`, target.url);

/** What a phone needs to publish a reply. ntfy's apps send no login of their own with a button's request. */
export type ReplyAccess = 'open' | 'token' | 'none';

async function isAllowed(url: URL, method: string, headers: Record<string, string>, transport: Transport) {
  try {
    (await askService(url, { method, headers, ...transport })).destroy();
    return true;
  } catch (error) {
    if (error instanceof ServiceRefusal && !error.isPassing) return false;
    throw error;
  }
}

/** Publishes an empty reply, which the server doesn't keep. */
export async function findReplyAccess(target: NotifyTarget, transport: Transport): Promise<ReplyAccess> {
  const login = authorizationOf(target);
  const mayPublish = (headers: Record<string, string>): Promise<boolean> =>
    isAllowed(replyUrl(target), 'POST', { ...headers, cache: 'no', firebase: 'no' }, transport);
  if (!(await isAllowed(replyUrl(target, '/auth'), 'GET', login, transport))) return 'none';
  if (await mayPublish({})) return 'open';
  return target.token !== null && (await mayPublish(login)) ? 'token' : 'none';
}

/** As JSON, where no text can be taken for a header or a button. */
export function publish(
  target: NotifyTarget,
  message: Message,
  access: ReplyAccess,
  transport: Transport,
): Promise<void> {
  const { id, event, title, body, buttons } = message;
  const actions = (access === 'none' ? [] : buttons).map(({ label, token }) => ({
    action: 'http',
    label,
    url: replyUrl(target).href,
    method: 'POST',
    headers: { firebase: 'no', ...(access === 'token' && authorizationOf(target)) },
    body: token,
    clear: true,
  }));
  const tag = TAGS[event];
  const published = {
    topic: topicOf(target),
    // A phone replaces a message that has the same one, so a retry whose first try did arrive shows once.
    sequence_id: id,
    // ntfy puts a word of its own in place of an empty message.
    ...(body === '' ? { message: title } : { title, message: body }),
    priority: PRIORITIES[event],
    tags: tag && [tag],
    actions: actions.length > 0 ? actions : undefined,
  };
  return postJson(new URL('.', target.url), published, authorizationOf(target), transport);
}

/** Yields the text of each reply, beginning with those that the server has kept, until the connection ends. */
export async function* readReplies(target: NotifyTarget, transport: Transport): AsyncGenerator<string> {
  const request = { method: 'GET', headers: authorizationOf(target), silenceMs: SUBSCRIPTION_SILENCE_MS };
  for await (const row of rowsIn(await askService(replyUrl(target, '/json?since=all'), { ...request, ...transport })))
    if (row.event === 'message') yield textAt(row, 'message') ?? '';
}
