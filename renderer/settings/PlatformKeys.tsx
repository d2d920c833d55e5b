import type { ReactElement } from 'react';
import { AGENT_TITLES } from '../../shared/model/agents';
import type { ErrorReport } from '../../shared/model/errors';
import { PLATFORM_AGENT, PLATFORM_TITLES, type PlatformName } from '../../shared/model/payment';
import { describePlatform } from '../../shared/view/payment-text';
import { call } from '../bridge';
import { TaskError } from '../components/ErrorNote';
import { Form, TextArea, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useSecretDraft } from '../stores/drafts';
import { useTask } from '../use-task';
import { blameKeyField, KeySummary, useLastUrl } from './KeySummary';

const FIELDS: Record<PlatformName, { credential: string; region: string }> = {
  bedrock: { credential: 'A Bedrock API key, or what “aws configure export-credentials” prints', region: 'us-east-1' },
  vertex: { credential: 'A service account’s JSON key, or your default credentials file', region: 'global' },
};

const ENDPOINT = 'Endpoint (optional)';

function blame(error: ErrorReport): string | undefined {
  const named =
    error.code === 'usage' && ['Region', 'Project'].find((label) => error.message.includes(label.toLowerCase()));
  return named || blameKeyField(error, { key: 'Credential', url: ENDPOINT });
}

export function PlatformKeyRow({ name }: { name: PlatformName }): ReactElement {
  const saved = useApp(({ keys }) => keys.find(({ platform }) => platform?.name === name));
  const [typed, setTyped] = useSecretDraft<{ key: string; region: string; project: string; baseUrl: string } | null>(
    `key ${name}`,
    null,
  );
  const { url, remember } = useLastUrl(name, saved);
  const task = useTask();
  const { isRunning, run } = task;
  const blank = { key: '', region: saved?.platform?.region ?? '', project: '', baseUrl: url };
  return (
    <li aria-label={`${PLATFORM_TITLES[name]} credential`}>
      <KeySummary
        title={saved?.platform ? describePlatform(saved.platform) : PLATFORM_TITLES[name]}
        saved={saved}
        empty={{ text: `Only if you run ${AGENT_TITLES[PLATFORM_AGENT]} through it.`, action: 'Add a credential' }}
        isChecking={isRunning}
        isEditing={typed !== null}
        onToggle={() => setTyped(typed ? null : blank)}
        remove={() => call('removeKey', { agent: PLATFORM_AGENT, platform: name }).then(remember)}
      />
      {typed && (
        <Form
          className="below stack"
          task={task}
          blame={blame}
          onSubmit={() => run(() => call('setPlatformKey', { name, ...typed }).then(() => setTyped(null)))}
        >
          <TextArea
            label="Credential"
            placeholder={FIELDS[name].credential}
            className="secret"
            rows={3}
            autoFocus
            required
            spellCheck={false}
            value={typed.key}
            onChange={(key) => setTyped({ ...typed, key })}
          />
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
            <TextField label={ENDPOINT} value={typed.baseUrl} onChange={(baseUrl) => setTyped({ ...typed, baseUrl })} />
            <button className="button primary" disabled={isRunning}>
              Save
            </button>
          </div>
          <TaskError task={task} />
        </Form>
      )}
    </li>
  );
}
