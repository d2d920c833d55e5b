import { type ReactElement, useState } from 'react';
import { describeWhatIsSent, type NotifyTargetView, PUBLIC_NTFY, SERVICE_TITLES } from '../../shared/model/notify';
import type { Check } from '../../shared/protocol/calls';
import { plainLine } from '../../shared/text/plain-text';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { RowError, TaskError } from '../components/ErrorNote';
import { Checkbox, Form, TextField } from '../components/fields';
import { MessageText } from '../components/MessageText';
import { Status } from '../components/Status';
import { useApp } from '../stores/app';
import { useSecretDraft } from '../stores/drafts';
import { showToast } from '../stores/toasts';
import { useTask } from '../use-task';
import { NtfyTopic } from './NtfyTopic';
import { RemoveButton } from './RemoveButton';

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
  const task = useTask();
  const { isRunning, run } = task;
  const showsTopic = kind === 'ntfy' && isTopicToggled === (added === undefined);
  const test = (): Promise<void> => call('testNotifyTarget', { name }).then(setChecks);
  async function remove(): Promise<void> {
    const { warnings } = await call('removeNotifyTarget', { name });
    for (const body of warnings) showToast({ title: `${name} is removed`, body });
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
          <RemoveButton
            title={`Stop the notifications to ${name}?`}
            about="Running sandboxes stop sending there too, and Lidhop forgets its address."
            work={remove}
          />
        </div>
      </div>
      {showsTopic && (
        <div className="below">
          <NtfyTopic name={name} />
        </div>
      )}
      {added?.warnings.map((warning) => (
        <p key={warning} className="below small muted">
          <MessageText text={warning} />
        </p>
      ))}
      <RowError task={task} />
      {checks && !task.error && (
        <div className="below">
          <Checks checks={checks} />
        </div>
      )}
    </li>
  );
}

function AddTarget({ kind, onClose }: { kind: Kind; onClose: (added?: Added) => void }): ReactElement {
  const [typed, setTyped] = useSecretDraft(`notify ${kind}`, { url: '', token: '', titlesOnly: false });
  const task = useTask();
  const { isRunning, run } = task;
  const close = (added?: Added): void => {
    setTyped(undefined);
    onClose(added);
  };
  return (
    <Form
      className="card stack"
      label="Add notifications"
      task={task}
      blame={({ code }) => (code === 'usage' ? URL_FIELDS[kind].label : undefined)}
      onSubmit={() => run(() => call('addNotifyTarget', { kind, ...typed }).then(close))}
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
      <TaskError task={task} />
      <div className="actions">
        <button type="button" className="button" onClick={() => close()}>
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
  const [adding, setAdding] = useSecretDraft<Kind | null>('adding notifications', null);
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
