import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { TERMINAL_INPUT, type TerminalKind, type TerminalSize } from '../../../shared/protocol/calls';
import { INTERRUPTED } from '../../../shared/rules/warden/status';
import type { Bytes } from '../../system/run';
import { type Exchange, relay } from '../../wire/peer';
import { endAgent, startTerminalUi } from './agent';
import { restart } from './lifecycle';
import { requireBudget, requireKey, requireNotLost, requireSession } from './preconditions';
import type { SandboxProcess } from './sandbox-process';
import { startProcesses } from './start-stop';
import type { LockedWarden, Warden } from './warden';

const GO_ON = '[Lidhop] The user has opened this session in a terminal, which cut your last step short. Carry on.';

function requireRunning({ sandbox, state }: Warden): SandboxProcess {
  if (sandbox && state.state === 'running') return sandbox;
  throw new LidhopError(
    'wrong_state',
    `The sandbox is ${state.state}.`,
    state.state === 'standby' ? 'It has no session yet.' : 'Resume it first.',
  );
}

async function switchToTerminalUi(warden: LockedWarden, givenKey: ModelKey | null): Promise<void> {
  warden.apply({ type: 'keyReceived', key: requireKey(givenKey ?? warden.memory.key) });
  const wasWorking = warden.run !== undefined || warden.memory.nextResume !== undefined;
  await endAgent(warden, INTERRUPTED);
  const wasCutShort = wasWorking && warden.state.agentState === 'interrupted';
  const prompts = wasCutShort ? [GO_ON, ...warden.state.queue] : warden.state.queue;
  await startTerminalUi(warden, prompts.length > 0 ? prompts.join('\n\n') : null);
}

/** Opens the shell, or switches the session to the agent's own UI. */
export async function openTerminal(warden: LockedWarden, kind: TerminalKind, key: ModelKey | null): Promise<void> {
  await requireNotLost(warden);
  if (kind === 'agent' || warden.state.state === 'stopped') {
    requireSession(warden);
    requireBudget(warden);
  }
  if (warden.state.state === 'stopped') await restart(warden);
  if (warden.state.state === 'running') await startProcesses(warden);
  const sandbox = requireRunning(warden);
  warden.apply({ type: 'terminalOpened' });
  if (kind === 'shell') await sandbox.keeper('openShell', {});
  else if (!warden.run?.isInteractive) await switchToTerminalUi(warden, key);
}

/** Viewing a terminal never starts a sandbox or keeps it up. Typing counts as activity. */
export async function viewTerminal(
  warden: Warden,
  view: TerminalSize & { kind: TerminalKind; history: number },
  exchange: Exchange,
): Promise<void> {
  async function* typed(): AsyncGenerator<Buffer> {
    for await (const chunk of exchange.input as Bytes) {
      if (chunk[0] === TERMINAL_INPUT.keys) warden.apply({ type: 'userTyped' });
      yield chunk;
    }
  }
  const sandbox = requireRunning(warden);
  await sandbox.keeper('terminal', view, { ...relay(exchange), input: typed() }).catch((error: unknown) => {
    // A sandbox that is stopped takes its terminals with it, which is no failure.
    if (warden.sandbox === sandbox) throw error;
  });
}
