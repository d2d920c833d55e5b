import { create } from 'zustand';

/** An instruction that is being written. It outlasts a change of tab, page or session. */
interface Draft {
  text: string;
  /** What was last sent and not confirmed, so may or may not have arrived. */
  unconfirmed?: { text: string; instructionId: string };
}

const useDrafts = create<Partial<Record<string, Draft>>>(() => ({}));

export const useDraftText = (key: string): string => useDrafts((drafts) => drafts[key]?.text ?? '');

export const setDraftText = (key: string, text: string): void =>
  useDrafts.setState((drafts) => ({ [key]: { ...drafts[key], text } }));

/** The same text is sent again under the same id, so it runs once. Changed text is a new instruction. */
export async function sendDraft(
  key: string,
  send: (text: string, instructionId: string) => Promise<unknown>,
): Promise<void> {
  const { text = '', unconfirmed } = useDrafts.getState()[key] ?? {};
  const instructionId = unconfirmed?.text === text ? unconfirmed.instructionId : crypto.randomUUID();
  useDrafts.setState({ [key]: { text, unconfirmed: { text, instructionId } } });
  await send(text, instructionId);
  useDrafts.setState((drafts) => ({ [key]: { text: drafts[key]?.text === text ? '' : (drafts[key]?.text ?? '') } }));
}
