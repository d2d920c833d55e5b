import type { ReactElement } from 'react';
import type { ErrorCode, ErrorReport } from '../../shared/model/errors';
import { call } from '../bridge';
import { goTo, openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';
import { MessageText } from './MessageText';
import { StatusIcon } from './Status';

export interface ButtonAction {
  label: string;
  onClick: () => void;
}

const inSettings = (label: string): ButtonAction => ({ label, onClick: () => goTo({ name: 'settings' }) });

/** The button that does an error's next step, where the window has one. */
export function remedyFor(code: string | null, id?: string | null): ButtonAction | undefined {
  const remedies: Partial<Record<string, ButtonAction | undefined>> = {
    no_key: inSettings('Add a key'),
    no_login: inSettings('Sign in'),
    login_expired: inSettings('Sign in again'),
    key_rejected: inSettings('Replace the key'),
    model_unreachable: inSettings('Check the key’s URL'),
    no_host: inSettings('Add a host'),
    unknown_host: inSettings('Add a host'),
    agent_missing: inSettings('Install the agents'),
    host_missing_tool: inSettings('Check the host'),
    not_signed_in: inSettings('Check the host'),
    auth_failed: inSettings('Check the host'),
    host_key_unknown: inSettings('Check the host'),
    isolation_unavailable: inSettings('Check the host'),
    day_budget_spent: inSettings('Raise the daily budget'),
    budget_spent: id ? { label: 'Raise the budget', onClick: () => openModal({ name: 'extend', id }) } : undefined,
    work_not_home: id ? { label: 'Bring it back', onClick: () => openModal({ name: 'bringBack', id }) } : undefined,
    sandbox_lost: id
      ? { label: 'Recover', onClick: () => attempt(() => call('control', { id, action: 'recover' }), id) }
      : undefined,
  };
  return remedies[code ?? ''];
}

export function ErrorNote({
  error,
  retry,
  sandbox,
}: {
  error: ErrorReport;
  retry?: () => void;
  sandbox?: string | null;
}): ReactElement {
  const remedy = remedyFor(error.code, sandbox);
  const { label, onClick } = remedy ?? { label: 'Try again', onClick: retry };
  return (
    <div className="callout bad" role="alert">
      <StatusIcon tone="bad" />
      <div>
        <p>
          <MessageText text={error.message} />
        </p>
        {!remedy && (
          <p className="muted">
            <MessageText text={error.hint} />
          </p>
        )}
      </div>
      {onClick && (
        <button type="button" className="button" onClick={onClick}>
          {label}
        </button>
      )}
    </div>
  );
}

/** Under a row of the settings. `hints` replace those that name commands and flags, since the form is right there. */
export function RowError({
  error,
  hints,
}: {
  error: ErrorReport | null;
  hints: Partial<Record<ErrorCode, string>>;
}): ReactElement | null {
  return (
    error && (
      <div className="below">
        <ErrorNote error={{ ...error, code: 'internal', hint: hints[error.code] ?? error.hint }} />
      </div>
    )
  );
}

export function Warnings({ texts }: { texts: readonly string[] }): ReactElement | null {
  if (texts.length === 0) return null;
  return (
    <div className="callout attention">
      <StatusIcon tone="attention" />
      <ul aria-label="Warnings">
        {texts.map((text) => (
          <li key={text}>
            <MessageText text={text} />
          </li>
        ))}
      </ul>
    </div>
  );
}
