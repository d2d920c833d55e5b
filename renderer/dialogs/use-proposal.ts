// The state that the dialogs for a handoff, a rehearsal and automatic handoff share.
import { useState } from 'react';
import { hasCode } from '../../shared/model/errors';
import { hostFacts } from '../../shared/model/host';
import type { TypedTerms } from '../../shared/model/terms';
import type { HandoffProposal } from '../../shared/protocol/app-api';
import { rulesBeyond } from '../../shared/view/setup-text';
import type { HostView } from '../../shared/view/views';
import { useApp } from '../stores/app';
import { useDraft } from '../stores/drafts';
import { useSettled } from '../use-settled';
import { type Loaded, useLoaded } from '../use-task';
import { areTermsValid, termProblem, termsToSend } from '../validation';

export interface HandoffChoices {
  host?: string;
  terms: TypedTerms;
  trustsRepo: boolean;
  /** The rules that the user has agreed to go without. */
  droppedRules?: string[];
}

export interface ProposalForm<Proposal extends HandoffProposal = HandoffProposal> {
  choices: HandoffChoices;
  change: (patch: Partial<HandoffChoices>) => void;
  /** The hosts to choose from. */
  hosts: HostView[];
  proposal: Loaded<Proposal>;
  /** The preview is of the choices as they are, every field can be read, and every dropped rule is agreed to. */
  isComplete: boolean;
  /** The choices as they are sent. */
  request: HandoffChoices;
  /** For `catch`. If the action found another rule that would be dropped, the preview is loaded again to show it. */
  showNewRules: (error: unknown) => never;
  forgetDraft: () => void;
}

interface Options<Proposal> {
  draftKey: string;
  /** For automatic handoff, which needs a host that outlives sleep: the one that was agreed to earlier, if any. */
  automatic?: { agreedHost: string | undefined };
  /** The preview is loaded again when this changes. */
  variant?: string;
  load: (previewed: Omit<HandoffChoices, 'droppedRules'>) => Promise<Proposal>;
}

/** The lists that change what the preview shows. */
const PREVIEWED_LISTS = ['push', 'include', 'env'] as const;

/** Loads the preview, and again when a choice changes what it lists, or the terms or keys are changed elsewhere. */
export function useProposal<Proposal extends HandoffProposal>({
  draftKey,
  automatic,
  variant,
  load,
}: Options<Proposal>): ProposalForm<Proposal> {
  const hosts = useApp((state) => state.hosts).filter((host) => !automatic || hostFacts(host).outlivesSleep);
  const [draft, setDraft] = useDraft<Pick<HandoffChoices, 'host' | 'terms'>>(draftKey, { terms: {} });
  // A yes is given anew each time that the dialog is opened.
  const [agreed, setAgreed] = useState<Pick<HandoffChoices, 'trustsRepo' | 'droppedRules'>>({ trustsRepo: false });
  // The network can cut a hook off. It is previewed only once it has been submitted, since a half-typed one is an error.
  const [network, setNetwork] = useState<Pick<TypedTerms, 'network' | 'allow'>>({});

  const hasUsualHost = hosts.some((each) => each.default || each.name === automatic?.agreedHost);
  const firstServer = hasUsualHost ? undefined : hosts.find((each) => hostFacts(each).outlivesSleep);
  const host = (hosts.find(({ name }) => name === draft.host) ?? firstServer)?.name;
  const choices = { ...agreed, host, terms: draft.terms };
  const terms = termsToSend(draft.terms);
  const lists = JSON.stringify(
    Object.fromEntries(PREVIEWED_LISTS.map((name) => [name, termProblem(terms, name) ? undefined : terms[name]])),
  );
  const settledLists = useSettled(lists);
  const previewed = {
    host,
    trustsRepo: agreed.trustsRepo,
    terms: {
      includeEnv: terms.includeEnv,
      size: terms.size,
      auth: terms.auth,
      ...(JSON.parse(settledLists) as TypedTerms),
      ...network,
    },
  };
  const key = useApp(({ defaults, autoRepos, keys }) =>
    JSON.stringify([previewed, variant, defaults, autoRepos, keys.map(({ status }) => status)]),
  );
  const proposal = useLoaded(() => load(previewed), key);
  const isCurrent = !proposal.isLoading && settledLists === lists && !proposal.error && proposal.value !== undefined;
  return {
    choices,
    change(patch) {
      const { trustsRepo, droppedRules, ...typed } = { ...choices, host: draft.host, ...patch };
      setDraft(typed);
      setAgreed({ trustsRepo, droppedRules });
    },
    hosts,
    proposal,
    isComplete:
      isCurrent &&
      areTermsValid(terms) &&
      rulesBeyond(proposal.value?.preview.gaps ?? [], agreed.droppedRules ?? []).length === 0,
    request: { ...choices, terms },
    showNewRules(error) {
      if (hasCode(error, 'needs_confirmation')) {
        setNetwork({ network: terms.network, allow: terms.allow });
        proposal.reload();
      }
      throw error;
    },
    forgetDraft: () => setDraft(undefined),
  };
}
