import { type ReactElement, useState } from 'react';
import { AGENT_TITLES, type AgentName, AGENTS } from '../../shared/spec';
import { call } from '../bridge';
import { ErrorNote } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { Status } from '../components/Status';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';

const VENDORS: Record<AgentName, string> = { claude: 'Anthropic', codex: 'OpenAI' };

function KeyRow({ agent }: { agent: AgentName }): ReactElement {
  const saved = useApp(({ keys }) => keys.find((key) => key.agent === agent));
  // The field is emptied as soon as its key is saved, and no key is ever sent back.
  const [typed, setTyped] = useState<{ key: string; baseUrl: string } | null>(null);
  const { isRunning, error, run } = useTask();
  const place =
    saved?.storage === 'file'
      ? 'No keychain was found, so it is in a file that only you can read.'
      : 'In your keychain.';
  return (
    <li aria-label={`${AGENT_TITLES[agent]} key`}>
      <div className="row">
        <div className="subject">
          <strong>{AGENT_TITLES[agent]}</strong>
          <p className="small muted">{saved ? place : `Needs a key from ${VENDORS[agent]}.`}</p>
        </div>
        {saved && <Status tone="good" text="saved" />}
        <div className="actions">
          <button
            className="button"
            onClick={() => setTyped(typed ? null : { key: '', baseUrl: saved?.baseUrl ?? '' })}
          >
            {typed ? 'Cancel' : saved ? 'Replace' : 'Add a key'}
          </button>
          {saved && (
            <button className="button" onClick={() => run(() => call('removeKey', { agent }))}>
              Remove
            </button>
          )}
        </div>
      </div>
      {typed && (
        <Form
          className="below inline"
          onSubmit={() => run(() => call('setKey', { agent, ...typed }).then(() => setTyped(null)))}
        >
          <TextField
            label="API key"
            type="password"
            autoFocus
            required
            value={typed.key}
            onChange={(key) => setTyped({ ...typed, key })}
          />
          <TextField
            label="Gateway URL (optional)"
            placeholder={`${VENDORS[agent]}’s own`}
            value={typed.baseUrl}
            onChange={(baseUrl) => setTyped({ ...typed, baseUrl })}
          />
          <button className="button primary" disabled={isRunning}>
            Save
          </button>
        </Form>
      )}
      {error && (
        <div className="below">
          <ErrorNote error={error} />
        </div>
      )}
    </li>
  );
}

export function Keys(): ReactElement {
  return (
    <ul className="list">
      {AGENTS.map((agent) => (
        <KeyRow key={agent} agent={agent} />
      ))}
    </ul>
  );
}
