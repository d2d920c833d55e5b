import type { ReactElement, ReactNode } from 'react';
import type { NetworkPolicy } from '../../shared/model/network-policy';
import { SIZE_NAMES, SIZES } from '../../shared/model/spec';
import { patienceOf, type Terms, type TypedTerms } from '../../shared/model/terms';
import { formatDuration } from '../../shared/text/quantities';
import { termProblem } from '../validation';
import { ListField, SelectField, TextField } from './fields';

interface Props {
  /** Shown where the user has typed nothing. Only what they type is sent, so that a repo's own limits still apply. */
  defaults: Terms;
  typed: TypedTerms;
  onChange: (typed: TypedTerms) => void;
}

export const amountText = (usd: number | null): string => (usd === null ? 'none' : String(usd));

const patienceText = (ms: number | null): string => (ms === null ? 'forever' : formatDuration(ms));

export function NetworkFields({
  defaults,
  typed,
  onChange,
}: Omit<Props, 'defaults'> & { defaults: NetworkPolicy }): ReactElement {
  const mode = typed.network ?? defaults.mode;
  return (
    <>
      <SelectField
        label="Network"
        value={mode}
        onChange={(network) => onChange({ ...typed, network })}
        options={[
          ['open', 'The public internet'],
          ['allowlist', 'Only allowed hosts'],
          ['none', 'None'],
        ]}
      />
      {mode !== 'none' && (
        <ListField
          className="wide"
          label={mode === 'open' ? 'Internal hosts to allow as well' : 'Allowed hosts'}
          placeholder="@registries, *.github.com, db.internal:5432"
          value={typed.allow ?? defaults.allow}
          problem={termProblem(typed, 'allow')}
          onChange={(allow) => onChange({ ...typed, allow })}
        />
      )}
    </>
  );
}

/** The usual terms, and folded away under them the others. They go into a `.grid`. */
export function TermsFields(props: Props & { deadlineHint?: string; children?: ReactNode }): ReactElement {
  const { defaults, typed, onChange, deadlineHint, children } = props;
  const text = (name: 'deadline' | 'budget' | 'patience' | 'idle', shown: string) => ({
    value: typed[name] ?? shown,
    problem: termProblem(typed, name),
    onChange: (value: string) => onChange({ ...typed, [name]: value }),
  });
  const list = (name: 'push' | 'include' | 'env') => ({
    className: 'wide',
    value: typed[name] ?? defaults[name] ?? [],
    problem: termProblem(typed, name),
    onChange: (value: string[]) => onChange({ ...typed, [name]: value }),
  });
  const isAnyTyped = [typed.push, typed.include, typed.env, typed.patience, typed.idle].some(
    (value) => value !== undefined,
  );
  return (
    <>
      <TextField label="Deadline" hint={deadlineHint} {...text('deadline', formatDuration(defaults.deadline))} />
      <TextField label="Budget in USD" {...text('budget', amountText(defaults.budget))} />
      <SelectField
        label="Size"
        value={typed.size ?? defaults.size}
        onChange={(size) => onChange({ ...typed, size })}
        options={SIZE_NAMES.map((name) => [name, `${name}, ${SIZES[name].cpus} vCPU, ${SIZES[name].gibibytes} GiB`])}
      />
      <NetworkFields defaults={{ mode: defaults.network, allow: defaults.allow }} typed={typed} onChange={onChange} />
      {children}
      <details className="wide" open={isAnyTyped || undefined}>
        <summary>More terms</summary>
        <div className="grid">
          <TextField
            label="A choice waits for you"
            hint="Or “forever”"
            {...text('patience', patienceText(patienceOf(defaults)))}
          />
          <TextField label="Stop when idle for" {...text('idle', formatDuration(defaults.idle))} />
          <ListField
            label="Branches that the agent may push"
            placeholder="None. For example: agent/*"
            {...list('push')}
          />
          <ListField
            label="More files to send"
            placeholder="Ignored ones, such as data/seed.db"
            separator={/,/}
            {...list('include')}
          />
          <ListField label="Variables to pass in" placeholder="Their names, such as NPM_TOKEN" {...list('env')} />
        </div>
      </details>
    </>
  );
}
