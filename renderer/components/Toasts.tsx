import { X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { SECOND } from '../../shared/text/quantities';
import type { Notice } from '../../shared/view/notice';
import { callWithoutReply } from '../bridge';
import { actionFor, type ButtonAction } from '../sandbox-actions';
import { useApp, useNow } from '../stores/app';
import { useNavigation } from '../stores/navigation';
import { dismiss, useToasts } from '../stores/toasts';
import { ActionButton } from './ActionButton';
import { remedyFor } from './ErrorNote';
import { MessageText } from './MessageText';

/** After this, a notice is only in the list, unless it is urgent. */
const FRESH_MS = 10 * SECOND;
const URGENT_OFFERS: Notice['offers'][] = ['answer', 'extend', 'raiseBudget'];

interface CardProps {
  title: string;
  body: string;
  kind: 'notice' | 'note' | 'failure';
  action: ButtonAction | undefined;
  sandbox: string | null | undefined;
  onDismiss: () => void;
}

function ToastCard({ title, body, kind, action, sandbox, onDismiss }: CardProps): ReactElement {
  return (
    <div className={`toast ${kind}`}>
      <button className="button icon plain" aria-label="Dismiss" onClick={onDismiss}>
        <X size={14} aria-hidden />
      </button>
      <strong>
        <MessageText text={title} />
      </strong>
      {body && (
        <p className="muted">
          <MessageText text={body} />
        </p>
      )}
      <ActionButton action={action} subject={sandbox} />
    </div>
  );
}

/** They have a place of their own in the sidebar, so they never cover anything. */
export function Toasts(): ReactElement {
  const { toasts } = useToasts();
  const now = useNow();
  const [openedAt] = useState(now);
  const notices = useApp((state) => state.notices);
  const isListShown = useNavigation(({ page }) => page?.name === 'notices');
  const isOverviewShown = useNavigation(({ page }) => page?.name === 'overview');
  const reports = useApp((state) => state.reports);
  const fresh = notices
    .filter(({ at, offers }) => at >= openedAt && (URGENT_OFFERS.includes(offers) || now - at < FRESH_MS))
    .filter(({ sandbox }) => !isOverviewShown || !reports.some(({ view }) => view.id === sandbox));
  return (
    <section
      className="toasts"
      aria-label="Notifications"
      aria-live="polite"
      tabIndex={toasts.length > 0 ? 0 : undefined}
    >
      {toasts.map(({ number, title, body, sandbox, error, retry }) => {
        const remedy = error && remedyFor(error.code, sandbox);
        const action = remedy ?? (retry && { label: 'Try again', onClick: retry });
        const act = (): void => {
          dismiss(number);
          action?.onClick();
        };
        return (
          <ToastCard
            key={number}
            title={title}
            body={remedy ? '' : body}
            kind={error ? 'failure' : 'note'}
            action={action && { ...action, onClick: act }}
            sandbox={sandbox}
            onDismiss={() => dismiss(number)}
          />
        );
      })}
      {fresh.slice(0, isListShown ? 0 : 1).map(({ key, title, body, sandbox, offers }) => (
        <ToastCard
          key={key}
          title={title}
          body={body}
          kind="notice"
          action={offers && sandbox ? actionFor(offers, sandbox) : undefined}
          sandbox={sandbox}
          onDismiss={() => callWithoutReply('readNotices', { keys: [key] })}
        />
      ))}
    </section>
  );
}
