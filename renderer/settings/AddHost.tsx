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
import { CloudFields, type HostFormValues, ServerFields } from './HostFields';

type Kind = 'server' | ProviderName;

const KINDS: [Kind, string][] = [
  ['server', 'A server, over SSH'],
  ...providerSchema.options.map((provider): [Kind, string] => [provider, PROVIDERS[provider].title]),
];
const BLANK: HostFormValues = {
  name: '',
  destination: '',
  identity: '',
  rate: '',
  isolation: 'bubblewrap',
  image: '',
  tools: '',
  key: '',
};

/** The name to use if none is typed: "build" for `me@build.example.com`, and "server" for an IP address. */
function defaultName(kind: Kind, { destination }: HostFormValues): string {
  if (kind !== 'server') return kind;
  if (destination.trim() === 'local') return 'containers';
  return /^(?:ssh:\/\/)?(?:.*@)?([a-z][\w-]*)[^@]*$/i.exec(destination.trim())?.[1] ?? 'server';
}

/** Sends only the fields that are shown for this kind of host. */
function requestOf(kind: Kind, typed: HostFormValues): AppParams<'addHost'> {
  const { key, image, tools, ...server } = typed;
  const name = typed.name.trim() || defaultName(kind, typed);
  if (kind !== 'server') return { name, provider: kind, image, key };
  return {
    ...server,
    name,
    image: typed.isolation === 'container' ? image : '',
    tools: typed.isolation === 'bubblewrap' ? tools.split(',') : [],
  };
}

export function AddHost({ onAdded }: { onAdded: (name: string, checks: Check[]) => void }): ReactElement {
  const [kind, setKind] = useState<Kind>('server');
  const [typed, setTyped] = useState(BLANK);
  const [failedChecks, setFailedChecks] = useState<Check[]>();
  const { isRunning, error, run } = useTask();
  const submit = (): void =>
    run(async () => {
      const request = requestOf(kind, typed);
      setFailedChecks(undefined);
      const { isAdded, checks } = await call('addHost', request);
      if (isAdded) onAdded(request.name, checks);
      else setFailedChecks(checks);
    });
  const fields = {
    typed,
    defaultName: defaultName(kind, typed),
    set: (patch: Partial<HostFormValues>): void => setTyped({ ...typed, ...patch }),
    button: (
      <button className="button primary" disabled={isRunning}>
        {failedChecks ? 'Check again' : 'Check and add'}
      </button>
    ),
  };
  return (
    <Form className="card stack" label="Add a host" onSubmit={submit}>
      <SelectField
        label="Where"
        value={kind}
        onChange={(next) => {
          setKind(next);
          setFailedChecks(undefined);
        }}
        options={KINDS}
      />
      {kind === 'server' ? <ServerFields {...fields} /> : <CloudFields {...fields} provider={kind} />}
      {isRunning && (
        <Status tone="busy" text={kind === 'server' ? 'Connecting, and starting a test sandbox' : 'Signing in'} />
      )}
      {error && (
        <ErrorNote
          // With its own code, the error would get a button that leads to these settings.
          error={{
            ...error,
            code: 'internal',
            hint: error.code === 'host_key_unknown' ? 'Nothing was saved.' : error.hint,
          }}
          retry={submit}
        />
      )}
      {failedChecks && (
        <>
          <p>The host was not added. Run each fix {kind === 'server' ? 'there' : 'here'} once, then check again.</p>
          <Checks checks={failedChecks} />
        </>
      )}
    </Form>
  );
}
