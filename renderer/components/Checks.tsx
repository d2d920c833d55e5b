import type { ReactElement } from 'react';
import { AGENTS } from '../../shared/model/agents';
import type { Check } from '../../shared/protocol/calls';
import { plainLine, plainText } from '../../shared/text/plain-text';
import { Status } from './Status';

const TONES = { ok: 'good', warn: 'attention', fail: 'bad' } as const;
const LABELS = { ok: 'OK', warn: 'note', fail: 'failed' };

/** A check that is named after an agent says whether that agent is installed, and the window has a button for that. */
function Fix({ name, fix }: { name: string; fix: string }): ReactElement {
  const isAboutAgent = AGENTS.some((agent) => agent === name);
  return isAboutAgent ? <p>“Install agents” puts it there.</p> : <pre>{plainText(fix)}</pre>;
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
            {fix && <Fix name={name} fix={fix} />}
          </div>
        </li>
      ))}
    </ul>
  );
}
