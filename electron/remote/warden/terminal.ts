import type { ModelKey } from '../../../shared/model/credential';
import { LidhopError } from '../../../shared/model/errors';
import { TERMINAL_INPUT, type TerminalKind, type TerminalSize } from '../../../shared/protocol/calls';
import type { Bytes } from '../../system/run';
import { type Exchange, relay } from '../../wire/peer';
import { endAgent, requireBudget, startInteractive } from './agent';
import { requireSession, restart } from './lifecycle';
import { powerOn, requireNotLost } from './power';
import type { SandboxProcess } from './sandbox-process';
import type { Warden } from './warden';

const GO_ON = '[Lidhop] The user has opened this session in a terminal, which cut your last step short. Carry on.';

function requireRunning({ box, state }: Warden): SandboxProcess {
  if (box && state.state === 'running') return box;
  throw new LidhopError(
    'wrong_state',
    `The sandbox is ${state.state}.`,
    state.state === 'standby' ? 'It has no session yet.' : 'Resume it first.',
  );
}

/** Opens the shell, or switches the session to the agent's own UI. Runs as one of the warden's steps. */
export async function openTerminal(warden: Warden, kind: TerminalKind, key: ModelKey | null): Promise<void> {
  await requireNotLost(warden);
  if (kind === 'agent' || warden.state.state === 'stopped') {
    requireSession(warden);
    requireBudget(warden);
  }
  if (warden.state.state === 'stopped') await restart(warden);
  if (warden.state.state === 'running') await powerOn(warden);
  const box = requireRunning(warden);
  [warden.activeAt, warden.isUserThere] = [Date.now(), true];
  if (kind === 'shell') return void (await box.keeper('openShell', {}));
  if (warden.run?.isInteractive) return;
  warden.key = key ?? warden.key;
  if (!warden.key) throw new LidhopError('no_key', 'Starting the agent again needs its API key.');
  const wasWorking = warden.run !== undefined || warden.nextResume !== undefined;
  await endAgent(warden, { agentState: 'interrupted', detail: null });
  const prompts = [...(wasWorking && warden.state.agentState === 'interrupted' ? [GO_ON] : []), ...warden.state.queue];
  await startInteractive(warden, prompts.length > 0 ? prompts.join('\n\n') : null);
  warden.record.update({ queue: [] });
  warden.note('Switched to the agent’s own terminal UI.');
}

/** Looking never wakes a sandbox or keeps it up. Typing counts as activity. */
export async function viewTerminal(
  warden: Warden,
  view: TerminalSize & { kind: TerminalKind; history: number },
  exchange: Exchange,
): Promise<void> {
  async function* typed(): AsyncGenerator<Buffer> {
    for await (const chunk of exchange.input as Bytes) {
      if (chunk[0] === TERMINAL_INPUT.keys) [warden.activeAt, warden.changedSinceCheckpoint] = [Date.now(), true];
      yield chunk;
    }
  }
  const box = requireRunning(warden);
  await box.keeper('terminal', view, { ...relay(exchange), input: typed() }).catch((error: unknown) => {
    // A sandbox that is stopped takes its terminals with it, which is no failure.
    if (warden.box === box) throw error;
  });
}
