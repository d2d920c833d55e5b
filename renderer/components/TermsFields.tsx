import { type ReactElement, useState } from 'react';
import { SIZE_NAMES, SIZES } from '../../shared/model/spec';
import { patienceOf, type Terms, type TypedTerms } from '../../shared/model/terms';
import { formatDuration } from '../../shared/text/quantities';
import { SelectField, TextField } from './fields';

interface Props {
  /** Shown where the user has typed nothing. Only what they type is sent, so that a repo's own limits still apply. */
  defaults: Pick<Terms, 'size' | 'deadline' | 'patience' | 'budget' | 'network' | 'allow' | 'push'>;
  typed: TypedTerms;
  onChange: (typed: TypedTerms) => void;
}

export const amountText = (usd: number | null): string => (usd === null ? 'none' : String(usd));

const listOf = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

const patienceText = (ms: number | null): string => (ms === null ? 'forever' : formatDuration(ms));

export function TermsFields({ defaults, typed, onChange }: Props): ReactElement {
  const set = (patch: TypedTerms): void => onChange({ ...typed, ...patch });
  const network = typed.network ?? defaults.network;
  // The list of allowed hosts as it is being typed, with its commas and spaces.
  const [allowText, setAllowText] = useState('');
  const typeAllowed = (text: string): void => {
    setAllowText(text);
    set({ allow: listOf(text) });
  };
  const [pushText, setPushText] = useState('');
  const typePush = (text: string): void => {
    setPushText(text);
    set({ push: listOf(text) });
  };
  return (
    <>
      <SelectField
        label="Size"
        value={typed.size ?? defaults.size}
        onChange={(size) => set({ size })}
        options={SIZE_NAMES.map((name) => [name, `${name}, ${SIZES[name].cpus} vCPU, ${SIZES[name].gibibytes} GiB`])}
      />
      <TextField
        label="Deadline"
        value={typed.deadline ?? formatDuration(defaults.deadline)}
        onChange={(deadline) => set({ deadline })}
      />
      <TextField
        label="Budget in USD"
        value={typed.budget ?? amountText(defaults.budget)}
        onChange={(budget) => set({ budget })}
      />
      <SelectField
        label="Network"
        value={network}
        onChange={(mode) => {
          if (mode === 'none') setAllowText('');
          set({ network: mode, ...(mode === 'none' ? { allow: [] } : {}) });
        }}
        options={[
          ['open', 'The public internet'],
          ['allowlist', 'Only allowed hosts'],
          ['none', 'None'],
        ]}
      />
      {network !== 'none' && (
        <label className="field wide">
          <span>{network === 'open' ? 'Internal hosts to allow as well' : 'Allowed hosts'}</span>
          <input
            value={typed.allow ? allowText : defaults.allow.join(', ')}
            placeholder="@registries, *.github.com, db.internal:5432"
            spellCheck={false}
            onChange={(event) => typeAllowed(event.target.value)}
          />
        </label>
      )}
      <div className="wide">
        <TextField
          label="Branches that the agent may push to origin"
          placeholder="None. For example: agent/*"
          value={typed.push ? pushText : (defaults.push ?? []).join(', ')}
          onChange={typePush}
        />
      </div>
      <div className="wide">
        <TextField
          label="How long a choice waits for you, or “forever”"
          value={typed.patience ?? patienceText(patienceOf(defaults))}
          onChange={(patience) => set({ patience })}
        />
      </div>
    </>
  );
}
