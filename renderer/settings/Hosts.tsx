import { type ReactElement, useState } from 'react';
import { plainLine } from '../../shared/plain-text';
import type { Check } from '../../shared/protocol';
import { formatUsd } from '../../shared/quantities';
import type { HostView } from '../../shared/views';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { useApp } from '../stores/app';
import { useTask } from '../use-task';
import { AddHost } from './AddHost';

function HostRow({ host, firstChecks }: { host: HostView; firstChecks?: Check[] }): ReactElement {
  const { name } = host;
  const [laterChecks, setChecks] = useState<Check[]>();
  const checks = laterChecks ?? firstChecks;
  const { error, run } = useTask();
  const busy = useApp((state) => state.busy[`host:${name}`]?.doing);
  const check = (): Promise<void> => call('checkHost', { name }).then(setChecks);
  const actions: [text: string, isOffered: boolean, work: () => Promise<unknown>][] = [
    ['Make default', !host.default, () => call('setDefaultHost', { name })],
    ['Check', true, check],
    ['Install agents', host.kind !== 'local', () => call('setUpHost', { name }).then(setChecks)],
    ['Remove', host.kind !== 'local', () => call('removeHost', { name })],
  ];
  return (
    <li aria-label={`Host ${name}`}>
      <div className="row">
        <div className="subject">
          <p>
            <strong>{name}</strong> {host.default && <span className="tag">default</span>}
          </p>
          <p className="small muted clipped">
            {host.kind === 'local'
              ? 'This computer. It does not outlive sleep.'
              : plainLine(`${host.destination} · ${host.isolation} · ${formatUsd(host.usdPerHour)}/h`)}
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
  const hosts = useApp((state) => state.hosts).filter((host) => showsLocal || host.kind !== 'local');
  const [isAdding, setAdding] = useState(hosts.every((host) => host.kind === 'local'));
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
        <AddHost onAdded={(name, checks) => (setAdded({ name, checks }), setAdding(false))} />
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
