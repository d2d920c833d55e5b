import * as z from 'zod';

export const LONGEST_QUESTION = 16_000;
export const LONGEST_OPTION = 500;
export const MOST_OPTIONS = 20;

/** What an agent waits to be told. Its text comes from a sandbox, and is not trusted. */
export const questionSchema = z.object({
  /** Unique in its sandbox. An answer counts only for the question that it names. */
  id: z.string().regex(/^[\w.:-]{1,200}$/),
  kind: z.enum(['choice', 'plan', 'permission']),
  text: z.string().max(LONGEST_QUESTION),
  /** The labels of a choice. A plan or a permission has none: it is approved or denied. */
  options: z.array(z.string().max(LONGEST_OPTION)).max(MOST_OPTIONS),
  /** What each of the options means, in their order, if the agent said. */
  descriptions: z.array(z.string().max(LONGEST_OPTION)).max(MOST_OPTIONS).optional(),
  /** Several options may be chosen. */
  multiple: z.boolean().optional(),
});
export type Question = z.infer<typeof questionSchema>;

/**
 * `text` answers a choice, with an option's label or the user's own words. For a plan or a permission it is a denial with
 * a reason. `unanswered` is the warden's, for a choice that nobody answered in time: the agent decides and says so.
 */
export const answerSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('text'), text: z.string().min(1).max(LONGEST_QUESTION) }),
  z.object({ kind: z.enum(['approve', 'deny', 'unanswered']) }),
]);
export type Answer = z.infer<typeof answerSchema>;
