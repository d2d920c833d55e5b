import { type ReactElement, useState } from 'react';
import { describeWhatIsSent, type NotifyTargetView, PUBLIC_NTFY, SERVICE_TITLES } from '../../shared/model/notify';
import type { Check } from '../../shared/protocol/calls';
import { plainLine } from '../../shared/text/plain-text';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { ErrorNote } from '../components/ErrorNote';
import { Checkbox, Form, TextField } from '../components/fields';
import { Status } from '../components/Status';
import { useApp } from '../stores/app';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { NtfyTopic } from './NtfyTopic';

type Kind = NotifyTargetView['kind'];
interface Added {
  name: string;
  warnings: string[];
}

const URL_FIELDS = {
  ntfy: { label: 'Server or topic (optional)', placeholder: `A random topic on ${new URL(PUBLIC_NTFY).host}` },
  webhook: { label: 'Webhook URL', placeholder: 'From Slack, Discord or your own service', required: true },
};

function TargetRow({ target, added }: { target: NotifyTargetView; added?: Added }): ReactElement {
  const { name, kind, service, server, titlesOnly } = target;
  const [isTopicToggled, setTopicToggled] = useState(false);
  const [checks, setChecks] = useState<Check[]>();
  const { isRunning, error, run } = useTask();
  const showsTopic = kind === 'ntfy' && isTopicToggled === (added === undefined);
  const test = (): Promise<void> => call('testNotifyTarget', { name }).then(setChecks);
  async function remove(): Promise<void> {
    const { warnings } = await call('removeNotifyTarget', { name });
    for (const body of warnings) showToast({ title: `${name} is removed`, body, sandbox: null, offers: null });
  }
  return (
    <li aria-label={`Notifications to ${name}`}>
      <div className="row">
        <div className="row-text">
          <p>
            <strong>{name.replace(service, SERVICE_TITLES[service])}</strong>{' '}
            {titlesOnly && <span className="tag">titles only</span>}
          </p>
          <p className="small muted clipped">{plainLine(server)}</p>
        </div>
        <div className="actions">
          {kind === 'ntfy' && (
            <button className="button" onClick={() => setTopicToggled(!isTopicToggled)}>
              {showsTopic ? 'Hide QR code' : 'Show QR code'}
            </button>
          )}
          {isRunning && <Status tone="busy" text="sending" />}
          <button className="button" disabled={isRunning} onClick={() => run(test)}>
            Send a test
          </button>
          <button className="button" disabled={isRunning} onClick={() => run(remove)}>
            Remove
          </button>
        </div>
      </div>
      {showsTopic && (
        <div className="below">
          <NtfyTopic name={name} />
        </div>
      )}
      {added?.warnings.map((warning) => (
        <p key={warning} className="below small muted">
          {plainLine(warning)}
        </p>
      ))}
      {(error ?? checks) && (
        <div className="below">
          {error ? <ErrorNote error={{ ...error, code: 'internal' }} /> : <Checks checks={checks ?? []} />}
        </div>
      )}
    </li>
  );
}

function AddTarget({ kind, onClose }: { kind: Kind; onClose: (added?: Added) => void }): ReactElement {
  const [typed, setTyped] = useState({ url: '', token: '', titlesOnly: false });
  const { isRunning, error, run } = useTask();
  return (
    <Form
      className="card stack"
      label="Add notifications"
      onSubmit={() => run(() => call('addNotifyTarget', { kind, ...typed }).then(onClose))}
    >
      <div className="fields">
        <TextField {...URL_FIELDS[kind]} autoFocus value={typed.url} onChange={(url) => setTyped({ ...typed, url })} />
        <TextField
          label="Access token (optional)"
          type="password"
          value={typed.token}
          onChange={(token) => setTyped({ ...typed, token })}
        />
      </div>
      <Checkbox value={typed.titlesOnly} onChange={(titlesOnly) => setTyped({ ...typed, titlesOnly })}>
        Send titles only
      </Checkbox>
      <p className="small muted">{describeWhatIsSent(typed.titlesOnly)}</p>
      {error && <ErrorNote error={{ ...error, code: 'internal' }} />}
      <div className="actions">
        <button type="button" className="button" onClick={() => onClose()}>
          Cancel
        </button>
        <button className="button primary" disabled={isRunning}>
          Add
        </button>
      </div>
    </Form>
  );
}

export function Notifications(): ReactElement {
  const targets = useApp(({ notifyTargets }) => notifyTargets);
  const [adding, setAdding] = useState<Kind>();
  const [added, setAdded] = useState<Added>();
  return (
    <>
      {targets.length > 0 && (
        <ul className="list">
          {targets.map((target) => (
            <TargetRow key={target.name} target={target} added={added?.name === target.name ? added : undefined} />
          ))}
        </ul>
      )}
      {adding ? (
        <AddTarget
          kind={adding}
          onClose={(result) => {
            setAdded(result);
            setAdding(undefined);
          }}
        />
      ) : (
        <div className="actions start">
          <button className="button" onClick={() => setAdding('ntfy')}>
            Add your phone (ntfy)
          </button>
          <button className="button" onClick={() => setAdding('webhook')}>
            Add Slack, Discord or a webhook
          </button>
        </div>
      )}
    </>
  );
}
