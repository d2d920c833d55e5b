import { Check } from 'lucide-react';
import type { ReactElement } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import type { ListedNotice } from '../../shared/view/notice';
import { call } from '../bridge';
import { ActionButton } from '../components/ActionButton';
import { MessageText } from '../components/MessageText';
import { Time } from '../components/Time';
import { actionFor } from '../sandbox-actions';
import { useApp } from '../stores/app';
import { attempt } from '../stores/toasts';

const markRead = (notices: ListedNotice[]): void =>
  attempt(() => call('readNotices', { keys: notices.map(({ key }) => key) }));

export function Notices(): ReactElement {
  const notices = useApp((state) => state.notices);
  return (
    <div className="page">
      <header className="title">
        <div>
          <h1>Notices</h1>
          <p className="muted">Each stays here until you have read it, or it is no longer true.</p>
        </div>
        {notices.length > 0 && (
          <button className="button" onClick={() => markRead(notices)}>
            Mark all as read
          </button>
        )}
      </header>
      {notices.length === 0 ? (
        <p className="empty">Nothing is unread. Questions, results and warnings appear here.</p>
      ) : (
        <ul className="list" aria-label="Unread">
          {notices.map((notice) => {
            const { key, at, title, body, sandbox, offers } = notice;
            return (
              <li key={key} className="row">
                <div className="row-text">
                  <strong>{plainLine(title)}</strong>
                  <p className="muted">
                    <MessageText text={body} />
                  </p>
                  <p className="small muted">
                    {sandbox && `${sandbox} · `}
                    <Time at={at} />
                  </p>
                </div>
                <div className="actions">
                  {offers && sandbox && <ActionButton action={actionFor(offers, sandbox)} subject={sandbox} />}
                  <button
                    className="button icon"
                    aria-label={`Mark as read: ${plainLine(title)}`}
                    title="Mark as read"
                    onClick={() => markRead([notice])}
                  >
                    <Check size={14} aria-hidden />
                  </button>
                </div>
              </li>
            );
          })}
        </ul>
      )}
    </div>
  );
}
