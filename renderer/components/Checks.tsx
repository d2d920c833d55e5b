import type { ReactElement } from 'react';
import type { Check } from '../../shared/protocol/calls';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { Status } from './Status';

const TONES = { ok: 'good', warn: 'attention', fail: 'bad' } as const;
const WORDS = { ok: 'OK', warn: 'note', fail: 'failed' };

export function Checks({ checks }: { checks: readonly Check[] }): ReactElement {
  return (
    <ul className="checks" aria-label="Checks">
      {checks.map(({ name, status, detail, fix }) => (
        <li key={name}>
          <Status tone={TONES[status]} text={WORDS[status]} />
          <strong>{plainLine(name)}</strong>
          <div>
            <p className="muted">{plainLine(detail)}</p>
            {fix &&
              (fix === 'lidhop host setup' ? <p>“Install agents” puts it there.</p> : <pre>{plainText(fix)}</pre>)}
          </div>
        </li>
      ))}
    </ul>
  );
}
