import { LidhopError } from '../../shared/model/errors';
import { clip } from '../../shared/text/plain-text';
import type { Row } from '../system/json-rows';

export const REHEARSAL_PROMPT = '[Lidhop] This is a rehearsal, on a copy of the session that is thrown away.';

/** Commands that change nothing. The first needs an approval unless approvals are skipped; the others get past a strict hook. */
export const REHEARSAL_COMMANDS = ['touch -c lidhop-rehearsal', 'pwd', 'git status --short'];

/** What became of a command. `denied` is by a rule of the user's or the repo's, which held on the laptop too. */
export interface CommandResult {
  kind: 'ran' | 'failed' | 'denied' | 'needs approval' | 'blocked by hook';
  output: string;
  /** The hook's command, where the agent names it. */
  hook?: string;
}

/** One answer of the model's, in both forms that an agent may ask for: whole, and as a stream of events. */
export interface ModelReply {
  whole: Row;
  events: (Row & { type: string })[];
}

/** As much of an agent's talk with its model as Lidhop needs to stand in for the model. */
export interface RehearsalProtocol {
  /** Which of the repo's settings can make the agent ask for an approval that was meant to be skipped. */
  approvalHint?: string;
  /** Whether a request is a turn of the conversation, and not a side request, such as for a title or a summary. */
  isTurn(request: Row): boolean;
  hasShell(request: Row): boolean;
  resultOf(request: Row, callId: string): CommandResult | undefined;
  say(model: string, text: string): ModelReply;
  runCommand(model: string, callId: string, command: string): ModelReply;
}

const quote = (output: string): string => clip(output.trim(), 500);

export function hookFault(hook: string | undefined, what: string, output: string): LidhopError {
  return new LidhopError(
    'rehearsal_failed',
    `In the sandbox, ${hook ? `the hook \`${clip(hook, 200)}\`` : 'a hook'} ${what}: ${quote(output)}`,
    'Send a file that it needs with --include PATH, or a variable with --env NAME. A hook can tell a sandbox by $LIDHOP_SANDBOX.',
  );
}

/** Why an agent whose commands had these results can't work. Undefined if it can. */
export function rehearsalFault(
  results: readonly CommandResult[],
  skipsApprovals: boolean,
  approvalHint?: string,
): LidhopError | undefined {
  const first = results[0];
  const last = results.at(-1);
  if (skipsApprovals && first?.kind === 'needs approval') {
    return new LidhopError(
      'rehearsal_failed',
      `The repo’s settings make the agent ask before a command, and in a sandbox nobody answers: ${quote(first.output)}`,
      approvalHint,
    );
  }
  if (last?.kind === 'blocked by hook') return hookFault(last.hook, 'blocks every command', last.output);
  if (last?.kind !== 'failed') return undefined;
  return new LidhopError(
    'rehearsal_failed',
    `In the sandbox, every command of the agent’s fails: ${quote(last.output)}`,
  );
}
