import { type ReactElement, useState } from 'react';
import { describePlace, hostFacts, isServer, LOCAL, needsAccountKey } from '../../shared/model/host';
import type { Check } from '../../shared/protocol/calls';
import { isFixedBySetup } from '../../shared/rules/host-setup';
import { plainLine } from '../../shared/text/plain-text';
import { formatUsd, listSome } from '../../shared/text/quantities';
import type { HostView } from '../../shared/view/views';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { RowError, TaskError } from '../components/ErrorNote';
import { Status, StatusIcon } from '../components/Status';
import { Checkbox, Form, TextField } from '../components/fields';
import { useApp, useRepoNames } from '../stores/app';
import { useDraft, useSecretDraft } from '../stores/drafts';
import { useTask } from '../use-task';
import { HostForm } from './HostForm';
import { RemoveButton } from './RemoveButton';

function RemoveHost({ host }: { host: HostView }): ReactElement {
  const { name } = host;
  const nameOf = useRepoNames();
  const repos = useApp((state) => state.autoRepos).filter((auto) => auto.host === name);
  const consequences = [
    `Lidhop forgets ${plainLine(describePlace(host))}${needsAccountKey(host) ? ' and its key' : ''}.`,
    repos.length > 0 &&
      `Until you choose another host, these are not protected: ${listSome(repos.map(({ repo }) => nameOf(repo)))}.`,
    isServer(host) && 'Its sandboxes stay on it, and are found again if you add it again.',
  ];
  return (
    <RemoveButton
      title={`Remove the host ${name}?`}
      about={consequences.filter(Boolean).join(' ')}
      insisting={{ codes: ['host_in_use', 'host_unreachable'], action: 'Leave that work there, and remove' }}
      work={(force) => call('removeHost', { name, force })}
    />
  );
}

function AccountKeyForm({ host, onSaved }: { host: HostView; onSaved: (checks: Check[]) => void }): ReactElement {
  const [key, setKey] = useSecretDraft(`account key ${host.name}`, '');
  const task = useTask();
  const label = `${describePlace(host)} API key`;
  const save = async (): Promise<void> => {
    onSaved(await call('logIn', { name: host.name, key }));
    setKey(undefined);
  };
  return (
    <Form
      className="below stack"
      task={task}
      blame={({ code }) => (code === 'host_unreachable' ? undefined : label)}
      onSubmit={() => task.run(save)}
    >
      <div className="inline">
        <TextField label={label} type="password" autoFocus required value={key} onChange={setKey} />
        <button className="button primary">Save</button>
      </div>
      <TaskError task={task} />
    </Form>
  );
}

function HostRow({ host, firstChecks }: { host: HostView; firstChecks?: Check[] }): ReactElement {
  const { name } = host;
  const [laterChecks, setChecks] = useState<Check[]>();
  const checks = laterChecks ?? firstChecks;
  const [form, setForm] = useDraft<'edit' | 'key' | null>(`host form ${name}`, null);
  const task = useTask();
  const hasDefault = useApp(({ hosts }) => hosts.some((other) => other.default));
  const busy = useApp((state) => state.busy[`host:${name}`]?.doing);
  const setUp = (): void => task.run(() => call('setUpHost', { name }).then(setChecks));
  const toggle = (which: 'edit' | 'key') => (): void => setForm(form === which ? undefined : which);
  const onSaved = (results: Check[]): void => {
    setChecks(results);
    setForm(undefined);
  };
  const actions: [text: string, isOffered: boolean, onClick: () => void][] = [
    ['Make default', !host.default, () => task.run(() => call('setDefaultHost', { name }))],
    ['Check', true, () => task.run(() => call('checkHost', { name }).then(setChecks))],
    ['Set up', hostFacts(host).hasStandingMachine, setUp],
    ['Edit', name !== LOCAL, toggle('edit')],
    ['Replace key', needsAccountKey(host), toggle('key')],
  ];
  const lacking = (checks ?? []).filter(isFixedBySetup).map((check) => check.name);
  return (
    <li aria-label={`Host ${name}`}>
      <div className="row wrapping">
        <div className="row-text">
          <p className="clipped">
            <strong>{name}</strong> {host.default && <span className="tag">default</span>}
          </p>
          <p className="small muted clipped">
            {name === LOCAL
              ? 'This computer. It does not outlive sleep.'
              : plainLine(`${describePlace(host)} · ${host.isolation} · ${formatUsd(host.usdPerHour)}/h`)}
          </p>
        </div>
        <div className="actions">
          {actions.map(
            ([text, isOffered, onClick]) =>
              isOffered && (
                <button
                  key={text}
                  className="button"
                  aria-disabled={busy !== undefined}
                  onClick={busy ? undefined : onClick}
                >
                  {text}
                </button>
              ),
          )}
          {name !== LOCAL && <RemoveHost host={host} />}
        </div>
      </div>
      {form === 'edit' && (
        <HostForm host={host} onSaved={(_, results) => onSaved(results)} onCancel={() => setForm(undefined)} />
      )}
      {form === 'key' && <AccountKeyForm host={host} onSaved={onSaved} />}
      {hasDefault && !host.default && hostFacts(host).outlivesSleep && (
        <div className="below">
          <Checkbox
            value={host.fallback !== null}
            onChange={(isOn) => task.run(() => call('setFallback', { name, isOn }))}
          >
            Use it when the default is unreachable or full{host.fallback !== null && ` (fallback ${host.fallback})`}
          </Checkbox>
        </div>
      )}
      {isServer(host) && (
        <div className="below">
          <Checkbox
            value={hostFacts(host).keepsKeys}
            onChange={(isOn) => task.run(() => call('setKeepKeys', { name, isOn }).then(setChecks))}
          >
            Resume by itself after a restart. It then has the API key on its disk while an agent works.
          </Checkbox>
        </div>
      )}
      {busy && task.isRunning && (
        <div className="below" role="status">
          <Status tone="busy" text={busy} />
        </div>
      )}
      <RowError task={task} />
      {!task.error && !busy && checks && checks.length > 0 && (
        <div className="below stack">
          {lacking.length > 0 && (
            <div className="callout attention">
              <StatusIcon tone="attention" />
              <div>
                {name} still needs {listSome(lacking)}. Lidhop installs that in its own folder, without root.
              </div>
              <button className="button primary" onClick={setUp}>
                Prepare {name}
              </button>
            </div>
          )}
          <Checks checks={checks.filter((check) => !isFixedBySetup(check))} />
        </div>
      )}
    </li>
  );
}

export function Hosts({ showsLocal }: { showsLocal: boolean }): ReactElement {
  const hosts = useApp((state) => state.hosts).filter((host) => showsLocal || host.name !== LOCAL);
  const hasNone = hosts.every((host) => host.name === LOCAL);
  const [isAdding, setAdding] = useDraft('adding a host', false);
  const [added, setAdded] = useState<{ name: string; checks: Check[] }>();
  const onSaved = (name: string, checks: Check[]): void => {
    setAdded({ name, checks });
    setAdding(undefined);
  };
  return (
    <>
      {hosts.length > 0 && (
        <ul className="list">
          {hosts.map((host) => (
            <HostRow key={host.name} host={host} firstChecks={added?.name === host.name ? added.checks : undefined} />
          ))}
        </ul>
      )}
      {isAdding || hasNone ? (
        <HostForm onSaved={onSaved} onCancel={hasNone ? undefined : () => setAdding(undefined)} />
      ) : (
        <div className="actions start">
          <button className="button" onClick={() => setAdding(true)}>
            Add another host
          </button>
        </div>
      )}
    </>
  );
}
