import { messageOf, reportOf } from '../../../../shared/model/errors';
import type { NotifyTarget } from '../../../../shared/model/notify';
import { backoffMs } from '../../../../shared/rules/backoff';
import { MINUTE } from '../../../../shared/text/quantities';
import { readReplies } from '../../../notify/ntfy';
import { ServiceRefusal } from '../../../notify/request';
import { Sender } from '../../../notify/sender';
import { noop } from '../../../system/async';
import { sleep } from '../../../system/clock';
import { logDebug } from '../../../system/debug-log';
import type { Warden } from '../warden';
import { hashOf, type Outbox, type Unsent } from './outbox';

const LONGEST_WAIT_MS = 15 * MINUTE;

/** A target whose address or mode has changed is another one, so it never gets what was worded for the old one. */
export const idOfTarget = ({ url, token, titlesOnly }: NotifyTarget): string =>
  hashOf(JSON.stringify([url, token, titlesOnly]));

/** A warden's traffic with one target: its messages in order, and a subscription to the replies while a button is good. */
export class Channel {
  readonly id: string;
  private readonly closing = new AbortController();
  private readonly sender: Sender;
  private sending?: Promise<void>;
  private listening?: AbortController;

  constructor(
    private readonly warden: Warden,
    private readonly outbox: Outbox,
    readonly target: NotifyTarget,
    private readonly onReply: (text: string) => void,
  ) {
    this.id = idOfTarget(target);
    this.sender = new Sender(target, { connect: warden.environment.connectToNotifier, signal: this.closing.signal });
  }

  /** Starts and ends what the outbox now calls for. Resolves when this target has nothing left to send. */
  update(): Promise<void> {
    const hasButtons = this.outbox.buttons.some(({ target }) => target === this.id);
    if (hasButtons && !this.listening) {
      this.listening = new AbortController();
      // It fails only by being aborted.
      this.listen(this.listening.signal).catch(noop);
    } else if (!hasButtons) this.stopListening();
    if (this.next) this.sending ??= this.sendAll().catch(noop);
    return this.sending ?? Promise.resolve();
  }

  close(): void {
    this.closing.abort();
    this.stopListening();
  }

  private get next(): Unsent | undefined {
    return this.outbox.unsent.find(({ target }) => target === this.id);
  }

  private note(text: string): void {
    this.warden.apply({ type: 'announced', text });
  }

  private async sendAll(): Promise<void> {
    const { signal } = this.closing;
    const { name } = this.target;
    let failures = 0;
    for (let unsent = this.next; unsent; unsent = this.next) {
      try {
        await this.sender.send(unsent.message);
        failures = 0;
      } catch (error) {
        signal.throwIfAborted();
        const refusal = error instanceof ServiceRefusal ? error : undefined;
        const { message, hint } = reportOf(error);
        if (refusal?.isPassing ?? true) {
          if (++failures === 1) this.note(`A notification has not reached ${name} yet: ${message} Trying again.`);
          const waitMs = Math.max(backoffMs(failures), Math.min(refusal?.retryAfterMs ?? 0, LONGEST_WAIT_MS));
          await sleep(this.warden.clock, waitMs, signal);
          continue;
        }
        this.note(`A notification to ${name} was refused: ${message} ${hint}`);
      }
      this.outbox.keepUnsent((other) => other !== unsent);
    }
    this.sending = undefined;
  }

  private async listen(signal: AbortSignal): Promise<void> {
    const { clock, environment } = this.warden;
    for (let failures = 1; ; failures++) {
      const openedAt = clock.now();
      try {
        for await (const text of readReplies(this.target, { connect: environment.connectToNotifier, signal }))
          this.onReply(text);
      } catch (error) {
        signal.throwIfAborted();
        logDebug(`The replies from ${this.target.name} can’t be read just now: ${messageOf(error)}`);
      }
      if (clock.now() - openedAt > MINUTE) failures = 1;
      await sleep(clock, backoffMs(failures), signal);
    }
  }

  private stopListening(): void {
    this.listening?.abort();
    this.listening = undefined;
  }
}
