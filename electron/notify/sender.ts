import { randomUUID } from 'node:crypto';
import { reportOf } from '../../shared/model/errors';
import type { NotifyTarget } from '../../shared/model/notify';
import type { Check } from '../../shared/protocol/calls';
import type { Message } from './message';
import { findReplyAccess, publish, type ReplyAccess } from './ntfy';
import type { Transport } from './request';
import { postToWebhook } from './webhook';

/** Sends to one target, in its service's own shape. */
export class Sender {
  private access?: ReplyAccess;

  constructor(
    private readonly target: NotifyTarget,
    private readonly transport: Transport = {},
  ) {}

  async replyAccess(): Promise<ReplyAccess> {
    return (this.access ??= await findReplyAccess(this.target, this.transport));
  }

  async send(message: Message): Promise<void> {
    const { target, transport } = this;
    if (target.service !== 'ntfy') return postToWebhook(target, target.service, message, transport);
    return publish(target, message, message.buttons.length > 0 ? await this.replyAccess() : 'none', transport);
  }
}

const REPLY_CHECKS: Record<ReplyAccess, Omit<Check, 'name'>> = {
  open: { status: 'ok', detail: 'sent, and buttons can answer' },
  token: {
    status: 'warn',
    detail: 'sent. Buttons can answer, but each carries your access token, which the topic’s readers can see',
    fix: 'On the ntfy server, let everyone write to the topic of the same name that ends in -reply.',
  },
  none: {
    status: 'warn',
    detail: 'sent, but messages will have no buttons',
    fix: 'On the ntfy server, allow reading and writing the topic of the same name that ends in -reply.',
  },
};

/** Sends one message now, and says how that went. */
export async function sendTest(target: NotifyTarget, from: string, transport?: Transport): Promise<Check> {
  const { name, service, titlesOnly } = target;
  const sender = new Sender(target, transport);
  const body = titlesOnly ? '' : 'You will be told here when an agent has a question, finishes or fails.';
  try {
    await sender.send({
      id: randomUUID(),
      event: 'test',
      title: `Lidhop: a test from ${from}`,
      body,
      buttons: [],
      sandbox: null,
    });
    return {
      name,
      ...(service === 'ntfy' ? REPLY_CHECKS[await sender.replyAccess()] : { status: 'ok', detail: 'sent' }),
    };
  } catch (error) {
    const { message, hint } = reportOf(error);
    return { name, status: 'fail', detail: message, fix: hint };
  }
}
