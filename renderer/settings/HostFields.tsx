import type { ReactElement } from 'react';
import { type ProviderName, PROVIDERS, untriedCaveat } from '../../shared/model/cloud-providers';
import { machineIsolationSchema } from '../../shared/model/host';
import { parseHost } from '../../shared/rules/host-form';
import { formatUsd } from '../../shared/text/quantities';
import { call } from '../bridge';
import { Warnings } from '../components/ErrorNote';
import { SelectField, TextField } from '../components/fields';
import { useLoaded } from '../use-task';
import { problemWith } from '../validation';

const MOST_OFFERED = 8;

export type HostFormValues = Record<
  'name' | 'destination' | 'identity' | 'rate' | 'isolation' | 'image' | 'tools' | 'key',
  string
>;

interface Props {
  typed: HostFormValues;
  defaultName: string;
  set: (patch: Partial<HostFormValues>) => void;
  /** A saved host keeps its name, and has its account's key replaced by itself. */
  isNew: boolean;
}

/** Each field is tried in a host that is otherwise in order. */
export function hostProblems({ name, rate, image, tools }: HostFormValues): Partial<HostFormValues> {
  const tried = (field: Partial<Parameters<typeof parseHost>[0]>): string | undefined =>
    problemWith({ name: 'server', destination: 'server', ...field }, parseHost);
  return {
    name: tried({ name: name.trim() || 'server' }),
    rate: tried({ rate }),
    image: tried({ image, isolation: 'container' }),
    tools: tried({ tools: tools.split(',') }),
  };
}

const NameField = ({ typed, defaultName, set, isNew }: Props): ReactElement | false =>
  isNew && (
    <TextField
      label="Name"
      problem={hostProblems(typed).name}
      placeholder={defaultName}
      value={typed.name}
      onChange={(name) => set({ name })}
    />
  );

const ImageField = ({ typed, set }: Props): ReactElement => (
  <TextField
    label="Image"
    problem={hostProblems(typed).image}
    placeholder="The default one"
    value={typed.image}
    onChange={(image) => set({ image })}
  />
);

export function ServerFields(props: Props): ReactElement {
  const { typed, set, isNew } = props;
  const problems = hostProblems(typed);
  const { value: aliases = [] } = useLoaded(() => call('sshAliases', {}));
  return (
    <>
      <div className="fields">
        <TextField
          label="SSH destination"
          placeholder={typed.isolation === 'container' ? 'me@server, or local' : 'me@server'}
          list="aliases"
          required
          value={typed.destination}
          onChange={(destination) => set({ destination })}
        />
        <NameField {...props} />
      </div>
      <datalist id="aliases">
        {aliases.map((alias) => (
          <option key={alias} value={alias} />
        ))}
      </datalist>
      {isNew && aliases.length > 0 && (
        <p className="chips muted small">
          From your SSH config:
          {aliases.slice(0, MOST_OFFERED).map((destination) => (
            <button key={destination} type="button" className="chip" onClick={() => set({ destination })}>
              {destination}
            </button>
          ))}
        </p>
      )}
      <details open={!isNew || Boolean(problems.rate ?? problems.tools ?? problems.image) || undefined}>
        <summary>More options</summary>
        <div className="grid three">
          <TextField
            label="SSH key file"
            placeholder="As ssh would choose"
            value={typed.identity}
            onChange={(identity) => set({ identity })}
          />
          <TextField
            label="USD per hour"
            problem={problems.rate}
            placeholder="0"
            value={typed.rate}
            onChange={(rate) => set({ rate })}
          />
          <SelectField
            label="Isolation"
            value={typed.isolation}
            onChange={(isolation) => set({ isolation })}
            options={machineIsolationSchema.options.map((kind) => [kind, kind])}
          />
          {typed.isolation === 'container' && <ImageField {...props} />}
          {typed.isolation === 'bubblewrap' && (
            <TextField
              label="More tool folders"
              problem={problems.tools}
              placeholder="/opt/sdk, ~/tools"
              value={typed.tools}
              onChange={(tools) => set({ tools })}
            />
          )}
        </div>
      </details>
    </>
  );
}

export function CloudFields({ provider, ...props }: Props & { provider: ProviderName }): ReactElement {
  const { title, accountKeyVariable, signInTool } = PROVIDERS[provider];
  const { typed, set, isNew } = props;
  return (
    <>
      <div className="fields">
        {accountKeyVariable !== null && isNew && (
          <TextField
            label={`${title} API key`}
            type="password"
            required
            value={typed.key}
            onChange={(key) => set({ key })}
          />
        )}
        <NameField {...props} />
        <ImageField {...props} />
      </div>
      <p className="muted small">
        {signInTool && `It uses the account that ${signInTool} is signed in to. `}
        Each agent gets a VM, paid by the second: {formatUsd(PROVIDERS[provider].rate('small'))} an hour for a small
        one.
      </p>
      <Warnings texts={[untriedCaveat(provider)]} />
    </>
  );
}
