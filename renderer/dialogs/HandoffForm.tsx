import { type ReactElement, type ReactNode, useState } from 'react';
import { hasCode } from '../../shared/model/errors';
import { hostFacts } from '../../shared/model/host';
import { isOnPlan, PLATFORM_TITLES } from '../../shared/model/payment';
import type { TypedTerms } from '../../shared/model/terms';
import type { HandoffProposal } from '../../shared/protocol/app-api';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { plainLine } from '../../shared/text/plain-text';
import { rulesBeyond } from '../../shared/view/setup-text';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Status } from '../components/Status';
import { TermsFields } from '../components/TermsFields';
import { Checkbox, SelectField } from '../components/fields';
import { useApp } from '../stores/app';
import { type Loaded, useLoaded } from '../use-task';
import { useTypedPush } from '../use-typed-push';
import { HandoffContents } from './HandoffContents';
import { DroppedRules } from './SetupGaps';

export interface HandoffChoices {
  host?: string;
  terms: TypedTerms;
  trustsRepo: boolean;
  /** The rules that the user has agreed to go without. */
  droppedRules?: string[];
}

interface Previewed<Proposal> {
  proposal: Loaded<Proposal>;
  /** A rule would be dropped, and the user has not agreed to that. */
  needsYes: boolean;
  /** For `catch`. If the action found another rule that would be dropped, the preview is loaded again to show it. */
  showNewRules: (error: unknown) => never;
}

/** Loads the preview, and again when a choice changes what it lists, or the terms are changed elsewhere. */
export function usePreview<Proposal extends HandoffProposal>(
  choices: HandoffChoices,
  load: (previewed: Omit<HandoffChoices, 'droppedRules'>) => Promise<Proposal>,
): Previewed<Proposal> {
  const { host, trustsRepo, terms, droppedRules = [] } = choices;
  // The network can cut a hook off. It is previewed only once it has been submitted, since a half-typed one is an error.
  const [network, setNetwork] = useState<Pick<TypedTerms, 'network' | 'allow'>>({});
  const { push, isTyping } = useTypedPush(terms.push);
  const previewed = {
    host,
    trustsRepo,
    terms: { includeEnv: terms.includeEnv, size: terms.size, auth: terms.auth, push, ...network },
  };
  const key = useApp(({ defaults, autoRepos }) => JSON.stringify([previewed, defaults, autoRepos]));
  const proposal = useLoaded(() => load(previewed), key);
  return {
    // The user must see which repo would be pushed to.
    proposal: { ...proposal, isLoading: proposal.isLoading || isTyping },
    needsYes: rulesBeyond(proposal.value?.preview.gaps ?? [], droppedRules).length > 0,
    showNewRules(error) {
      if (hasCode(error, 'needs_confirmation')) {
        setNetwork({ network: terms.network, allow: terms.allow });
        proposal.reload();
      }
      throw error;
    },
  };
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
  const offersPlan = isOnPlan(preview) || hosts.some(({ logins }) => logins?.length);
  const hasEnvFiles = [...preview.staysBehind, ...preview.moves].some(({ path }) => isEnvFile(path));
  return (
    <>
      {obstacles.map((error) => (
        <ErrorNote key={error.code} error={error} retry={proposal.reload} />
      ))}
      <DroppedRules
        gaps={preview.gaps}
        agreed={choices.droppedRules ?? []}
        onChange={(droppedRules) => set({ droppedRules })}
      />
      <div className="columns">
        <HandoffContents preview={preview} />
        <div className="stack">
          <div className="grid">
            <div className={offersPlan ? undefined : 'wide'}>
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
            {offersPlan && (
              <SelectField
                label="Who pays"
                value={choices.terms.auth ?? preview.auth}
                onChange={(auth) => set({ terms: { ...choices.terms, auth } })}
                options={[
                  ['key', preview.platform ? PLATFORM_TITLES[preview.platform.name] : 'My API key'],
                  ['login', 'My plan'],
                ]}
              />
            )}
            <TermsFields
              defaults={{
                size,
                budget,
                deadline: preview.deadlineSeconds * 1000,
                patience: preview.patienceSeconds && preview.patienceSeconds * 1000,
                network: network.mode,
                push: preview.push?.branches,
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
