import type { SentKeys } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { TERMINAL_INPUT, type TerminalKind, type TerminalSize } from '../../../shared/protocol/calls';
import type { Bytes } from '../../system/run';
import { type Exchange, relay } from '../../wire/peer';
import { startRun } from './agent';
import { receiveKeys, restart } from './lifecycle';
import { requireBudget, requireKeyFor, requireKnownSession, requireNotLost, requireSession } from './preconditions';
import type { SandboxProcess } from './sandbox-process';
import { startProcesses } from './start-stop';
import type { LockedWarden, Warden } from './warden';

interface Terminal {
  kind: TerminalKind;
  sessionId?: string;
}

function requireRunning({ sandbox, state }: Warden): SandboxProcess {
  if (sandbox && state.state === 'running') return sandbox;
  throw new LidhopError(
    'wrong_state',
    `The sandbox is ${state.state}.`,
    state.state === 'standby' ? 'It has no session yet.' : 'Resume it first.',
  );
}

/** Opens the shell, or has a session's agent show its own UI. Whatever the agent is doing goes on. */
export async function openTerminal(
  warden: LockedWarden,
  { kind, sessionId, ...keys }: Terminal & SentKeys,
): Promise<void> {
  await requireNotLost(warden);
  const session = kind === 'agent' ? requireKnownSession(warden, sessionId) : undefined;
  if (kind === 'agent' || warden.state.state === 'stopped') {
    requireSession(warden);
    requireBudget(warden);
    receiveKeys(warden, keys);
  }
  if (session !== undefined) requireKeyFor(warden, session);
  if (warden.state.state === 'stopped') await restart(warden);
  if (warden.state.state === 'running') await startProcesses(warden);
  const { keeper } = requireRunning(warden);
  if (session === undefined) await keeper('openShell', {});
  else {
    const run = warden.runOf(session);
    // Otherwise the model's answer to whatever the user types would count as its answer to that instruction.
    if (!run) warden.apply({ type: 'unansweredInstructionQueued', session });
    await (run ? keeper('showAgentUi', { run: run.number }) : startRun(warden, session, { instruction: null }));
    warden.apply({ type: 'agentUiShown', session });
  }
  warden.apply({ type: 'terminalOpened', session });
}

/** Viewing a terminal never starts a sandbox or keeps it up. Typing counts as activity. */
export async function viewTerminal(
  warden: Warden,
  { sessionId, ...view }: Terminal & TerminalSize & { history: number },
  exchange: Exchange,
): Promise<void> {
  const session = view.kind === 'agent' ? requireKnownSession(warden, sessionId) : undefined;
  async function* typed(): AsyncGenerator<Buffer> {
    for await (const chunk of exchange.input as Bytes) {
      if (chunk[0] === TERMINAL_INPUT.keys) warden.apply({ type: 'userTyped', session });
      yield chunk;
    }
  }
  const sandbox = requireRunning(warden);
  if (session !== undefined) warden.apply({ type: 'viewerJoined' });
  try {
    await sandbox.keeper('terminal', { ...view, session: session ?? 0 }, { ...relay(exchange), input: typed() });
  } catch (error) {
    // A sandbox that is stopped takes its terminals with it, which is no failure.
    if (warden.sandbox === sandbox) throw error;
  } finally {
    if (session !== undefined) warden.apply({ type: 'viewerLeft' });
  }
}
