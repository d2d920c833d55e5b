// What is typed is checked with the parsers that will read it, so that a field can be marked before anything is sent.
import { reportOf } from '../shared/model/errors';
import { parseTerms, type TypedTerms } from '../shared/model/terms';

/** Why `parse` refuses what was typed, if it does. Nothing typed is no problem. */
export function problemWith<T>(typed: T | undefined, parse: (typed: T) => unknown): string | undefined {
  try {
    if (typed !== undefined) parse(typed);
    return undefined;
  } catch (error) {
    const { message, hint } = reportOf(error);
    return `${message} ${hint}`;
  }
}

/** The allowed hosts stay in the form while the network is "none", and are left out only of what is sent. */
export const termsToSend = (typed: TypedTerms): TypedTerms =>
  typed.network === 'none' ? { ...typed, allow: [] } : typed;

export const termProblem = (typed: TypedTerms, name: keyof TypedTerms): string | undefined =>
  problemWith({ [name]: termsToSend(typed)[name] }, parseTerms);

export const areTermsValid = (typed: TypedTerms): boolean => problemWith(termsToSend(typed), parseTerms) === undefined;
