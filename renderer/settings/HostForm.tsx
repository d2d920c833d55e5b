import { type ReactElement, useState } from 'react';
import { type ProviderName, PROVIDERS, providerSchema } from '../../shared/model/cloud-providers';
import type { ErrorReport } from '../../shared/model/errors';
import { hostFacts, LOCAL, toolsOf } from '../../shared/model/host';
import type { AppParams } from '../../shared/protocol/app-api';
import type { Check } from '../../shared/protocol/calls';
import { suggestedHostName } from '../../shared/rules/host-form';
import type { HostView } from '../../shared/view/views';
import { call } from '../bridge';
import { Checks } from '../components/Checks';
import { TaskError } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { Form, SelectField } from '../components/fields';
import { CancelButton } from '../dialogs/Dialog';
import { useApp } from '../stores/app';
import { useDraft, useSecretDraft } from '../stores/drafts';
import { useTask } from '../use-task';
import { CloudFields, type HostFormValues, hostProblems, ServerFields } from './HostFields';

type Kind = 'server' | ProviderName;
type Typed = Omit<HostFormValues, 'key'> & { kind: Kind };

const KINDS: [Kind, string][] = [
  ['server', 'A server, over SSH'],
  ...providerSchema.options.map((provider): [Kind, string] => [provider, PROVIDERS[provider].title]),
];
const BLANK: Typed = {
  kind: 'server',
  name: '',
  destination: '',
  identity: '',
  rate: '',
  isolation: 'bubblewrap',
  image: '',
  tools: '',
};

function valuesOf(host: HostView): Typed {
  const { provider, address } = hostFacts(host);
  return {
    kind: provider ?? 'server',
    name: host.name,
    destination: address ?? LOCAL,
    identity: ('identity' in host && host.identity) || '',
    rate: host.usdPerHour > 0 ? String(host.usdPerHour) : '',
    isolation: host.isolation,
    image: host.image ?? '',
    tools: toolsOf(host)?.join(', ') ?? '',
  };
}

function defaultName({ kind, destination }: Typed, taken: readonly string[]): string {
  if (kind !== 'server') return suggestedHostName(kind, taken);
  return suggestedHostName(destination.trim() === LOCAL ? 'containers' : destination, taken);
}

/** Only the fields that are shown for this kind of host. */
function fieldsOf({
  kind,
  destination,
  identity,
  rate,
  isolation,
  image,
  tools,
}: Typed): Omit<AppParams<'editHost'>, 'name'> {
  if (kind !== 'server') return { provider: kind, image };
  const shown = {
    image: isolation === 'container' ? image : '',
    tools: isolation === 'bubblewrap' ? tools.split(',') : [],
  };
  return { destination, identity, rate, isolation, ...shown };
}

function changedFields(typed: Typed, saved: Typed): ReturnType<typeof fieldsOf> {
  const before: Record<string, unknown> = fieldsOf(saved);
  return Object.fromEntries(
    Object.entries(fieldsOf(typed)).filter(([name, value]) => String(value) !== String(before[name])),
  );
}

function blame({ code }: ErrorReport, { kind }: Typed): string | undefined {
  if (code === 'host_exists') return 'Name';
  if (kind !== 'server')
    return code === 'not_signed_in' || code === 'bad_key' ? `${PROVIDERS[kind].title} API key` : undefined;
  return code === 'host_unreachable' || code === 'auth_failed' ? 'SSH destination' : undefined;
}

interface Props {
  /** The host to edit. Without one, the form adds a host. */
  host?: HostView;
  onSaved: (name: string, checks: Check[]) => void;
  onCancel?: () => void;
}

export function HostForm({ host, onSaved, onCancel }: Props): ReactElement {
  const taken = useApp((state) => state.hosts).map(({ name }) => name);
  const saved = host ? valuesOf(host) : BLANK;
  const [typed, setTyped] = useDraft(`host ${host?.name ?? ''}`, saved);
  const [key, setKey] = useSecretDraft('account key', '');
  const [failedChecks, setFailedChecks] = useState<Check[]>();
  const task = useTask();
  const { kind } = typed;
  const forget = (): void => {
    setTyped(undefined);
    setKey(undefined);
  };
  const save = async (): Promise<void> => {
    const name = typed.name.trim() || defaultName(typed, taken);
    setFailedChecks(undefined);
    const { isAdded, checks } = host
      ? { isAdded: true, checks: await call('editHost', { name, ...changedFields(typed, saved) }) }
      : await call('addHost', { name, ...fieldsOf(typed), ...(kind !== 'server' && { key }) });
    if (!isAdded) return setFailedChecks(checks);
    forget();
    onSaved(name, checks);
  };
  const fields = {
    typed: { ...typed, key },
    isNew: !host,
    defaultName: defaultName(typed, taken),
    set: ({ key: typedKey, ...patch }: Partial<HostFormValues>): void =>
      typedKey === undefined ? setTyped({ ...typed, ...patch }) : setKey(typedKey),
  };
  const addLabel = failedChecks ? 'Check again' : 'Check and add';
  return (
    <Form
      className={host ? 'below stack' : 'card stack'}
      label={host ? `Edit ${host.name}` : 'Add a host'}
      task={task}
      blame={(error) => blame(error, typed)}
      onSubmit={() => task.run(save)}
    >
      {!host && (
        <SelectField
          label="Where"
          value={kind}
          onChange={(next) => {
            setTyped({ ...typed, kind: next });
            setFailedChecks(undefined);
          }}
          options={KINDS}
        />
      )}
      {kind === 'server' ? <ServerFields {...fields} /> : <CloudFields {...fields} provider={kind} />}
      <TaskError task={task} />
      {failedChecks && (
        <>
          <p>The host was not added. Run each fix {kind === 'server' ? 'there' : 'here'} once, then check again.</p>
          <Checks checks={failedChecks} />
        </>
      )}
      <div className="actions">
        {task.isRunning && (
          <Status tone="busy" text={kind === 'server' ? 'Connecting, and starting a test sandbox' : 'Signing in'} />
        )}
        {onCancel && (
          <CancelButton
            disabled={task.isRunning}
            onClick={() => {
              forget();
              onCancel();
            }}
          />
        )}
        <button
          className="button primary"
          disabled={task.isRunning || Object.values(hostProblems(fields.typed)).some(Boolean)}
        >
          {host ? 'Check and save' : addLabel}
        </button>
      </div>
    </Form>
  );
}
