import { type ReactElement, use } from 'react';
import type { ErrorReport } from '../../shared/model/errors';
import { forWindow } from '../../shared/view/window-text';
import { actionFor, type ButtonAction } from '../sandbox-actions';
import { useApp } from '../stores/app';
import { goTo, type SettingsSection, useNavigation } from '../stores/navigation';
import type { Task } from '../use-task';
import { WrongField } from './fields';
import { MessageText } from './MessageText';
import { StatusIcon } from './Status';

const IN_SETTINGS: Partial<Record<string, [label: string, section: SettingsSection]>> = {
  no_key: ['Add a key', 'keys'],
  no_login: ['Sign in', 'plan'],
  login_expired: ['Sign in again', 'plan'],
  key_rejected: ['Replace the key', 'keys'],
  model_unreachable: ['Check the key’s URL', 'keys'],
  no_host: ['Choose a host', 'hosts'],
  unknown_host: ['Add a host', 'hosts'],
  agent_missing: ['Install the agents', 'hosts'],
  host_missing_tool: ['Check the host', 'hosts'],
  not_signed_in: ['Check the host', 'hosts'],
  auth_failed: ['Check the host', 'hosts'],
  host_key_unknown: ['Check the host', 'hosts'],
  isolation_unavailable: ['Check the host', 'hosts'],
  day_budget_spent: ['Raise the daily budget', 'defaults'],
};

/** The button that does an error's next step, where the window has one. */
export function remedyFor(code: string | null, id?: string | null): ButtonAction | undefined {
  const [label, section] = IN_SETTINGS[code ?? ''] ?? [];
  if (label) return { label, onClick: () => goTo({ name: 'settings', section }) };
  if (!id) return undefined;
  if (code === 'budget_spent') return actionFor('raiseBudget', id);
  if (code === 'work_not_home') return actionFor('bringBack', id);
  return code === 'sandbox_lost' ? actionFor('recover', id) : undefined;
}

interface Props {
  error: ErrorReport;
  retry?: () => void;
  sandbox?: string | null;
}

export function ErrorNote({ error, retry, sandbox }: Props): ReactElement {
  // A button that leads to the settings is of no use in them.
  const isInSettings = useNavigation(
    ({ page, modal }) => !modal && (page?.name === 'settings' || page?.name === 'welcome'),
  );
  const isBusy = useApp(({ busy }) => Boolean(sandbox && busy[sandbox]));
  const field = use(WrongField);
  const remedy = isInSettings ? undefined : remedyFor(error.code, sandbox);
  const { label, onClick } = remedy ?? { label: 'Try again', onClick: field ? undefined : retry };
  const tone = error.code === 'cancelled' ? 'quiet' : 'bad';
  return (
    <div className={`callout ${tone}`} role="alert">
      <StatusIcon tone={tone} />
      <div>
        <p>
          {field && <strong>{field}: </strong>}
          <MessageText text={error.message} />
        </p>
        {!remedy && tone === 'bad' && (
          <p className="muted">
            <MessageText text={isInSettings ? forWindow(error.hint).replace(/,? in Settings/g, '') : error.hint} />
          </p>
        )}
      </div>
      {onClick && (
        <button type="button" className="button" disabled={isBusy} onClick={onClick}>
          {label}
        </button>
      )}
    </div>
  );
}

/** A task's failure, if it has one, with a button that runs the same thing again. */
export function TaskError({ task, sandbox }: { task: Task; sandbox?: string }): ReactElement | null {
  return task.error && <ErrorNote error={task.error} retry={task.retry} sandbox={sandbox} />;
}

/** The same, under a row of the settings. */
export function RowError({ task }: { task: Task }): ReactElement | null {
  return (
    task.error && (
      <div className="below">
        <TaskError task={task} />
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
