import type { ReactElement } from 'react';
import type { Check } from '../../shared/protocol/calls';
import { isFixedBySetup } from '../../shared/rules/host-setup';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { Status } from './Status';

const TONES = { ok: 'good', warn: 'attention', fail: 'bad' } as const;
const LABELS = { ok: 'OK', warn: 'note', fail: 'failed' };

/** The window has a button in place of `lidhop host setup`. */
function Fix({ fix }: { fix: string }): ReactElement {
  return isFixedBySetup({ fix }) ? <p>“Set up” installs it there, without root.</p> : <pre>{plainText(fix)}</pre>;
}

export function Checks({ checks }: { checks: readonly Check[] }): ReactElement {
  return (
    <ul className="checks" aria-label="Checks">
      {checks.map(({ name, status, detail, fix }) => (
        <li key={name}>
          <Status tone={TONES[status]} text={LABELS[status]} />
          <strong>{plainLine(name)}</strong>
          <div>
            <p className="muted">{plainLine(detail)}</p>
            {fix && <Fix fix={fix} />}
          </div>
        </li>
      ))}
    </ul>
  );
}
