import { hasCode } from '../../../shared/model/errors';
import { plural } from '../../../shared/text/quantities';
import type { CommandDefinition } from '../command';
import { promptFlag, yesFlag } from '../flags';
import { askYesNo, canAsk } from '../questions';
import { printNote } from '../terminal';
import { recoverAndShow } from './recover';

const RECOVER_QUESTION = 'The sandbox is lost. Recover it from its last checkpoint, and send this there?';

export const send: CommandDefinition = {
  syntax: 'send [id]',
  description: 'give the agent its next instruction',
  flags: [promptFlag('the instruction').makeOptionMandatory(), yesFlag('recover a lost sandbox without asking')],
  examples: ['send --prompt "Now update the changelog"'],
  async run(context, id: string | undefined, { prompt, yes }: { prompt: string; yes?: boolean }) {
    const { sendPrompt } = await import('../../engine');
    try {
      const view = await sendPrompt(context.engine, await context.findSandbox(id), prompt);
      if (view.queued > 0)
        printNote(`Queued. ${plural(view.queued, 'instruction')} will follow when the agent is free.`);
      context.outputSandbox(view);
    } catch (error) {
      if (!hasCode(error, 'sandbox_lost')) throw error;
      const mayRecover = yes ?? (canAsk() && (await askYesNo(RECOVER_QUESTION, true)));
      if (!mayRecover) throw error;
      await recoverAndShow(context, id, { prompt });
    }
  },
};
