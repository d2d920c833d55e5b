import { at, type Row, textAt } from '../../system/json-rows';

// OpenAI encrypts a conversation's reasoning and summaries for one account. Any other gets `invalid_encrypted_content`.

export const ENCRYPTED_FIELD = 'encrypted_content';

/** A summary stands for the whole conversation before it, so the agent is told where to find that. */
const LOST_SUMMARY: Row = {
  type: 'message',
  role: 'developer',
  content: [
    {
      type: 'input_text',
      text: '[Lidhop] A summary of the earlier conversation was encrypted for another account. The full record is this thread’s rollout in Codex’s sessions folder.',
    },
  ],
};

export const encryptedContentOf = (item: unknown): string | undefined => textAt(item, ENCRYPTED_FIELD);

export function withoutEncrypted(items: unknown[], isUnreadable: (content: string) => boolean = () => true): unknown[] {
  return items.flatMap((item) => {
    const content = encryptedContentOf(item);
    if (content === undefined || !isUnreadable(content)) return [item];
    return at(item, 'type') === 'reasoning' ? [] : [LOST_SUMMARY];
  });
}
