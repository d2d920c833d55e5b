import { type ReactElement, useState } from 'react';
import type { Check } from '../../shared/protocol';
import { type Isolation, isolationSchema } from '../../shared/spec';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { ErrorNote } from '../components/ErrorNote';
import { Form, SelectField, TextField } from '../components/fields';
import { Status } from '../components/Status';
import { useLoaded, useTask } from '../use-task';

const MOST_OFFERED = 8;

/** `me@build.example.com` is called "build", and an address "server". */
const nameFor = (destination: string): string =>
  /^(?:ssh:\/\/)?(?:.*@)?([a-z][\w-]*)[^@]*$/i.exec(destination.trim())?.[1] ?? 'server';

export function AddHost({ onAdded }: { onAdded: (name: string, checks: Check[]) => void }): ReactElement {
  const [typed, setTyped] = useState({
    name: '',
    destination: '',
    identity: '',
    rate: '',
    isolation: 'bubblewrap' as Isolation,
  });
  const set = (patch: Partial<typeof typed>): void => setTyped({ ...typed, ...patch });
  const [failed, setFailed] = useState<Check[]>();
  const { value: aliases = [] } = useLoaded(() => call('sshAliases', {}));
  const { isRunning, error, run } = useTask();
  const submit = (): void =>
    run(async () => {
      const name = typed.name.trim() || nameFor(typed.destination);
      setFailed(undefined);
      const { isAdded, checks } = await call('addHost', { ...typed, name });
      if (isAdded) onAdded(name, checks);
      else setFailed(checks);
    });
  return (
    <Form className="card stack" label="Add a host" onSubmit={submit}>
      <div className="inline">
        <TextField
          label="SSH destination"
          placeholder="me@server"
          list="aliases"
          required
          value={typed.destination}
          onChange={(destination) => set({ destination })}
        />
        <TextField
          label="Name"
          placeholder={nameFor(typed.destination)}
          value={typed.name}
          onChange={(name) => set({ name })}
        />
        <button className="button primary" disabled={isRunning}>
          {failed ? 'Check again' : 'Check and add'}
        </button>
      </div>
      <datalist id="aliases">
        {aliases.map((alias) => (
          <option key={alias} value={alias} />
        ))}
      </datalist>
      {aliases.length > 0 && (
        <p className="chips muted small">
          From your SSH config:
          {aliases.slice(0, MOST_OFFERED).map((destination) => (
            <button key={destination} type="button" className="chip" onClick={() => set({ destination })}>
              {destination}
            </button>
          ))}
        </p>
      )}
      <details>
        <summary>More options</summary>
        <div className="grid three">
          <TextField
            label="SSH key file"
            placeholder="As ssh would choose"
            value={typed.identity}
            onChange={(identity) => set({ identity })}
          />
          <TextField label="USD per hour" placeholder="0" value={typed.rate} onChange={(rate) => set({ rate })} />
          <SelectField
            label="Isolation"
            value={typed.isolation}
            onChange={(isolation) => set({ isolation })}
            options={isolationSchema.options.map((kind) => [kind, kind])}
          />
        </div>
      </details>
      {isRunning && <Status tone="busy" text="Connecting, and starting a test sandbox" />}
      {error && (
        <ErrorNote
          error={{
            ...error,
            code: 'internal',
            hint: error.code === 'host_key_unknown' ? 'Nothing was saved.' : error.hint,
          }}
          retry={submit}
        />
      )}
      {failed && (
        <>
          <p>The host was not added. Run each fix there once, then check again.</p>
          <Checks checks={failed} />
        </>
      )}
    </Form>
  );
}
