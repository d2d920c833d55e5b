// The fence for an agent that runs its hooks in PowerShell or cmd.exe. Neither can run the shell script, so Lidhop's own
// program applies the same rules.
import { win32 } from 'node:path';
import type { AgentName } from '../../../shared/model/agents';
import { LidhopError } from '../../../shared/model/errors';
import { denialMessage } from '../../../shared/view/fence-text';
import type { FenceCommands } from '../../agents/hook-file';
import { AGENT_DEFINITIONS } from '../../agents/registry';
import { FENCE_WAITS, sandboxHolding } from '../../store/fence';
import { type Clock, sleep } from '../../system/clock';
import type { Row } from '../../system/json-rows';

const FIFTH_OF_A_SECOND_MS = 200;
/** No quoting keeps these as text in both shells. PowerShell also takes curly quotes for plain ones. */
const UNQUOTABLE = /[$`%&^!;,=()“”„]/;

/** The agent chooses the shell, so each command means the same in both. */
export function windowsCommands(home: string, agent: AgentName): FenceCommands['windows'] {
  const character = UNQUOTABLE.exec(home)?.[0];
  if (character) {
    const message = `A hook can’t name Lidhop’s folder, ${home}, because of its “${character}”.`;
    throw new LidhopError('fence_missing', message, 'Set LIDHOP_HOME to a folder with a plainer name.');
  }
  const launcher = win32.join(home, 'bin', 'lidhop.cmd');
  const command = (step: string): string => `cmd /d /c call "${launcher}" __hook "${home}" ${agent} ${step}`;
  return { PreToolUse: command('tool'), UserPromptSubmit: command('prompt') };
}

export interface HookCall {
  agent: AgentName;
  step: keyof typeof FENCE_WAITS;
  sessionId: string;
}

/** Waits while the session's owner is in doubt. Returns the JSON that denies the step, or nothing to allow it. */
export async function answerHook(home: string, clock: Clock, call: HookCall): Promise<Row | undefined> {
  const { agent, step, sessionId } = call;
  let holder = await sandboxHolding(home, sessionId, clock);
  for (let left = FENCE_WAITS[step]; holder?.state === 'held' && left > 0; left--) {
    await sleep(clock, FIFTH_OF_A_SECOND_MS);
    holder = await sandboxHolding(home, sessionId, clock);
  }
  return holder && AGENT_DEFINITIONS[agent].windowsDenial?.(step, denialMessage(holder.state, holder.id));
}
