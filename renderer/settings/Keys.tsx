import { type ReactElement, useState } from 'react';
import { AGENT_TITLES, type AgentName, AGENTS, providerNameFor } from '../../shared/model/agents';
import type { ErrorCode } from '../../shared/model/errors';
import { MODEL_PROVIDER_TITLES } from '../../shared/model/model-providers';
import { PLATFORMS } from '../../shared/model/payment';
import { call } from '../bridge';
import { RowError } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';
import { ForgeTokenRows } from './ForgeTokens';
import { KeySummary } from './KeySummary';
import { PlatformKeyRow } from './PlatformKeys';

const HINTS: Partial<Record<ErrorCode, string>> = {
  bad_key: 'Paste an API key from the vendor’s console. A gateway’s key needs the gateway’s URL.',
  key_rejected: 'Check the key, and any header that a gateway needs.',
  no_credit: 'Add credit in the vendor’s console, then save it again.',
  model_refused: 'Add any header that it asks for.',
  model_unreachable: 'Check the gateway’s URL.',
};

function KeyRow({ agent }: { agent: AgentName }): ReactElement {
  const saved = useApp(({ keys }) => keys.find((key) => key.agent === agent && !key.platform));
  // The field is emptied as soon as its key is saved, and no key is ever sent back.
  const [typed, setTyped] = useState<{ key: string; baseUrl: string; headers: string } | null>(null);
  const { isRunning, error, run } = useTask();
  const vendor = MODEL_PROVIDER_TITLES[providerNameFor({ agent })];
  return (
    <li aria-label={`${AGENT_TITLES[agent]} key`}>
      <KeySummary
        title={AGENT_TITLES[agent]}
        saved={saved}
        empty={{ text: `An API key from ${vendor}.`, action: 'Add a key' }}
        isChecking={isRunning}
        isEditing={typed !== null}
        onToggle={() => setTyped(typed ? null : { key: '', baseUrl: saved?.baseUrl ?? '', headers: '' })}
        onRemove={() => run(() => call('removeKey', { agent }))}
      />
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
            placeholder={`${vendor}’s own`}
            value={typed.baseUrl}
            onChange={(baseUrl) => setTyped({ ...typed, baseUrl })}
          />
          <TextField
            label="Header (optional)"
            placeholder="name: value"
            value={typed.headers}
            onChange={(line) => setTyped({ ...typed, headers: line })}
          />
          <button className="button primary" disabled={isRunning}>
            Save
          </button>
        </Form>
      )}
      <RowError error={error} hints={HINTS} />
    </li>
  );
}

export function Keys(): ReactElement {
  return (
    <ul className="list">
      {AGENTS.map((agent) => (
        <KeyRow key={agent} agent={agent} />
      ))}
      {PLATFORMS.map((name) => (
        <PlatformKeyRow key={name} name={name} />
      ))}
      <ForgeTokenRows />
    </ul>
  );
}
