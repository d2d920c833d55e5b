// The small dialogs that act on one sandbox.
import { type ReactElement, useState } from 'react';
import { hostFacts } from '../../shared/model/host';
import { parseTerms, type TypedTerms } from '../../shared/model/terms';
import { describeAge } from '../../shared/view/short-forms';
import type { SandboxView } from '../../shared/view/views';
import { call } from '../bridge';
import { SelectField, TextField } from '../components/fields';
import { NetworkFields } from '../components/TermsFields';
import { useApp, useNow } from '../stores/app';
import { goTo } from '../stores/navigation';
import { showToast } from '../stores/toasts';
import { areTermsValid, termsToSend } from '../validation';
import { ActionDialog } from './ActionDialog';

interface Props {
  view: SandboxView;
}

export function RemoveDialog({ view: { id } }: Props): ReactElement {
  return (
    <ActionDialog
      title={`Remove ${id}?`}
      about="Its files are deleted from the host. What it cost stays in your history."
      action="Remove"
      insisting={{ codes: ['work_not_home'], action: 'Give up its work and remove' }}
      isDangerous
      sandbox={id}
      work={(force) => call('remove', { id, force }).then(() => goTo({ name: 'overview' }))}
    />
  );
}

export function RecoverDialog({ view }: Props): ReactElement {
  const { id, checkpointAt } = view;
  const hosts = useApp((state) => state.hosts).filter(
    (each) => each.name === view.host || hostFacts(each).outlivesSleep,
  );
  const [host, setHost] = useState(view.host);
  const now = useNow();
  const recover = async (): Promise<void> => {
    const warnings = await call('recover', { id, host });
    showToast({ title: `${id} is recovered`, body: warnings.slice(1).join('\n'), sandbox: id });
  };
  return (
    <ActionDialog
      title={`Recover ${id}?`}
      about={`The agent goes on in a fresh sandbox, from its last checkpoint${checkpointAt ? ` of ${describeAge(checkpointAt, now)}` : ''}. Later work, installed packages and ignored files did not survive.`}
      action="Recover"
      work={recover}
    >
      {hosts.length > 1 && (
        <SelectField label="Host" value={host} onChange={setHost} options={hosts.map(({ name }) => [name, name])} />
      )}
    </ActionDialog>
  );
}

export function NetworkDialog({ view: { id, network } }: Props): ReactElement {
  const [typed, setTyped] = useState<TypedTerms>({});
  const save = (): Promise<unknown> => {
    const { network: mode, allow = network.allow } = parseTerms(termsToSend(typed));
    return call('changeNetwork', { id, mode, allow, remove: network.allow.filter((rule) => !allow.includes(rule)) });
  };
  return (
    <ActionDialog
      title={`The network of ${id}`}
      about="A change holds at once. The model API can always be reached."
      action="Save"
      isReady={areTermsValid(typed)}
      work={save}
    >
      <div className="grid">
        <NetworkFields defaults={network} typed={typed} onChange={setTyped} />
      </div>
    </ActionDialog>
  );
}

const HERE = 'On this computer';
const THERE = 'In the sandbox, from the repo’s folder';

export function CopyDialog({ view: { id } }: Props): ReactElement {
  const [typed, setTyped] = useState({ direction: 'from' as 'from' | 'to', here: '', there: '' });
  const copy = async (): Promise<void> => {
    showToast({ title: 'Copied', body: (await call('copyFiles', { id, ...typed })).join('\n'), sandbox: id });
  };
  const fields = [
    <TextField
      key="there"
      label={THERE}
      placeholder="dist/report.pdf"
      value={typed.there}
      onChange={(there) => setTyped({ ...typed, there })}
    />,
    <TextField
      key="here"
      label={HERE}
      placeholder="~/Downloads"
      value={typed.here}
      onChange={(here) => setTyped({ ...typed, here })}
    />,
  ];
  const source = typed.direction === 'from' ? THERE : HERE;
  return (
    <ActionDialog
      title="Copy files"
      about="A file or a folder. Whatever this replaces on this computer is saved first."
      action="Copy"
      isReady={typed.here.trim() !== '' && (typed.direction === 'to' || typed.there.trim() !== '')}
      blame={({ code }) => ({ usage: HERE, no_such_file: source })[code as string]}
      work={copy}
    >
      <SelectField
        label="Direction"
        value={typed.direction}
        onChange={(direction) => setTyped({ ...typed, direction })}
        options={[
          ['from', `From ${id}`],
          ['to', `To ${id}`],
        ]}
      />
      {typed.direction === 'from' ? fields : fields.toReversed()}
    </ActionDialog>
  );
}
