import { Notification } from 'electron';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { EXTEND_BY, type Notice, OFFER_LABELS } from '../../shared/view/notice';
import type { TrayActions } from './actions';

/** Keeps recent notifications alive: one that has been garbage-collected no longer gets its click event. */
const shown = new Set<Notification>();
const MOST_REMEMBERED = 20;

// Linux's notification servers read the body as markup.
const bodyOf = (text: string): string =>
  process.platform === 'linux' ? plainText(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;') : plainText(text);

export function notify({ title, body, sandbox: id, offers }: Notice, actions: TrayActions): void {
  if (!Notification.isSupported()) return;
  const notification = new Notification({
    title: plainLine(title),
    body: bodyOf(body),
    actions: offers ? [{ type: 'button', text: OFFER_LABELS[offers] }] : [],
  });
  // Not every system shows buttons. A click leads to the window, which has the same button.
  const open = (): void =>
    actions.goTo(id ? { to: offers === 'bringBack' ? 'bringBack' : 'sandbox', id } : { to: 'overview' });
  notification.on('click', open).on('action', () => {
    if (id && offers === 'extend') actions.call('extend', { id, by: EXTEND_BY });
    else if (id && offers === 'resume') actions.call('control', { id, action: 'resume' });
    else open();
  });
  for (const old of shown) if (shown.size >= MOST_REMEMBERED) shown.delete(old);
  shown.add(notification);
  notification.show();
}
