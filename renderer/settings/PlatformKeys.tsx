import { type ReactElement, useState } from 'react';
import { AGENT_TITLES } from '../../shared/model/agents';
import type { ErrorCode } from '../../shared/model/errors';
import { PLATFORM_AGENT, PLATFORM_TITLES, type PlatformName } from '../../shared/model/payment';
import { describePlatform } from '../../shared/view/payment-text';
import { call } from '../bridge';
import { RowError } from '../components/ErrorNote';
import { Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';
import { KeySummary } from './KeySummary';

const FIELDS: Record<PlatformName, { credential: string; region: string }> = {
  bedrock: { credential: 'A Bedrock API key, or what “aws configure export-credentials” prints', region: 'us-east-1' },
  vertex: { credential: 'A service account’s JSON key, or your default credentials file', region: 'global' },
};

const HINTS: Partial<Record<ErrorCode, string>> = {
  usage: 'Check the fields above.',
  key_rejected: 'Check the credential, and that it may call Claude in that region.',
  model_unreachable: 'Check the region, and any endpoint.',
};

export function PlatformKeyRow({ name }: { name: PlatformName }): ReactElement {
  const saved = useApp(({ keys }) => keys.find(({ platform }) => platform?.name === name));
  const [typed, setTyped] = useState<{ key: string; region: string; project: string; baseUrl: string } | null>(null);
  const { isRunning, error, run } = useTask();
  const blank = { key: '', region: saved?.platform?.region ?? '', project: '', baseUrl: saved?.baseUrl ?? '' };
  return (
    <li aria-label={`${PLATFORM_TITLES[name]} credential`}>
      <KeySummary
        title={saved?.platform ? describePlatform(saved.platform) : PLATFORM_TITLES[name]}
        saved={saved}
        empty={{ text: `Only if you run ${AGENT_TITLES[PLATFORM_AGENT]} through it.`, action: 'Add a credential' }}
        isChecking={isRunning}
        isEditing={typed !== null}
        onToggle={() => setTyped(typed ? null : blank)}
        onRemove={() => run(() => call('removeKey', { agent: PLATFORM_AGENT, platform: name }))}
      />
      {typed && (
        <Form
          className="below stack"
          onSubmit={() => run(() => call('setPlatformKey', { name, ...typed }).then(() => setTyped(null)))}
        >
          <label className="field">
            <span>{FIELDS[name].credential}</span>
            <textarea
              className="secret"
              rows={3}
              autoFocus
              required
              spellCheck={false}
              value={typed.key}
              onChange={(event) => setTyped({ ...typed, key: event.target.value })}
            />
          </label>
          <div className="inline">
            <TextField
              label="Region"
              placeholder={FIELDS[name].region}
              value={typed.region}
              onChange={(region) => setTyped({ ...typed, region })}
            />
            {name === 'vertex' && (
              <TextField
                label="Project"
                placeholder="The credential’s"
                value={typed.project}
                onChange={(project) => setTyped({ ...typed, project })}
              />
            )}
            <TextField
              label="Endpoint (optional)"
              value={typed.baseUrl}
              onChange={(baseUrl) => setTyped({ ...typed, baseUrl })}
            />
            <button className="button primary" disabled={isRunning}>
              Save
            </button>
          </div>
        </Form>
      )}
      <RowError error={error} hints={HINTS} />
    </li>
  );
}
