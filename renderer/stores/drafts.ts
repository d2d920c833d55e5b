// What the user has typed or chosen and not yet sent. It outlasts a change of tab or page, a closed dialog and a reload.
import { create } from 'zustand';
import { createJSONStorage, persist } from 'zustand/middleware';

type Drafts = Record<string, unknown>;

// In a browser, any later server on the same port could read what is stored for good.
const useDrafts = create(
  persist<Drafts>(() => ({}), {
    name: 'drafts',
    storage: createJSONStorage(() => (window.lidhop ? localStorage : sessionStorage)),
  }),
);
const useSecretDrafts = create<Drafts>(() => ({}));

/** Setting undefined forgets the draft. */
type DraftState<T> = [value: T, set: (value: T | undefined) => void];

export function useDraft<T>(key: string, blank: T): DraftState<T> {
  return [
    (useDrafts((drafts) => drafts[key]) as T | undefined) ?? blank,
    (value) => useDrafts.setState({ [key]: value }),
  ];
}

/** For a form with a key or a token in it. It is kept only in memory, and so not through a reload. */
export function useSecretDraft<T>(key: string, blank: T): DraftState<T> {
  const draft = useSecretDrafts((drafts) => drafts[key]) as T | undefined;
  return [draft ?? blank, (value) => useSecretDrafts.setState({ [key]: value })];
}

interface Instruction {
  text: string;
  /** What was last sent and not confirmed, so may or may not have arrived. */
  unconfirmed?: { text: string; instructionId: string };
}

const instructionIn = (drafts: Drafts, key: string): Instruction =>
  (drafts[key] as Instruction | undefined) ?? { text: '' };

export const useDraftText = (key: string): string => useDrafts((drafts) => instructionIn(drafts, key).text);

export function setDraftText(key: string, text: string): void {
  useDrafts.setState((drafts) => ({ [key]: { ...instructionIn(drafts, key), text } }));
}

/** The same text is sent again under the same id, so it runs once. Changed text is a new instruction. */
export async function sendDraft(
  key: string,
  send: (text: string, instructionId: string) => Promise<unknown>,
): Promise<void> {
  const { text, unconfirmed } = instructionIn(useDrafts.getState(), key);
  const instructionId = unconfirmed?.text === text ? unconfirmed.instructionId : crypto.randomUUID();
  useDrafts.setState({ [key]: { text, unconfirmed: { text, instructionId } } });
  await send(text, instructionId);
  const typedSince = instructionIn(useDrafts.getState(), key).text;
  useDrafts.setState({ [key]: typedSince === text ? undefined : { text: typedSince } });
}
