import type { ReactElement } from 'react';
import type { ErrorReport } from '../../shared/model/errors';
import { call } from '../bridge';
import { goTo, openModal } from '../stores/navigation';
import { attempt } from '../stores/toasts';
import { Prose } from './Prose';
import { Shape } from './Status';

export type Remedy = [label: string, act: () => void];

const inSettings = (label: string): Remedy => [label, () => goTo({ name: 'settings' })];

/** The button that does an error's next step, where the window has one. */
export function remedyFor(code: string | null, id?: string | null): Remedy | undefined {
  const remedies: Partial<Record<string, Remedy | undefined>> = {
    no_key: inSettings('Add a key'),
    key_rejected: inSettings('Replace the key'),
    model_unreachable: inSettings('Check the key’s URL'),
    no_host: inSettings('Add a host'),
    unknown_host: inSettings('Add a host'),
    agent_missing: inSettings('Install the agents'),
    not_signed_in: inSettings('Check the host'),
    auth_failed: inSettings('Check the host'),
    host_key_unknown: inSettings('Check the host'),
    isolation_unavailable: inSettings('Check the host'),
    day_budget_spent: inSettings('Raise the daily budget'),
    budget_spent: id ? ['Raise the budget', () => openModal({ name: 'extend', id })] : undefined,
    work_not_home: id ? ['Bring it back', () => openModal({ name: 'bringBack', id })] : undefined,
    sandbox_lost: id ? ['Recover', () => attempt(() => call('control', { id, action: 'recover' }), id)] : undefined,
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
  const [label, act] = remedy ?? ['Try again', retry];
  return (
    <div className="callout bad" role="alert">
      <Shape tone="bad" />
      <div>
        <p>
          <Prose text={error.message} />
        </p>
        {!remedy && (
          <p className="muted">
            <Prose text={error.hint} />
          </p>
        )}
      </div>
      {act && (
        <button type="button" className="button" onClick={act}>
          {label}
        </button>
      )}
    </div>
  );
}

export function Warnings({ texts }: { texts: readonly string[] }): ReactElement | null {
  if (texts.length === 0) return null;
  return (
    <div className="callout attention">
      <Shape tone="attention" />
      <ul aria-label="Warnings">
        {texts.map((text) => (
          <li key={text}>
            <Prose text={text} />
          </li>
        ))}
      </ul>
    </div>
  );
}
