import { LidhopError } from '../../shared/model/errors';

/** The window can't ask in the middle of an action. It shows the warnings, and the user starts the action again. */
export const needsConfirmation = (warnings: string[], hint: string): Promise<never> =>
  Promise.reject(new LidhopError('needs_confirmation', warnings.join(' '), hint));
