import type { ReactElement } from 'react';
import type { Check } from '../../shared/protocol/calls';
import { isFixedBySetup } from '../../shared/rules/host-setup';
import { plainText } from '../../shared/text/plain-text';
import { plural } from '../../shared/text/quantities';
import { forWindow } from '../../shared/view/window-text';
import { MessageText } from './MessageText';
import { Status } from './Status';

const TONES = { ok: 'good', warn: 'attention', fail: 'bad' } as const;
const LABELS = { ok: 'OK', warn: 'note', fail: 'failed' };
/** With more than this, the checks that passed are folded away. */
const MOST_UNFOLDED = 4;

/** A fix is a sentence, or a command of the host's own that is there to be copied. */
function Fix({ fix }: { fix: string }): ReactElement {
  if (isFixedBySetup({ fix })) return <p>“Set up” installs it there, without root.</p>;
  if (forWindow(fix) === fix && !fix.endsWith('.')) return <pre>{plainText(fix)}</pre>;
  return (
    <p>
      <MessageText text={fix} />
    </p>
  );
}

function CheckList({ label, checks }: { label: string; checks: readonly Check[] }): ReactElement {
  return (
    <ul className="checks" aria-label={label}>
      {checks.map(({ name, status, detail, fix }, position) => (
        <li key={position}>
          <Status tone={TONES[status]} text={LABELS[status]} />
          <strong>{plainText(name)}</strong>
          <div>
            <p className="muted">
              <MessageText text={detail} />
            </p>
            {fix && <Fix fix={fix} />}
          </div>
        </li>
      ))}
    </ul>
  );
}

export function Checks({ checks }: { checks: readonly Check[] }): ReactElement | null {
  if (checks.length === 0) return null;
  const folded = checks.length > MOST_UNFOLDED ? checks.filter(({ status }) => status === 'ok') : [];
  return (
    <div>
      {folded.length < checks.length && (
        <CheckList label="Checks" checks={checks.filter((check) => !folded.includes(check))} />
      )}
      {folded.length > 0 && (
        <details>
          <summary>{plural(folded.length, 'check')} passed</summary>
          <CheckList label="Passed" checks={folded} />
        </details>
      )}
    </div>
  );
}
