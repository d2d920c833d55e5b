// Tells the user what happens in a sandbox, with no laptop. Nothing else in the warden ever waits for this.
import { randomUUID } from 'node:crypto';
import { reportOf } from '../../../../shared/model/errors';
import type { NotifySettings } from '../../../../shared/model/notify';
import { type Button, type HostEvent, hostEvents } from '../../../../shared/rules/notifications';
import { DAY, SECOND } from '../../../../shared/text/quantities';
import { type SandboxView, viewOnHost } from '../../../../shared/view/views';
import { fullWording, textCleaner, titleAbout, titleOnlyWording, type Wording } from '../../../notify/message';
import { BUTTONS_PER_MESSAGE } from '../../../notify/ntfy';
import { finishesWithin, noop, Wakeup } from '../../../system/async';
import { logIgnored } from '../../../system/debug-log';
import { readNotifySettings } from '../../notify-settings';
import { asOf } from '../../saved-state';
import { readVariables } from '../start-stop';
import type { Warden } from '../warden';
import { pressButton } from './buttons';
import { Channel, idOfTarget } from './channel';
import { News } from './news';
import { type OpenButton, Outbox } from './outbox';

/** For the events that come with time, and for a change of targets. Any other is seen at once. */
const CHECK_EVERY_MS = 5 * SECOND;
/** How long a message is tried, and a button is good. */
const LIFETIME_MS = DAY;
/** How long a host that is shutting down waits for its last messages. */
const LAST_MESSAGES_MS = 3 * SECOND;

export class Notifier {
  private readonly news: News;
  private readonly wakeup: Wakeup;
  private settings?: NotifySettings;
  private channels: Channel[] = [];
  private isTelling = false;
  private isClosed = false;

  private constructor(
    private readonly warden: Warden,
    private readonly outbox: Outbox,
  ) {
    this.news = new News(this.events);
    this.wakeup = new Wakeup(warden.clock);
  }

  static async start(warden: Warden): Promise<Notifier> {
    const notifier = new Notifier(warden, await Outbox.open(warden.paths.outbox));
    warden.store.onChange(() => notifier.noticeChange());
    void notifier.run();
    return notifier;
  }

  /** The warden must stay, to send something or to hear a reply. */
  get isBusy(): boolean {
    return this.isTelling || !this.outbox.isEmpty;
  }

  async sendLastMessages(): Promise<void> {
    const sendAll = async (): Promise<void> => {
      await this.tellNews();
      await Promise.all(this.channels.map((channel) => channel.update()));
    };
    await finishesWithin(sendAll(), LAST_MESSAGES_MS, this.warden.clock);
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.wakeup.wake();
    for (const channel of this.channels.splice(0)) channel.close();
    return this.outbox.flushed();
  }

  private get view(): SandboxView {
    return viewOnHost(asOf(this.warden.state, this.warden.clock.now()), this.settings?.hostName ?? '');
  }

  private get events(): HostEvent[] {
    return hostEvents(this.warden, this.view, this.warden.clock.now());
  }

  /** At each change, so that an event which ends and comes again is told again, and no button outlives its event. */
  private noticeChange(): void {
    const { events } = this;
    if (this.news.among(events, this.warden).length > 0) this.wakeup.wake();
    this.dropOutdated(events);
  }

  private async run(): Promise<void> {
    while (!this.isClosed) {
      this.isTelling = true;
      await this.tellNews().catch(logIgnored('send notifications'));
      this.isTelling = false;
      await this.wakeup.wait(CHECK_EVERY_MS);
    }
  }

  private async tellNews(): Promise<void> {
    const { warden, news } = this;
    const found = news.among(this.events, warden);
    await this.readTargets();
    // A takeover may yet fail, and an agent that is being stopped ends before its sandbox does.
    if (found.length > 0 && this.channels.length > 0) await warden.withLock(noop);
    const secrets = found.length > 0 ? Object.values(await readVariables(warden)) : [];
    if (this.isClosed) return;
    for (const event of news.among(this.events, warden).filter(({ key }) => found.some((one) => one.key === key))) {
      news.markKnown(event);
      for (const channel of this.channels) this.queue(channel, event, secrets);
    }
    this.dropOutdated(this.events);
    this.outbox.keepUnsent(({ target }) => this.channels.some(({ id }) => id === target));
    this.outbox.keepButtons(({ target }) => this.channels.some(({ id }) => id === target));
    for (const channel of this.channels) void channel.update();
  }

  private async readTargets(): Promise<void> {
    const { warden, outbox } = this;
    this.settings = await readNotifySettings(warden.paths.hostFolder, warden.state.spec.computer.id);
    const targets = this.isClosed ? [] : (this.settings?.targets ?? []);
    const earlier = this.channels;
    this.channels = targets.map((target) => {
      const onReply = (text: string): void => void this.takeReply(text).catch(logIgnored('act on a button'));
      return earlier.find(({ id }) => id === idOfTarget(target)) ?? new Channel(warden, outbox, target, onReply);
    });
    for (const channel of earlier) if (!this.channels.includes(channel)) channel.close();
    warden.apply({ type: 'notificationsToggled', isOn: targets.length > 0 });
  }

  private queue({ id: target, target: { titlesOnly, service } }: Channel, event: HostEvent, secrets: string[]): void {
    const { outbox, view } = this;
    const now = this.warden.clock.now();
    const expiresAt = now + LIFETIME_MS;
    const wording = titlesOnly ? titleOnlyWording(event, view) : fullWording(event, view, textCleaner(secrets), now);
    const buttons = (service === 'ntfy' ? wording.buttons : []).map(({ id: buttonId, label }) => ({
      label,
      token: outbox.openButton({ target, eventKey: event.key, buttonId, expiresAt }),
    }));
    const onlyWhile = event.isWarning === true || event.kind === 'question' ? event.key : undefined;
    const add = (words: Omit<Wording, 'buttons'>, shown: typeof buttons): void => {
      const message = { ...words, id: randomUUID(), event: event.kind, buttons: shown };
      outbox.add({ target, message, onlyWhile, expiresAt });
    };
    add(wording, buttons.slice(0, BUTTONS_PER_MESSAGE));
    const more = buttons.slice(BUTTONS_PER_MESSAGE);
    if (more.length > 0)
      add(
        { title: titleAbout(view, 'more options'), body: more.map(({ label }) => label).join('\n'), sandbox: null },
        more,
      );
  }

  private buttonNow({ eventKey, buttonId, expiresAt }: OpenButton, events: HostEvent[]): Button | undefined {
    if (this.warden.clock.now() >= expiresAt) return undefined;
    return events.find(({ key }) => key === eventKey)?.buttons.find(({ id }) => id === buttonId);
  }

  private dropOutdated(events: HostEvent[]): void {
    const { state, clock } = this.warden;
    this.outbox.keepButtons((button) => this.buttonNow(button, events) !== undefined);
    this.outbox.keepUnsent(({ onlyWhile, expiresAt }) => {
      const holds = onlyWhile === undefined || events.some(({ key }) => key === onlyWhile);
      return holds && clock.now() < expiresAt && state.returnedTo === null;
    });
  }

  /** Anything but the token of a button that is still good does nothing, and gets no answer. */
  private async takeReply(text: string): Promise<void> {
    const pressed = this.outbox.takeButton(text.trim());
    if (!pressed) return;
    // The token is spent on disk first, so that a restart can't make it good again.
    await this.outbox.flushed();
    const outcome = await this.warden.withLock(async (locked) => {
      const button = this.buttonNow(pressed, this.events);
      if (!button) return undefined;
      locked.apply({ type: 'announced', text: `“${button.label}” was pressed in a notification.` });
      return pressButton(locked, button.action).then(
        (done) => ({ event: 'reply', title: done, body: '' }) as const,
        (error: unknown) => {
          const { message, hint } = reportOf(error);
          locked.apply({ type: 'announced', text: `That did not work: ${message}` });
          return { event: 'failed', title: 'that button did not work', body: `${message} ${hint}` } as const;
        },
      );
    });
    const channel = this.channels.find(({ id }) => id === pressed.target);
    if (!outcome || !channel) return;
    const body = channel.target.titlesOnly ? '' : textCleaner([])(outcome.body);
    const message = {
      ...outcome,
      id: randomUUID(),
      title: titleAbout(this.view, outcome.title),
      body,
      buttons: [],
      sandbox: null,
    };
    this.outbox.add({ target: channel.id, message, expiresAt: this.warden.clock.now() + LIFETIME_MS });
    void channel.update();
  }
}
