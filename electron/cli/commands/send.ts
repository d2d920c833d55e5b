import { hasCode } from '../../../shared/model/errors';
import { plural } from '../../../shared/text/quantities';
import { isAboutSession } from '../../../shared/view/log-text';
import { chooseSession, sessionLabel } from '../../../shared/view/session-names';
import type { SandboxView } from '../../../shared/view/views';
import { flag, promptFlag, yesFlag } from '../flags';
import { askYesNo, canAsk } from '../questions';
import type { SandboxCommand } from '../sandbox-command';
import { sessionFlag } from '../session-flag';
import { printNote } from '../terminal';

interface SendFlags {
  prompt: string;
  session?: string;
  id?: string;
  yes?: boolean;
}

const RECOVER_QUESTION = 'The sandbox is lost. Recover it from its last checkpoint, and send this there?';

function noteDelivery({ sessions, queue }: SandboxView, typedSession: string | undefined): void {
  const session = typedSession === undefined ? sessions[0] : chooseSession(sessions, typedSession);
  if (!session) return;
  if (typedSession === undefined && sessions.length > 1)
    printNote(`It is for ${sessionLabel(sessions, session)}. --session names another of the sessions.`);
  const count = queue.filter((queued) => isAboutSession(queued, session.sessionId)).length;
  const when = session.question ? 'once the open question has been answered' : 'when the agent is free';
  if (count > 0) printNote(`Queued. ${plural(count, 'instruction')} will follow ${when}.`);
}

export const send: SandboxCommand = {
  syntax: 'send [id]',
  description: 'give the agent its next instruction',
  flags: [
    promptFlag('the instruction').makeOptionMandatory(),
    sessionFlag('who gets it, in place of the first'),
    flag('--id <id>', 'the instruction’s id: however often it is sent with this id, it runs once'),
    yesFlag('recover a lost sandbox without asking'),
  ],
  examples: [
    'send --prompt "Now update the changelog"',
    'send --session codex --id deploy-42 --prompt "Run the tests"',
  ],
  async run(context, id: string | undefined, { prompt, yes, session, id: instructionId }: SendFlags) {
    const { sendPrompt } = await import('../../client/instructions');
    try {
      const sandbox = await context.sandbox(id);
      const view = await sandbox.viewAfter(sendPrompt(sandbox.link, prompt, { sessionId: session, instructionId }));
      noteDelivery(view, session);
      context.outputSandbox(view);
    } catch (error) {
      // A recovery gives its instruction to the first session.
      if (!hasCode(error, 'sandbox_lost') || session !== undefined || !context.recover) throw error;
      const mayRecover = yes ?? (canAsk() && (await askYesNo(RECOVER_QUESTION, true)));
      if (!mayRecover) throw error;
      await context.recover(id, prompt);
    }
  },
};
