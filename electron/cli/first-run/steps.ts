import { hasCode, LidhopError, messageOf } from '../../../shared/model/errors';
import { askYesNo } from '../questions';
import { printError, printNote } from '../terminal';

export const beginStep = (number: number, title: string): void => printNote(['bold', `\n${number}. ${title}`]);

export const sayDone = (text: string): void => printNote(['green', '✓ '], text);

/** Shows why a step failed, and runs it again for as long as the user wants. A step that is given up fails. */
export async function untilItWorks<T>(step: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (hasCode(error, 'cancelled')) throw error;
      // Its hint names another command for what the next try does.
      if (hasCode(error, 'key_rejected')) printNote(['red', messageOf(error)]);
      else printError(error);
      if (!(await askYesNo('Try again?', true))) throw new StepGivenUp();
    }
  }
}

export class StepGivenUp extends LidhopError {
  constructor() {
    super('cancelled', 'Set-up is not finished. What was done so far is saved.', '`lidhop init` goes on from here.');
  }
}

/** For a step that set-up can be finished without. */
export async function optionally<T>(step: () => Promise<T>): Promise<T | undefined> {
  try {
    return await untilItWorks(step);
  } catch (error) {
    if (error instanceof StepGivenUp) return undefined;
    throw error;
  }
}
