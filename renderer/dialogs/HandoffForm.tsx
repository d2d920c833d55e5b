import type { ReactElement, ReactNode } from 'react';
import { hostFacts } from '../../shared/model/host';
import type { TypedTerms } from '../../shared/model/terms';
import type { HandoffProposal } from '../../shared/protocol/app-api';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { plainLine } from '../../shared/text/plain-text';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { TermsFields } from '../components/TermsFields';
import { Checkbox, SelectField } from '../components/fields';
import { useApp } from '../stores/app';
import type { Loaded } from '../use-task';
import { HandoffContents } from './HandoffContents';

export interface HandoffChoices {
  host?: string;
  terms: TypedTerms;
  trustsRepo: boolean;
}

/** The choices that change what the preview lists. The others only go with the request. */
export const previewedChoices = ({
  host,
  trustsRepo,
  terms: { includeEnv, size },
}: HandoffChoices): HandoffChoices => ({
  host,
  trustsRepo,
  terms: { includeEnv, size },
});

/** Changes when the preview must be loaded again, which includes a change to the terms that was made elsewhere. */
export function usePreviewKey(choices: HandoffChoices): string {
  return useApp(({ defaults, autoRepos }) => JSON.stringify([previewedChoices(choices), defaults, autoRepos]));
}

interface Props {
  proposal: Loaded<HandoffProposal>;
  choices: HandoffChoices;
  onChange: (choices: HandoffChoices) => void;
  offersLocal: boolean;
  children: ReactNode;
}

/** The preview and, next to it, the terms: for a handoff and for turning automatic handoff on. */
export function HandoffForm({ proposal, choices, onChange, offersLocal, children }: Props): ReactElement {
  const hosts = useApp((state) => state.hosts).filter((host) => offersLocal || hostFacts(host).outlivesSleep);
  const set = (patch: Partial<HandoffChoices>): void => onChange({ ...choices, ...patch });
  if (proposal.error) return <ErrorNote error={proposal.error} retry={proposal.reload} />;
  if (!proposal.value)
    return (
      <div className="waiting">
        <Status tone="busy" text="Looking at the repo and the host" />
      </div>
    );
  const { preview, repoExtras, obstacles } = proposal.value;
  const { size, budgetUsd: budget, network } = preview;
  const host = choices.host ?? preview.host ?? '';
  const hasEnvFiles = [...preview.staysBehind, ...preview.moves].some(({ path }) => isEnvFile(path));
  return (
    <>
      {obstacles.map((error) => (
        <ErrorNote key={error.code} error={error} retry={proposal.reload} />
      ))}
      <div className="columns">
        <HandoffContents preview={preview} />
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
              defaults={{
                size,
                budget,
                deadline: preview.deadlineSeconds * 1000,
                patience: preview.patienceSeconds && preview.patienceSeconds * 1000,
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
          {repoExtras.length > 0 && (
            <Checkbox value={choices.trustsRepo} onChange={(trustsRepo) => set({ trustsRepo })}>
              Grant what this repo’s .lidhop.json asks for: {plainLine(repoExtras.join('; '))}
            </Checkbox>
          )}
        </div>
      </div>
      <Warnings texts={preview.warnings} />
    </>
  );
}
