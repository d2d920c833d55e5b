import { type ReactElement, useState } from 'react';
import { type ProviderName, PROVIDERS, providerSchema } from '../../shared/model/cloud-providers';
import type { AppParams } from '../../shared/protocol/app-api';
import type { Check } from '../../shared/protocol/calls';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { ErrorNote } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { Form, SelectField } from '../components/fields';
import { useTask } from '../use-task';
import { CloudFields, ServerFields, type Typed } from './HostFields';

type Kind = 'server' | ProviderName;

const KINDS: [Kind, string][] = [
  ['server', 'A server, over SSH'],
  ...providerSchema.options.map((provider): [Kind, string] => [provider, PROVIDERS[provider].title]),
];
const BLANK: Typed = { name: '', destination: '', identity: '', rate: '', isolation: 'bubblewrap', image: '', key: '' };

/** `me@build.example.com` is called "build", and an address "server". */
function usualName(kind: Kind, { destination }: Typed): string {
  if (kind !== 'server') return kind;
  if (destination.trim() === 'local') return 'containers';
  return /^(?:ssh:\/\/)?(?:.*@)?([a-z][\w-]*)[^@]*$/i.exec(destination.trim())?.[1] ?? 'server';
}

/** Only the fields that are shown. */
function requestOf(kind: Kind, typed: Typed): AppParams<'addHost'> {
  const { key, image, ...server } = typed;
  const name = typed.name.trim() || usualName(kind, typed);
  if (kind !== 'server') return { name, provider: kind, image, key };
  return { ...server, name, image: typed.isolation === 'container' ? image : '' };
}

export function AddHost({ onAdded }: { onAdded: (name: string, checks: Check[]) => void }): ReactElement {
  const [kind, setKind] = useState<Kind>('server');
  const [typed, setTyped] = useState(BLANK);
  const [failed, setFailed] = useState<Check[]>();
  const { isRunning, error, run } = useTask();
  const submit = (): void =>
    run(async () => {
      const request = requestOf(kind, typed);
      setFailed(undefined);
      const { isAdded, checks } = await call('addHost', request);
      if (isAdded) onAdded(request.name, checks);
      else setFailed(checks);
    });
  const fields = {
    typed,
    usualName: usualName(kind, typed),
    set: (patch: Partial<Typed>): void => setTyped({ ...typed, ...patch }),
    button: (
      <button className="button primary" disabled={isRunning}>
        {failed ? 'Check again' : 'Check and add'}
      </button>
    ),
  };
  return (
    <Form className="card stack" label="Add a host" onSubmit={submit}>
      <SelectField
        label="Where"
        value={kind}
        onChange={(next) => (setKind(next), setFailed(undefined))}
        options={KINDS}
      />
      {kind === 'server' ? <ServerFields {...fields} /> : <CloudFields {...fields} provider={kind} />}
      {isRunning && (
        <Status tone="busy" text={kind === 'server' ? 'Connecting, and starting a test sandbox' : 'Signing in'} />
      )}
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
          <p>The host was not added. Run each fix {kind === 'server' ? 'there' : 'here'} once, then check again.</p>
          <Checks checks={failed} />
        </>
      )}
    </Form>
  );
}
