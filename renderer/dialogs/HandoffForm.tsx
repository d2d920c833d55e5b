import type { ReactElement, ReactNode } from 'react';
import { isOnPlan, PLATFORM_TITLES } from '../../shared/model/payment';
import { isEnvFile } from '../../shared/rules/file-kinds';
import { plainLine } from '../../shared/text/plain-text';
import { ErrorNote, Warnings } from '../components/ErrorNote';
import { Status, Waiting } from '../components/Status';
import { TermsFields } from '../components/TermsFields';
import { Checkbox, SelectField } from '../components/fields';
import { useApp } from '../stores/app';
import { HandoffContents } from './HandoffContents';
import { DroppedRules } from './SetupGaps';
import type { ProposalForm } from './use-proposal';

function HostField({ form: { choices, hosts, proposal, change } }: { form: ProposalForm }): ReactElement {
  const host = choices.host ?? proposal.value?.preview.host ?? '';
  return (
    <SelectField
      label="Host"
      value={host}
      onChange={(name) => change({ host: name })}
      options={[...(host ? [] : ['']), ...hosts.map(({ name }) => name)].map((name) => [name, name || 'Choose one'])}
    />
  );
}

/** What is being done under `subject` right now, for a dialog's footer. */
export function Progress({ subject }: { subject: string }): ReactElement {
  const busy = useApp((state) => state.busy[subject]);
  return <Status tone="busy" text={plainLine(`${busy?.doing ?? 'Checking'}… ${busy?.detail ?? ''}`)} />;
}

interface Props {
  form: ProposalForm;
  deadlineHint?: string;
  /** The dialog's own fields, before and after the terms. */
  first?: ReactNode;
  children?: ReactNode;
}

/** The preview and, next to it, the terms. */
export function HandoffForm({ form, deadlineHint, first, children }: Props): ReactElement {
  const { proposal, choices, change, hosts } = form;
  const failure = proposal.error && <ErrorNote error={proposal.error} retry={proposal.reload} />;
  if (!proposal.value)
    return failure ? (
      <>
        {failure}
        {hosts.length > 1 && <HostField form={form} />}
        {Object.keys(choices.terms).length > 0 && (
          <div className="actions start">
            <button type="button" className="button" onClick={form.forgetDraft}>
              Use the usual terms
            </button>
          </div>
        )}
      </>
    ) : (
      <Waiting text="Looking at the repo and the host" />
    );
  const { preview, terms, repoExtras, obstacles } = proposal.value;
  const offersPlan = isOnPlan(preview) || hosts.some(({ logins }) => logins?.length);
  const hasEnvFiles = [...preview.staysBehind, ...preview.moves].some(({ path }) => isEnvFile(path));
  return (
    <>
      {failure}
      {obstacles.map((error) => (
        <ErrorNote key={error.code} error={error} retry={proposal.reload} />
      ))}
      <DroppedRules
        gaps={preview.gaps}
        agreed={choices.droppedRules ?? []}
        onChange={(droppedRules) => change({ droppedRules })}
      />
      <div className="columns">
        <HandoffContents preview={preview} />
        <div className="stack">
          {first}
          <div className="grid">
            <div className={offersPlan ? undefined : 'wide'}>
              <HostField form={form} />
            </div>
            {offersPlan && (
              <SelectField
                label="Who pays"
                value={choices.terms.auth ?? preview.auth}
                onChange={(auth) => change({ terms: { ...choices.terms, auth } })}
                options={[
                  ['key', preview.platform ? PLATFORM_TITLES[preview.platform.name] : 'My API key'],
                  ['login', 'My plan'],
                ]}
              />
            )}
            <TermsFields
              defaults={{ ...terms, network: preview.network.mode, allow: preview.network.allow }}
              typed={choices.terms}
              deadlineHint={deadlineHint}
              onChange={(typed) => change({ terms: typed })}
            />
          </div>
          {children}
          {hasEnvFiles && (
            <Checkbox
              value={choices.terms.includeEnv ?? preview.moves.some(({ path }) => isEnvFile(path))}
              onChange={(includeEnv) => change({ terms: { ...choices.terms, includeEnv } })}
            >
              Send .env files too
            </Checkbox>
          )}
          {repoExtras.length > 0 && (
            <Checkbox value={choices.trustsRepo} onChange={(trustsRepo) => change({ trustsRepo })}>
              Grant what this repo’s .lidhop.json asks for: {plainLine(repoExtras.join('; '))}
            </Checkbox>
          )}
        </div>
      </div>
      <Warnings texts={preview.warnings} />
    </>
  );
}
