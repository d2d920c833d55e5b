import { type ComponentProps, type ReactElement, useState } from 'react';
import { ActionDialog } from '../dialogs/ActionDialog';

type Props = Omit<ComponentProps<typeof ActionDialog>, 'onClose' | 'isDangerous' | 'action'> & { action?: string };

/** A button that asks before it takes something away. */
export function RemoveButton({ action = 'Remove', ...dialog }: Props): ReactElement {
  const [isAsking, setAsking] = useState(false);
  return (
    <>
      <button type="button" className="button" onClick={() => setAsking(true)}>
        {action}…
      </button>
      {isAsking && <ActionDialog {...dialog} action={action} isDangerous onClose={() => setAsking(false)} />}
    </>
  );
}
