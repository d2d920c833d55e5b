import type { NotifyService, NotifyTarget } from '../../shared/model/notify';
import { clip } from '../../shared/text/plain-text';
import type { Message } from './message';
import { postJson, type Transport } from './request';

const LONGEST_DISCORD_TEXT = 2000;
const DISCORD_WITHOUT_PREVIEWS = 1 << 2;

const wholeText = ({ title, body }: Message): string => [title, body].filter(Boolean).join('\n');

const escapeForSlack = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

const escapeForDiscord = (text: string): string => text.replace(/[\\*_~`|<>[\]#]|^-/gm, '\\$&');

export const WEBHOOK_BODIES: Record<Exclude<NotifyService, 'ntfy'>, (message: Message) => object> = {
  webhook: (message) => ({ event: message.event, text: wholeText(message), sandbox: message.sandbox, id: message.id }),
  slack: (message) => ({
    text: escapeForSlack(wholeText(message)),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  }),
  discord: ({ title, body }) => ({
    content: clip(`**${escapeForDiscord(title)}**\n${escapeForDiscord(body)}`.trim(), LONGEST_DISCORD_TEXT),
    allowed_mentions: { parse: [] },
    flags: DISCORD_WITHOUT_PREVIEWS,
  }),
};

export function postToWebhook(
  { url, token }: NotifyTarget,
  service: keyof typeof WEBHOOK_BODIES,
  message: Message,
  transport: Transport,
): Promise<void> {
  const address = new URL(url);
  // Otherwise Discord answers before it knows whether it has kept the message.
  if (service === 'discord') address.searchParams.set('wait', 'true');
  const headers = { 'idempotency-key': message.id, ...(token !== null && { authorization: `Bearer ${token}` }) };
  return postJson(address, WEBHOOK_BODIES[service](message), headers, transport);
}
