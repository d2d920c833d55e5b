import type { ReactElement } from 'react';
import type { ErrorReport } from '../../shared/model/errors';
import { plainLine } from '../../shared/text/plain-text';
import type { KeyView } from '../../shared/view/views';
import { Status } from '../components/Status';
import { useDraft } from '../stores/drafts';
import { RemoveButton } from './RemoveButton';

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
  remove: () => Promise<unknown>;
}

/** A saved key's URL, or that of the one which was removed last. `remember` is for just before a removal. */
export function useLastUrl(
  name: string,
  saved: Pick<KeyView, 'baseUrl'> | undefined,
): { url: string; remember: () => void } {
  const [last, setLast] = useDraft(`last URL ${name}`, '');
  return { url: saved ? (saved.baseUrl ?? '') : last, remember: () => setLast(saved?.baseUrl ?? undefined) };
}

/** Which of a key's fields a failure is about. */
export function blameKeyField(
  { code, message }: ErrorReport,
  labels: { key: string; url: string; header?: string },
): string | undefined {
  if (code === 'bad_key' || code === 'key_rejected') return labels.key;
  if (code === 'model_unreachable' || code === 'forge_unreachable') return labels.url;
  if (code !== 'usage') return undefined;
  return /header/i.test(message) ? labels.header : labels.url;
}

function describeSaved({ storage, baseUrl, headers, problem }: Omit<KeyView, 'agent'>): string {
  const sentWith = headers.length > 0 && `Sent with ${headers.join(', ')}.`;
  return plainLine(
    [STORAGE[storage], baseUrl && `For ${baseUrl}.`, sentWith, problem?.message].filter(Boolean).join(' '),
  );
}

/** The row of an API key or a forge's token, above its form. */
export function KeySummary({
  title,
  saved,
  empty,
  isChecking,
  isEditing,
  onToggle,
  remove,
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
          <RemoveButton
            title={`Remove the key for ${title}?`}
            about={`It can’t be shown or brought back, and nothing that needs it can start until you save another.${saved.baseUrl ? ' Its URL is kept for that one.' : ''}`}
            work={remove}
          />
        )}
      </div>
    </div>
  );
}
