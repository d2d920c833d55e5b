import { type ReactElement, useState } from 'react';
import { describePlace, hostFacts, isServer, LOCAL, needsAccountKey } from '../../shared/model/host';
import type { Check } from '../../shared/protocol/calls';
import { plainLine } from '../../shared/text/plain-text';
import { formatUsd } from '../../shared/text/quantities';
import type { HostView } from '../../shared/view/views';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { Checkbox, Form, TextField } from '../components/fields';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';
import { AddHost } from './AddHost';

function HostRow({ host, firstChecks }: { host: HostView; firstChecks?: Check[] }): ReactElement {
  const { name } = host;
  const [laterChecks, setChecks] = useState<Check[]>();
  const checks = laterChecks ?? firstChecks;
  const [key, setKey] = useState<string>();
  const { error, run } = useTask();
  const hasDefault = useApp(({ hosts }) => hosts.some((other) => other.default));
  const busy = useApp((state) => state.busy[`host:${name}`]?.doing);
  const check = (): Promise<void> => call('checkHost', { name }).then(setChecks);
  const actions: [text: string, isOffered: boolean, work: () => Promise<unknown>][] = [
    ['Make default', !host.default, () => call('setDefaultHost', { name })],
    ['Check', true, check],
    ['Set up', hostFacts(host).hasStandingMachine, () => call('setUpHost', { name }).then(setChecks)],
    ['Replace key', needsAccountKey(host), () => Promise.resolve(setKey(key === undefined ? '' : undefined))],
    ['Remove', name !== LOCAL, () => call('removeHost', { name })],
  ];
  return (
    <li aria-label={`Host ${name}`}>
      <div className="row">
        <div className="row-text">
          <p>
            <strong>{name}</strong> {host.default && <span className="tag">default</span>}
          </p>
          <p className="small muted clipped">
            {name === LOCAL
              ? 'This computer. It does not outlive sleep.'
              : plainLine(`${describePlace(host)} · ${host.isolation} · ${formatUsd(host.usdPerHour)}/h`)}
          </p>
        </div>
        <div className="actions">
          {busy ? (
            <Status tone="busy" text={busy} />
          ) : (
            actions.map(
              ([text, isOffered, work]) =>
                isOffered && (
                  <button key={text} className="button" onClick={() => run(work)}>
                    {text}
                  </button>
                ),
            )
          )}
        </div>
      </div>
      {hasDefault && !host.default && hostFacts(host).outlivesSleep && (
        <div className="below">
          <Checkbox value={host.fallback !== null} onChange={(isOn) => run(() => call('setFallback', { name, isOn }))}>
            Use it when the default is unreachable or full{host.fallback !== null && ` (fallback ${host.fallback})`}
          </Checkbox>
        </div>
      )}
      {isServer(host) && (
        <div className="below">
          <Checkbox
            value={hostFacts(host).keepsKeys}
            onChange={(isOn) => run(() => call('setKeepKeys', { name, isOn }).then(setChecks))}
          >
            Resume by itself after a restart. It then has the API key on its disk while an agent works.
          </Checkbox>
        </div>
      )}
      {key !== undefined && (
        <Form
          className="below inline"
          onSubmit={() =>
            run(async () => {
              setChecks(await call('logIn', { name, key }));
              setKey(undefined);
            })
          }
        >
          <TextField
            label={`${describePlace(host)} API key`}
            type="password"
            autoFocus
            required
            value={key}
            onChange={setKey}
          />
          <button className="button primary">Save</button>
        </Form>
      )}
      {(error ?? checks) && (
        <div className="below">
          {error ? (
            <ErrorNote error={{ ...error, code: 'internal' }} retry={() => run(check)} />
          ) : (
            <Checks checks={checks ?? []} />
          )}
        </div>
      )}
    </li>
  );
}

export function Hosts({ showsLocal }: { showsLocal: boolean }): ReactElement {
  const hosts = useApp((state) => state.hosts).filter((host) => showsLocal || host.name !== LOCAL);
  const [isAdding, setAdding] = useState(hosts.every((host) => host.name === LOCAL));
  const [added, setAdded] = useState<{ name: string; checks: Check[] }>();
  return (
    <>
      {hosts.length > 0 && (
        <ul className="list">
          {hosts.map((host) => (
            <HostRow key={host.name} host={host} firstChecks={added?.name === host.name ? added.checks : undefined} />
          ))}
        </ul>
      )}
      {isAdding ? (
        <AddHost
          onAdded={(name, checks) => {
            setAdded({ name, checks });
            setAdding(false);
          }}
        />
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
