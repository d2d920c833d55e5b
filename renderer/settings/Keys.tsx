import type { ReactElement } from 'react';
import { AGENT_TITLES, type AgentName, AGENTS, providerNameFor } from '../../shared/model/agents';
import { MODEL_PROVIDER_TITLES } from '../../shared/model/model-providers';
import { PLATFORMS } from '../../shared/model/payment';
import { call } from '../bridge';
import { TaskError } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useSecretDraft } from '../stores/drafts';
import { useTask } from '../use-task';
import { ForgeTokenRows } from './ForgeTokens';
import { blameKeyField, KeySummary, useLastUrl } from './KeySummary';
import { PlatformKeyRow } from './PlatformKeys';

const LABELS = { key: 'API key', url: 'Gateway URL (optional)', header: 'Header (optional)' };

function KeyRow({ agent }: { agent: AgentName }): ReactElement {
  const saved = useApp(({ keys }) => keys.find((key) => key.agent === agent && !key.platform));
  // The field is emptied as soon as its key is saved, and no key is ever sent back.
  const [typed, setTyped] = useSecretDraft<{ key: string; baseUrl: string; headers: string } | null>(
    `key ${agent}`,
    null,
  );
  const { url, remember } = useLastUrl(agent, saved);
  const task = useTask();
  const vendor = MODEL_PROVIDER_TITLES[providerNameFor({ agent })];
  return (
    <li aria-label={`${AGENT_TITLES[agent]} key`}>
      <KeySummary
        title={AGENT_TITLES[agent]}
        saved={saved}
        empty={{ text: `An API key from ${vendor}.`, action: 'Add a key' }}
        isChecking={task.isRunning}
        isEditing={typed !== null}
        onToggle={() => {
          task.clearError();
          setTyped(typed ? undefined : { key: '', baseUrl: url, headers: '' });
        }}
        remove={() => call('removeKey', { agent }).then(remember)}
      />
      {typed && (
        <Form
          className="below stack"
          task={task}
          blame={(error) => blameKeyField(error, LABELS)}
          onSubmit={() => task.run(() => call('setKey', { agent, ...typed }).then(() => setTyped(undefined)))}
        >
          <div className="inline">
            <TextField
              label={LABELS.key}
              type="password"
              autoFocus
              required
              value={typed.key}
              onChange={(key) => setTyped({ ...typed, key })}
            />
            <TextField
              label={LABELS.url}
              placeholder={`${vendor}’s own`}
              value={typed.baseUrl}
              onChange={(baseUrl) => setTyped({ ...typed, baseUrl })}
            />
            <TextField
              label={LABELS.header}
              placeholder="name: value"
              value={typed.headers}
              onChange={(line) => setTyped({ ...typed, headers: line })}
            />
            <button className="button primary" disabled={task.isRunning}>
              Save
            </button>
          </div>
          <TaskError task={task} />
        </Form>
      )}
    </li>
  );
}

/** With `isBrief`, the cloud platforms are folded away, and the forges' tokens left out. */
export function Keys({ isBrief }: { isBrief: boolean }): ReactElement {
  const platforms = PLATFORMS.map((name) => <PlatformKeyRow key={name} name={name} />);
  return (
    <>
      <ul className="list">
        {AGENTS.map((agent) => (
          <KeyRow key={agent} agent={agent} />
        ))}
        {!isBrief && platforms}
        {!isBrief && <ForgeTokenRows />}
      </ul>
      {isBrief && (
        <details>
          <summary>Amazon Bedrock or Vertex AI</summary>
          <ul className="list">{platforms}</ul>
        </details>
      )}
    </>
  );
}
