import { Notification } from 'electron';
import { plainLine } from '../../shared/text/plain-text';
import { EXTEND_BY, type ListedNotice, type Notice, OFFER_LABELS } from '../../shared/view/notice';
import { forWindow } from '../../shared/view/window-text';
import { logDebug, logIgnored } from '../system/debug-log';
import { notificationBody, notifyDesktop } from '../system/desktop';
import type { TrayActions } from './actions';

/** Keeps recent notifications alive: one that has been garbage-collected no longer gets its click event. */
const shown = new Map<Notification, string | undefined>();
const MOST_REMEMBERED = 20;
let listedKeys: string[] = [];

export function notify({ title, body, sandbox: id, offers, key }: Notice, actions: TrayActions): void {
  const fallBack = (why: string): void => {
    logDebug(`The app can’t show a notification itself: ${why}`);
    notifyDesktop(title, forWindow(body)).catch(logIgnored('show a notification'));
  };
  if (!Notification.isSupported()) return fallBack('the system has no support');
  const notification = new Notification({
    title: plainLine(title),
    body: notificationBody(forWindow(body)),
    actions: offers ? [{ type: 'button', text: OFFER_LABELS[offers] }] : [],
  });
  // Not every system shows buttons. A click leads to the window, which has the same button.
  const to = offers === 'bringBack' || offers === 'raiseBudget' ? offers : 'sandbox';
  const open = (): void => actions.goTo(id ? { to, id } : { to: 'overview' });
  notification.on('click', open).on('action', () => {
    if (id && offers === 'extend') actions.call('extend', { id, by: EXTEND_BY });
    else if (id && offers === 'resume') actions.call('control', { id, action: 'resume' });
    else open();
  });
  // macOS refuses the notifications of an unsigned app.
  notification.on('failed', (_event, error) => fallBack(error));
  for (const old of shown.keys()) if (shown.size >= MOST_REMEMBERED) shown.delete(old);
  shown.set(notification, key);
  notification.show();
}

/** Takes down the notifications whose notices have been read, or are no longer true. */
export function withdrawAllBut(notices: readonly ListedNotice[]): void {
  const gone = listedKeys.filter((key) => !notices.some((notice) => notice.key === key));
  listedKeys = notices.map(({ key }) => key);
  for (const [notification, key] of shown) {
    if (key === undefined || !gone.includes(key)) continue;
    notification.close();
    shown.delete(notification);
  }
}
