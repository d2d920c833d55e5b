import type { ReactElement, ReactNode } from 'react';
import type { TypedTerms } from '../../shared/model/terms';
import type { Offer } from '../../shared/protocol/app-api';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { plainLine } from '../../shared/text/plain-text';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { TermsFields } from '../components/TermsFields';
import { Checkbox, SelectField } from '../components/fields';
import { useApp } from '../stores/app';
import type { Loaded } from '../use-task';
import { Cargo } from './Cargo';

export interface Choices {
  host?: string;
  terms: TypedTerms;
  trustsRepo: boolean;
}

/** The choices that change what the preview lists. The others only go with the request. */
export const previewed = ({ host, trustsRepo, terms: { includeEnv, size } }: Choices): Choices => ({
  host,
  trustsRepo,
  terms: { includeEnv, size },
});

/** Changes when the preview must be loaded again, which includes a change to the terms that was made elsewhere. */
export function usePreviewKey(choices: Choices): string {
  return useApp(({ defaults, autoRepos }) => JSON.stringify([previewed(choices), defaults, autoRepos]));
}

interface Props {
  offer: Loaded<Offer>;
  choices: Choices;
  onChange: (choices: Choices) => void;
  offersLocal: boolean;
  children: ReactNode;
}

/** A preview beside the terms, for a handoff and for turning automatic handoff on. */
export function OfferForm({ offer, choices, onChange, offersLocal, children }: Props): ReactElement {
  const hosts = useApp((state) => state.hosts).filter(({ kind }) => offersLocal || kind !== 'local');
  const set = (patch: Partial<Choices>): void => onChange({ ...choices, ...patch });
  if (offer.error) return <ErrorNote error={offer.error} retry={offer.reload} />;
  if (!offer.value)
    return (
      <div className="waiting">
        <Status tone="busy" text="Looking at the repo and the host" />
      </div>
    );
  const { preview, wider, obstacles } = offer.value;
  const { size, budgetUsd: budget, network } = preview;
  const host = choices.host ?? preview.host ?? '';
  const hasEnvFiles = [...preview.staysBehind, ...preview.moves].some(({ path }) => isEnvFile(path));
  return (
    <>
      {obstacles.map((error) => (
        <ErrorNote key={error.code} error={error} retry={offer.reload} />
      ))}
      <div className="columns">
        <Cargo preview={preview} />
        <div className="stack">
          <div className="grid">
            <div className="wide">
              <SelectField
                label="Host"
                value={host}
                onChange={(name) => set({ host: name })}
                options={[...(host ? [] : ['']), ...hosts.map(({ name }) => name)].map((name) => [
                  name,
                  name || 'Choose one',
                ])}
              />
            </div>
            <TermsFields
              usual={{
                size,
                budget,
                deadline: preview.deadlineSeconds * 1000,
                network: network.mode,
                allow: network.allow,
              }}
              typed={choices.terms}
              onChange={(terms) => set({ terms })}
            />
          </div>
          {children}
          {hasEnvFiles && (
            <Checkbox
              value={choices.terms.includeEnv ?? preview.moves.some(({ path }) => isEnvFile(path))}
              onChange={(includeEnv) => set({ terms: { ...choices.terms, includeEnv } })}
            >
              Send .env files too
            </Checkbox>
          )}
          {wider.length > 0 && (
            <Checkbox value={choices.trustsRepo} onChange={(trustsRepo) => set({ trustsRepo })}>
              Grant what this repo’s .lidhop.json asks for: {plainLine(wider.join('; '))}
            </Checkbox>
          )}
        </div>
      </div>
      <Warnings texts={preview.warnings} />
    </>
  );
}
