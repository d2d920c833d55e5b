import type { ReactElement } from 'react';
import { plainLine } from '../../shared/text/plain-text';
import type { KeyView } from '../../shared/view/views';
import { Status } from '../components/Status';

const TONES = { working: 'good', unchecked: 'unknown', refused: 'bad' } as const;
const STORAGE = {
  file: 'No keychain was found, so it is in a file that only you can read.',
  keychain: 'In your keychain.',
};

interface KeySummaryProps {
  title: string;
  saved: Omit<KeyView, 'agent'> | undefined;
  /** What is shown while nothing is saved. */
  empty: { text: string; action: string };
  isChecking: boolean;
  isEditing: boolean;
  onToggle: () => void;
  onRemove: () => void;
}

function describeSaved({ storage, headers, problem }: Omit<KeyView, 'agent'>): string {
  const sentWith = headers.length > 0 && `Sent with ${headers.join(', ')}.`;
  return plainLine([STORAGE[storage], sentWith, problem?.message].filter(Boolean).join(' '));
}

/** The row of an API key or a forge's token, above its form. */
export function KeySummary({
  title,
  saved,
  empty,
  isChecking,
  isEditing,
  onToggle,
  onRemove,
}: KeySummaryProps): ReactElement {
  const editLabel = saved ? 'Replace' : empty.action;
  return (
    <div className="row">
      <div className="row-text">
        <strong>{title}</strong>
        <p className="small muted">{saved ? describeSaved(saved) : empty.text}</p>
      </div>
      {isChecking ? (
        <Status tone="busy" text="checking" />
      ) : (
        saved && <Status tone={TONES[saved.status]} text={saved.status} />
      )}
      <div className="actions">
        <button className="button" onClick={onToggle}>
          {isEditing ? 'Cancel' : editLabel}
        </button>
        {saved && (
          <button className="button" onClick={onRemove}>
            Remove
          </button>
        )}
      </div>
    </div>
  );
}
