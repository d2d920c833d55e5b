import type { ReactElement } from 'react';
import type { ButtonAction } from '../sandbox-actions';
import { useApp } from '../stores/app';

interface Props {
  action: ButtonAction | undefined;
  /** The button can't be pressed while this sandbox or session is being moved. */
  subject?: string | null;
  isPrimary?: boolean;
}

export function ActionButton({ action, subject, isPrimary }: Props): ReactElement | undefined {
  const isMoving = useApp(({ busy }) => Boolean(subject && busy[subject]?.isMove));
  return (
    action && (
      <button
        type="button"
        className={isPrimary ? 'button primary' : 'button'}
        disabled={isMoving}
        onClick={action.onClick}
      >
        {action.label}
      </button>
    )
  );
}
