// Talking to a sandbox's agents from this computer, which keeps a copy of the state that each step leaves.
import type { WardenState } from '../../../shared/model/warden-state';
import type { TerminalKind } from '../../../shared/protocol/calls';
import type { SandboxView } from '../../../shared/view/views';
import { extendLimits } from '../../client/extend';
import * as instructions from '../../client/instructions';
import type { WardenLink } from '../../client/link';
import * as terminal from '../../client/terminal';
import type { SandboxHandle } from '../../hosts';
import { cacheState } from '../../store/cached-state';
import type { Engine } from '../engine';
import { viewAfter } from './change';
import { linkTo } from './link';

function asUseCase<Args extends unknown[]>(change: (link: WardenLink, ...args: Args) => Promise<WardenState>) {
  return (engine: Engine, sandbox: SandboxHandle, ...args: Args): Promise<SandboxView> =>
    viewAfter(engine, sandbox, change(linkTo(engine, sandbox), ...args));
}

export const sendPrompt = asUseCase(instructions.sendPrompt);
export const cancelInstruction = asUseCase(instructions.cancelInstruction);
export const answerQuestion = asUseCase(instructions.answerQuestion);
export const extendSandbox = asUseCase(extendLimits);

export async function openTerminal(
  engine: Engine,
  sandbox: SandboxHandle,
  kind: TerminalKind,
  session?: string,
): Promise<string | undefined> {
  const { sessionId, state } = await terminal.openTerminal(linkTo(engine, sandbox), kind, session);
  await cacheState(engine.home, state);
  return sessionId;
}
